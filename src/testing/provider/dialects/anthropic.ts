import type { CompletedAnswer } from '../answer.js';
import {
  argumentPieces,
  type Dialect,
  type Failure,
  type Frame,
  namedFrame,
  SIGNATURE as signature,
} from '../dialect.js';

const STOP_REASONS: Record<string, string> = {
  stop: 'end_turn',
  length: 'max_tokens',
  tool_calls: 'tool_use',
  content_filter: 'refusal',
};

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  503: 'overloaded_error',
  529: 'overloaded_error',
};

export const anthropic: Dialect = {
  path: /\/messages$/,
  requestIdHeader: 'request-id',
  body: message,
  errorBody,
  stream: {
    isAsked: ({ body }) => body.stream === true,
    frames,
    errorFrame: (error) => namedFrame('error', errorBody(error)),
  },
};

function errorBody({ status, message, code, details }: Failure) {
  const type = code ?? ERROR_TYPES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request_error');
  return { type: 'error', error: { type, message, details } };
}

function message({ serial, model, reasoning, text, toolCalls, finishReason, usage }: CompletedAnswer) {
  return {
    id: `msg_${serial}`,
    type: 'message',
    role: 'assistant',
    model,
    content: [
      ...(reasoning.length > 0 ? [{ type: 'thinking' as const, thinking: reasoning.join(''), signature }] : []),
      ...(text.length > 0 ? [{ type: 'text' as const, text: text.join('') }] : []),
      ...toolCalls.map(({ id, name, arguments: input }) => ({ type: 'tool_use' as const, id, name, input })),
    ],
    stop_reason: STOP_REASONS[finishReason] ?? finishReason,
    stop_sequence: null,
    usage: usage && {
      input_tokens: usage.inputTokens - usage.cacheReadTokens - usage.cacheCreationTokens,
      cache_creation_input_tokens: usage.cacheCreationTokens,
      cache_read_input_tokens: usage.cacheReadTokens,
      output_tokens: usage.outputTokens,
    },
  };
}

function* frames(answer: CompletedAnswer): Iterable<Frame> {
  const whole = message(answer);
  const { usage, stop_reason } = whole;
  // Usage is a running total, which opens with a token of output already counted.
  const opening = { ...usage, output_tokens: usage && Math.min(1, usage.output_tokens) };
  yield namedFrame('message_start', { message: { ...whole, content: [], stop_reason: null, usage: opening } });
  yield namedFrame('ping');

  for (const [index, block] of whole.content.entries()) {
    const start = (empty: object) =>
      namedFrame('content_block_start', { index, content_block: { ...block, ...empty } });
    const delta = (type: string, fields: object) =>
      namedFrame('content_block_delta', { index, delta: { type, ...fields } });

    if (block.type === 'thinking') {
      yield start({ thinking: '', signature: '' });
      for (const thinking of answer.reasoning) yield { chunk: delta('thinking_delta', { thinking }) };
      yield delta('signature_delta', { signature });
    } else if (block.type === 'text') {
      yield start({ text: '' });
      for (const text of answer.text) yield { chunk: delta('text_delta', { text }) };
    } else {
      const deltas = argumentPieces(block.input).map((partial_json) => delta('input_json_delta', { partial_json }));
      yield { chunk: start({ input: {} }) + deltas.join('') };
    }
    yield namedFrame('content_block_stop', { index });
  }

  yield namedFrame('message_delta', {
    delta: { stop_reason, stop_sequence: null },
    usage: { output_tokens: usage?.output_tokens },
  });
  yield namedFrame('message_stop');
}

import type { CompletedAnswer } from '../answer.js';
import { argumentPieces, type Dialect, dataFrame, type Failure, type Frame, SIGNATURE } from '../dialect.js';

const STATUSES: Record<string, string> = { stop: 'completed', tool_calls: 'requires_action' };

const ERROR_CODES: Record<number, string> = {
  401: 'authentication',
  403: 'permission_denied',
  404: 'not_found',
  429: 'rate_limit_exceeded',
  503: 'service_unavailable',
  504: 'deadline_exceeded',
};

export const geminiInteractions: Dialect = {
  path: /\/interactions$/,
  body: (answer) => ({ ...finished(answer), steps: stepsOf(answer).map(({ whole }) => whole) }),
  errorBody,
  stream: {
    isAsked: ({ body }) => body.stream === true,
    frames,
    errorFrame: (error) => frame('error', errorBody(error)),
  },
};

function frame(type: string, fields: object): string {
  return `event: ${type}\n${dataFrame({ ...fields, event_type: type })}`;
}

function errorBody({ status, message, code }: Failure) {
  return { error: { code: code ?? ERROR_CODES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request'), message } };
}

const textContent = (text: string) => ({ type: 'text', text });

/** Each step in three forms: complete for a plain reply, and as the start and the deltas of a stream. */
function stepsOf({ reasoning, text, toolCalls }: CompletedAnswer) {
  const thought = {
    whole: { type: 'thought', signature: SIGNATURE, summary: [textContent(reasoning.join(''))] },
    start: { type: 'thought' },
    deltas: reasoning.map((piece) => ({ type: 'thought_summary', content: textContent(piece) })),
  };
  const output = {
    whole: { type: 'model_output', content: [textContent(text.join(''))] },
    start: { type: 'model_output' },
    deltas: text.map(textContent),
  };
  const calls = toolCalls.map((call) => ({
    whole: { type: 'function_call', ...call },
    start: { type: 'function_call', ...call, arguments: {} },
    deltas: argumentPieces(call.arguments).map((piece) => ({ type: 'arguments_delta', arguments: piece })),
  }));
  return [thought, output, ...calls].filter(({ deltas }) => deltas.length > 0);
}

function started({ serial, model }: CompletedAnswer) {
  return { id: `v1_${serial}`, object: 'interaction', model, status: 'in_progress' };
}

function finished(answer: CompletedAnswer) {
  const { usage, finishReason } = answer;
  return {
    ...started(answer),
    status: STATUSES[finishReason] ?? 'incomplete',
    usage: usage && {
      total_tokens: usage.inputTokens + usage.outputTokens,
      total_input_tokens: usage.inputTokens,
      total_cached_tokens: usage.cacheReadTokens,
      total_output_tokens: usage.outputTokens - usage.reasoningTokens,
      total_tool_use_tokens: 0,
      total_thought_tokens: usage.reasoningTokens,
    },
  };
}

function* frames(answer: CompletedAnswer): Iterable<Frame> {
  const interaction = started(answer);
  yield frame('interaction.created', { interaction });
  yield frame('interaction.status_update', { interaction_id: interaction.id, status: 'in_progress' });
  for (const [index, { start, deltas }] of stepsOf(answer).entries()) {
    const opening = frame('step.start', { index, step: start });
    yield start.type === 'function_call' ? { chunk: opening } : opening;
    for (const delta of deltas) yield { chunk: frame('step.delta', { index, delta }) };
    if (start.type === 'thought') {
      yield frame('step.delta', { index, delta: { type: 'thought_signature', signature: SIGNATURE } });
    }
    yield frame('step.stop', { index });
  }
  yield frame('interaction.completed', { interaction: finished(answer) });
  yield 'event: done\ndata: [DONE]\n\n';
}

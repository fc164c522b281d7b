import { type CompletedAnswer, CREATED_SECONDS } from '../answer.js';
import { argumentPieces, type Dialect, type Frame, namedFrame } from '../dialect.js';
import { openaiErrorBody } from './openai-error.js';

export const openaiResponses: Dialect = {
  path: /\/responses$/,
  requestIdHeader: 'x-request-id',
  body: finished,
  errorBody: openaiErrorBody,
  stream: {
    isAsked: ({ body }) => body.stream === true,
    frames,
    errorFrame(failure, answer) {
      const error = { code: openaiErrorBody(failure).error.code ?? 'server_error', message: failure.message };
      return namedFrame('response.failed', { response: { ...started(answer), status: 'failed', error } });
    },
  },
};

function started({ serial, model }: CompletedAnswer) {
  return {
    id: `resp_${serial}`,
    object: 'response',
    created_at: CREATED_SECONDS,
    status: 'in_progress',
    error: null,
    incomplete_details: null,
    model,
    output: [],
    usage: null,
  };
}

function finished(answer: CompletedAnswer) {
  const { finishReason, usage } = answer;
  const complete = finishReason === 'stop' || finishReason === 'tool_calls';
  return {
    ...started(answer),
    status: complete ? 'completed' : 'incomplete',
    incomplete_details: complete ? null : { reason: finishReason === 'length' ? 'max_output_tokens' : finishReason },
    output: outputItems(answer),
    usage: usage && {
      input_tokens: usage.inputTokens,
      input_tokens_details: {
        cached_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheCreationTokens || undefined,
      },
      output_tokens: usage.outputTokens,
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
      total_tokens: usage.inputTokens + usage.outputTokens,
    },
  };
}

const summaryPart = (text: string) => ({ type: 'summary_text', text });
const textPart = (text: string) => ({ type: 'output_text', text, annotations: [], logprobs: [] });

function outputItems({ serial, reasoning, text, toolCalls }: CompletedAnswer) {
  const status = 'completed';
  const thought = { type: 'reasoning' as const, id: `rs_${serial}`, summary: [summaryPart(reasoning.join(''))] };
  const content = [textPart(text.join(''))];
  const message = { type: 'message' as const, id: `msg_${serial}`, status, role: 'assistant', content };
  return [
    ...(reasoning.length > 0 ? [thought] : []),
    ...(text.length > 0 ? [message] : []),
    ...toolCalls.map(({ id, name, arguments: args }) => ({
      type: 'function_call' as const,
      id: `fc_${id}`,
      status,
      call_id: id,
      name,
      arguments: JSON.stringify(args),
    })),
  ];
}

function* frames(answer: CompletedAnswer): Iterable<Frame> {
  let sequence = 0;
  const event = (type: string, fields: object) =>
    namedFrame(`response.${type}`, { sequence_number: sequence++, ...fields });
  const response = finished(answer);

  yield event('created', { response: started(answer) });
  yield event('in_progress', { response: started(answer) });
  for (const [output_index, item] of response.output.entries()) {
    const added = (empty: object) => event('output_item.added', { output_index, item: { ...item, ...empty } });
    const inItem = { item_id: item.id, output_index };

    if (item.type === 'reasoning') {
      const at = { ...inItem, summary_index: 0 };
      const text = answer.reasoning.join('');
      yield added({ summary: [] });
      yield event('reasoning_summary_part.added', { ...at, part: summaryPart('') });
      for (const delta of answer.reasoning) yield { chunk: event('reasoning_summary_text.delta', { ...at, delta }) };
      yield event('reasoning_summary_text.done', { ...at, text });
      yield event('reasoning_summary_part.done', { ...at, part: summaryPart(text) });
    } else if (item.type === 'message') {
      const at = { ...inItem, content_index: 0 };
      const text = answer.text.join('');
      yield added({ status: 'in_progress', content: [] });
      yield event('content_part.added', { ...at, part: textPart('') });
      for (const delta of answer.text) yield { chunk: event('output_text.delta', { ...at, delta, logprobs: [] }) };
      yield event('output_text.done', { ...at, text, logprobs: [] });
      yield event('content_part.done', { ...at, part: textPart(text) });
    } else {
      const opening = added({ status: 'in_progress', arguments: '' });
      const deltas = argumentPieces(JSON.parse(item.arguments)).map((delta) =>
        event('function_call_arguments.delta', { ...inItem, delta }),
      );
      yield { chunk: opening + deltas.join('') };
      yield event('function_call_arguments.done', { ...inItem, name: item.name, arguments: item.arguments });
    }
    yield event('output_item.done', { output_index, item });
  }
  yield event(response.status, { response });
}

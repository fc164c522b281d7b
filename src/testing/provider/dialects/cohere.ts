import type { CompletedAnswer } from '../answer.js';
import { argumentPieces, type Dialect, type Failure, type Frame, namedFrame } from '../dialect.js';
import { embedAll, rank } from '../vectors.js';

const FINISH_REASONS: Record<string, string> = { stop: 'COMPLETE', length: 'MAX_TOKENS', tool_calls: 'TOOL_CALL' };

const errorBody = ({ message }: Failure) => ({ message });
const idOf = ({ serial }: CompletedAnswer) => `cohere-${serial}`;

function ending({ finishReason, usage }: CompletedAnswer) {
  const counts = usage && { input_tokens: usage.inputTokens, output_tokens: usage.outputTokens };
  return {
    finish_reason: FINISH_REASONS[finishReason] ?? finishReason,
    usage: counts && { billed_units: counts, tokens: counts },
  };
}

const contentOf = ({ reasoning, text }: CompletedAnswer) =>
  Object.entries({ thinking: reasoning, text }).filter(([, pieces]) => pieces.length > 0);

function* frames(answer: CompletedAnswer): Iterable<Frame> {
  const event = (type: string, index: number, message?: object) =>
    namedFrame(type, { index, delta: message && { message } });
  yield namedFrame('message-start', { id: idOf(answer), delta: { message: { role: 'assistant' } } });
  for (const [index, [type, pieces]] of contentOf(answer).entries()) {
    yield event('content-start', index, { content: { type, [type]: '' } });
    for (const piece of pieces) yield { chunk: event('content-delta', index, { content: { [type]: piece } }) };
    yield event('content-end', index);
  }
  for (const [index, { id, name, arguments: args }] of answer.toolCalls.entries()) {
    const start = event('tool-call-start', index, {
      tool_calls: { id, type: 'function', function: { name, arguments: '' } },
    });
    const deltas = argumentPieces(args).map((text) =>
      event('tool-call-delta', index, { tool_calls: { function: { arguments: text } } }),
    );
    yield { chunk: start + deltas.join('') };
    yield event('tool-call-end', index);
  }
  yield namedFrame('message-end', { delta: ending(answer) });
}

export const cohereChat: Dialect = {
  path: /\/v2\/chat$/,
  body(answer) {
    const content = contentOf(answer).map(([type, pieces]) => ({ type, [type]: pieces.join('') }));
    const calls = answer.toolCalls.map(({ id, name, arguments: args }) => ({
      id,
      type: 'function',
      function: { name, arguments: JSON.stringify(args) },
    }));
    const message = { role: 'assistant', content, tool_calls: calls.length > 0 ? calls : undefined };
    return { id: idOf(answer), message, ...ending(answer) };
  },
  errorBody,
  stream: {
    isAsked: ({ body }) => body.stream === true,
    frames,
    errorFrame: ({ message }) => namedFrame('message-end', { delta: { finish_reason: 'ERROR', error: message } }),
  },
};

export const cohereEmbed: Dialect = {
  path: /\/v2\/embed$/,
  body: (answer, { body }) => ({
    id: idOf(answer),
    embeddings: { float: embedAll(body.texts, body.output_dimension) },
    meta: { billed_units: { input_tokens: answer.usage?.inputTokens } },
  }),
  errorBody,
};

const resultsOf = ({ documents, top_n, top_k }: Record<string, unknown>) =>
  rank(documents, top_n ?? top_k).map(({ index, score }) => ({ index, relevance_score: score }));

const DOCUMENTS_PER_SEARCH = 100;

export const cohereRerank: Dialect = {
  path: /\/v2\/rerank$/,
  body: (answer, { body }) => ({
    id: idOf(answer),
    results: resultsOf(body),
    meta: { billed_units: { search_units: Math.ceil([body.documents].flat().length / DOCUMENTS_PER_SEARCH) } },
  }),
  errorBody,
};

/** Jina's reply has `results`, and Voyage's `data`. Both bill tokens. */
export const tokenRerank: Dialect = {
  path: /\/rerank$/,
  body: ({ model, usage }, { body }) => ({
    model,
    [model.startsWith('rerank') ? 'data' : 'results']: resultsOf(body),
    usage: usage && { total_tokens: usage.inputTokens },
  }),
  errorBody: ({ message }) => ({ detail: message }),
};

import type { CompletedAnswer } from '../answer.js';
import { argumentPieces, type Dialect, dataFrame, type Failure, type Frame } from '../dialect.js';
import { embedAll, rank } from '../vectors.js';

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  404: 'model_not_found',
  424: 'failed_dependency',
  429: 'rate_limit_exceeded',
};

function errorBody({ status, message, code }: Failure) {
  const type = code ?? ERROR_TYPES[status] ?? (status >= 500 ? 'internal_server_error' : 'invalid_request_error');
  return { error: { message, type } };
}

function ending({ finishReason, usage }: CompletedAnswer) {
  const word = finishReason.replace('_', '-');
  const unified = /^(?:stop|length|tool-calls|content-filter|error)$/.test(word) ? word : 'other';
  const inputTokens = usage && {
    total: usage.inputTokens,
    noCache: usage.inputTokens - usage.cacheReadTokens - usage.cacheCreationTokens,
    cacheRead: usage.cacheReadTokens,
    cacheWrite: usage.cacheCreationTokens,
  };
  const outputTokens = usage && {
    total: usage.outputTokens,
    text: usage.outputTokens - usage.reasoningTokens,
    reasoning: usage.reasoningTokens,
  };
  return {
    finishReason: { unified, raw: finishReason },
    usage: { inputTokens: inputTokens ?? {}, outputTokens: outputTokens ?? {} },
  };
}

const callPart = ({ id, name, arguments: input }: CompletedAnswer['toolCalls'][number]) => ({
  type: 'tool-call',
  toolCallId: id,
  toolName: name,
  input: JSON.stringify(input),
});

function* frames(answer: CompletedAnswer): Iterable<Frame> {
  yield dataFrame({ type: 'stream-start', warnings: [] });
  yield dataFrame({ type: 'response-metadata', id: `gen_${answer.serial}`, modelId: answer.model });
  for (const kind of ['reasoning', 'text'] as const) {
    if (answer[kind].length === 0) continue;
    const id = `${kind}-0`;
    yield dataFrame({ type: `${kind}-start`, id });
    for (const delta of answer[kind]) yield { chunk: dataFrame({ type: `${kind}-delta`, id, delta }) };
    yield dataFrame({ type: `${kind}-end`, id });
  }
  for (const call of answer.toolCalls) {
    const { id } = call;
    const parts = [
      { type: 'tool-input-start', id, toolName: call.name },
      ...argumentPieces(call.arguments).map((delta) => ({ type: 'tool-input-delta', id, delta })),
      { type: 'tool-input-end', id },
      callPart(call),
    ];
    yield { chunk: parts.map(dataFrame).join('') };
  }
  yield dataFrame({ type: 'finish', ...ending(answer) });
}

export const gatewayChat: Dialect = {
  path: /\/language-model$/,
  body: (answer) => ({
    content: [
      ...(['reasoning', 'text'] as const).flatMap((type) =>
        answer[type].length > 0 ? { type, text: answer[type].join('') } : [],
      ),
      ...answer.toolCalls.map(callPart),
    ],
    ...ending(answer),
    response: { id: `gen_${answer.serial}`, modelId: answer.model },
    warnings: [],
  }),
  errorBody,
  stream: {
    isAsked: ({ headers }) => headers['ai-language-model-streaming'] === 'true',
    frames,
    errorFrame: (error) => dataFrame({ type: 'error', ...errorBody(error) }),
  },
};

export const gatewayEmbeddings: Dialect = {
  path: /\/embedding-model$/,
  body: ({ usage }, { body }) => ({ embeddings: embedAll(body.values), usage: usage && { tokens: usage.inputTokens } }),
  errorBody,
};

export const gatewayRerank: Dialect = {
  path: /\/reranking-model$/,
  body: (_answer, { body: { documents, topN } }) => ({
    ranking: rank(Object(documents).values, topN).map(({ index, score }) => ({ index, relevanceScore: score })),
  }),
  errorBody,
};

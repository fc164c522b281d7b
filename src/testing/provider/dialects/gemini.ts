import type { CompletedAnswer } from '../answer.js';
import { type Dialect, type Failure, type Frame, SIGNATURE } from '../dialect.js';

const FINISH_REASONS: Record<string, string> = {
  stop: 'STOP',
  length: 'MAX_TOKENS',
  tool_calls: 'STOP',
  content_filter: 'SAFETY',
};

const ERROR_STATUSES: Record<number, string> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
  504: 'DEADLINE_EXCEEDED',
};

export const gemini: Dialect = {
  path: /:(generateContent|streamGenerateContent)$/,
  body(answer) {
    const joined = (pieces: string[]) => (pieces.length > 0 ? [pieces.join('')] : []);
    return finished(answer, parts({ ...answer, reasoning: joined(answer.reasoning), text: joined(answer.text) }));
  },
  errorBody,
  stream: {
    isAsked: ({ path }) => path.includes(':streamGenerateContent'),
    frames,
    errorFrame: (error) => frame(errorBody(error)),
  },
};

/** Gemini ends its lines with CRLF. */
function frame(data: object): string {
  return `data: ${JSON.stringify(data)}\r\n\r\n`;
}

function errorBody({ status, message, code, details }: Failure) {
  const name = code ?? ERROR_STATUSES[status] ?? (status >= 500 ? 'INTERNAL' : 'INVALID_ARGUMENT');
  return { error: { code: status, message, status: name, details } };
}

function parts({ reasoning, text, toolCalls, isSigned }: CompletedAnswer): object[] {
  return [
    ...reasoning.map((piece) => ({ text: piece, thought: true })),
    ...text.map((piece) => ({ text: piece })),
    ...toolCalls.map(({ id, name, arguments: args }, index) => ({
      functionCall: { id, name, args },
      thoughtSignature: isSigned && index === 0 ? SIGNATURE : undefined,
    })),
  ];
}

function response(answer: CompletedAnswer, parts: object[], usageMetadata: object | undefined, finishReason?: string) {
  return {
    candidates: [{ content: { parts, role: 'model' }, finishReason, index: 0 }],
    usageMetadata,
    modelVersion: answer.model,
    responseId: `response-${answer.serial}`,
  };
}

function finished(answer: CompletedAnswer, parts: object[]) {
  const { usage, finishReason } = answer;
  const usageMetadata = usage && {
    promptTokenCount: usage.inputTokens,
    candidatesTokenCount: usage.outputTokens - usage.reasoningTokens,
    totalTokenCount: usage.inputTokens + usage.outputTokens,
    cachedContentTokenCount: usage.cacheReadTokens || undefined,
    thoughtsTokenCount: usage.reasoningTokens || undefined,
  };
  return response(answer, parts, usageMetadata, FINISH_REASONS[finishReason] ?? finishReason);
}

function* frames(answer: CompletedAnswer): Iterable<Frame> {
  const { usage } = answer;
  const soFar = usage && { promptTokenCount: usage.inputTokens, totalTokenCount: usage.inputTokens };
  for (const part of parts(answer)) yield { chunk: frame(response(answer, [part], soFar)) };
  yield frame(finished(answer, [{ text: '' }]));
}

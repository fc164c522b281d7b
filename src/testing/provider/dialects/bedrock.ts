import { crc32 } from 'node:zlib';
import type { CompletedAnswer } from '../answer.js';
import { argumentPieces, type Dialect, type Failure, type Frame, isChunk } from '../dialect.js';
import type { RecordedRequest } from '../script.js';
import { embed } from '../vectors.js';
import { anthropic } from './anthropic.js';

const STOP_REASONS: Record<string, string> = {
  stop: 'end_turn',
  length: 'max_tokens',
  tool_calls: 'tool_use',
  content_filter: 'content_filtered',
};

const EXCEPTIONS: Record<number, string> = {
  403: 'AccessDeniedException',
  404: 'ResourceNotFoundException',
  408: 'ModelTimeoutException',
  424: 'ModelErrorException',
  429: 'ThrottlingException',
  503: 'ServiceUnavailableException',
};

const exceptionOf = ({ status, code }: Failure) =>
  code ?? EXCEPTIONS[status] ?? (status >= 500 ? 'InternalServerException' : 'ValidationException');

const uint32 = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
const checked = (...parts: Buffer[]) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);

/** One message of AWS's binary event stream. */
function message(type: string, payload: object, kind = 'event'): Buffer {
  const fields = Object.entries({
    [`:${kind}-type`]: type,
    ':content-type': 'application/json',
    ':message-type': kind,
  });
  const headers = Buffer.from(
    fields.flatMap(([name, value]) => [name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  return checked(checked(uint32(16 + headers.length + body.length), uint32(headers.length)), headers, body);
}

function onBedrock(path: RegExp, body: Dialect['body'], frames: NonNullable<Dialect['stream']>['frames']): Dialect {
  return {
    path,
    requestIdHeader: 'x-amzn-requestid',
    body,
    errorBody: ({ message }) => ({ message }),
    errorHeaders: (error) => ({ 'x-amzn-errortype': exceptionOf(error) }),
    stream: {
      contentType: 'application/vnd.amazon.eventstream',
      isAsked: (request) => request.path.endsWith('-stream'),
      frames,
      errorFrame: (error) =>
        message(
          exceptionOf(error).replace(/^./, (first) => first.toLowerCase()),
          { message: error.message },
          'exception',
        ),
    },
  };
}

const signature = 'scripted';
const stopReasonOf = ({ finishReason }: CompletedAnswer) => STOP_REASONS[finishReason] ?? finishReason;

function metadata({ usage }: CompletedAnswer) {
  const counts = usage && {
    inputTokens: usage.inputTokens - usage.cacheReadTokens - usage.cacheCreationTokens,
    outputTokens: usage.outputTokens,
    totalTokens: usage.inputTokens + usage.outputTokens,
    cacheReadInputTokens: usage.cacheReadTokens,
    cacheWriteInputTokens: usage.cacheCreationTokens,
  };
  return { usage: counts, metrics: { latencyMs: 1 } };
}

function converseBody(answer: CompletedAnswer) {
  const { reasoning, text, toolCalls } = answer;
  const content = [
    ...(reasoning.length > 0 ? [{ reasoningContent: { reasoningText: { text: reasoning.join(''), signature } } }] : []),
    ...(text.length > 0 ? [{ text: text.join('') }] : []),
    ...toolCalls.map(({ id, name, arguments: input }) => ({ toolUse: { toolUseId: id, name, input } })),
  ];
  return { output: { message: { role: 'assistant', content } }, stopReason: stopReasonOf(answer), ...metadata(answer) };
}

function* converseFrames(answer: CompletedAnswer): Iterable<Frame> {
  let contentBlockIndex = 0;
  const delta = (fields: object) => message('contentBlockDelta', { contentBlockIndex, delta: fields });
  const stop = () => message('contentBlockStop', { contentBlockIndex: contentBlockIndex++ });
  yield message('messageStart', { role: 'assistant' });
  for (const text of answer.reasoning) yield { chunk: delta({ reasoningContent: { text } }) };
  if (answer.reasoning.length > 0) yield* [delta({ reasoningContent: { signature } }), stop()];
  for (const text of answer.text) yield { chunk: delta({ text }) };
  if (answer.text.length > 0) yield stop();
  for (const { id: toolUseId, name, arguments: args } of answer.toolCalls) {
    const start = message('contentBlockStart', { contentBlockIndex, start: { toolUse: { toolUseId, name } } });
    yield { chunk: Buffer.concat([start, ...argumentPieces(args).map((input) => delta({ toolUse: { input } }))]) };
    yield stop();
  }
  yield message('messageStop', { stopReason: stopReasonOf(answer) });
  yield message('metadata', metadata(answer));
}

export const converse = onBedrock(/\/model\/.+\/converse(?:-stream)?$/, converseBody, converseFrames);

const chunk = (json: string) => message('chunk', { bytes: Buffer.from(json).toString('base64') });

function* anthropicChunks(answer: CompletedAnswer, request: RecordedRequest): Iterable<Frame> {
  for (const frame of anthropic.stream?.frames(answer, request) ?? []) {
    const events = String(isChunk(frame) ? frame.chunk : frame).match(/(?<=\ndata: )[^\n]+/g) ?? [];
    const bytes = Buffer.concat(events.map(chunk));
    yield isChunk(frame) ? { chunk: bytes } : bytes;
  }
}

export const invoke = onBedrock(
  /\/model\/.*anthropic.*\/invoke(?:-with-response-stream)?$/,
  anthropic.body,
  anthropicChunks,
);

function otherBody({ model, text, finishReason, usage }: CompletedAnswer, { body }: RecordedRequest) {
  if (!model.includes('embed')) return { generation: text.join(''), stop_reason: finishReason };
  return { embedding: [...embed(body.inputText, body.dimensions)], inputTextTokenCount: usage?.inputTokens };
}

function* llamaChunks({ text, finishReason, usage }: CompletedAnswer): Iterable<Frame> {
  for (const generation of text) yield { chunk: chunk(JSON.stringify({ generation, stop_reason: null })) };
  const metrics = { inputTokenCount: usage?.inputTokens, outputTokenCount: usage?.outputTokens };
  yield chunk(
    JSON.stringify({ generation: '', stop_reason: finishReason, 'amazon-bedrock-invocationMetrics': metrics }),
  );
}

/** An embedding model answers as Titan does, and any other as Llama does. */
export const invokeOther: Dialect = {
  ...onBedrock(/\/model\/.+\/invoke(?:-with-response-stream)?$/, otherBody, llamaChunks),
  headers: ({ usage, model }) => ({
    ...(usage && { 'x-amzn-bedrock-input-token-count': `${usage.inputTokens}` }),
    ...(usage && !model.includes('embed') && { 'x-amzn-bedrock-output-token-count': `${usage.outputTokens}` }),
  }),
};

import { STATUS_CODES } from 'node:http';
import { completeAnswer } from './answer.js';
import { type Dialect, type Failure, type Frame, isChunk } from './dialect.js';
import { dialectOf } from './dialects/index.js';
import { openaiChat } from './dialects/openai-chat.js';
import type { AnswerReply, DropReply, RecordedRequest, Reply, ScriptedError } from './script.js';

/** What goes on the wire for one reply. */
export interface Plan {
  status: number;
  headers: Record<string, string>;
  frames: Frame[];
  ending: 'end' | 'cut' | 'hang';
}

const JSON_TYPE = 'application/json';
const OVERLOADED = { status: 503, message: 'Overloaded' };

export function planReply(reply: Exclude<Reply, string | DropReply>, request: RecordedRequest): Plan {
  if ('raw' in reply) {
    const { status = 200, headers, chunks } = reply.raw;
    const frames = chunks.map((chunk) => ({ chunk }));
    return { status, headers: { ...reply.headers, ...headers }, frames, ending: 'end' };
  }

  const [path = ''] = request.path.split('?');
  const dialect = dialectOf(request);
  const headers = (type: string, own?: Record<string, string>) => ({
    'content-type': type,
    ...own,
    ...(dialect?.requestIdHeader && { [dialect.requestIdHeader]: `req_${request.index + 1}` }),
    ...reply.headers,
  });

  if ('error' in reply) {
    const error = withMessage(reply.error);
    const frames = [JSON.stringify((dialect ?? openaiChat).errorBody(error))];
    return { status: error.status, headers: headers(JSON_TYPE, dialect?.errorHeaders?.(error)), frames, ending: 'end' };
  }
  if (!dialect) throw new Error(`no supported format has the path ${path}. A raw reply can answer any path`);

  const stream = dialect.stream?.isAsked(request) ? dialect.stream : undefined;
  const how = reply.breakStream?.how;
  return {
    status: 200,
    headers: stream
      ? headers(stream.contentType ?? 'text/event-stream; charset=utf-8')
      : headers(JSON_TYPE, dialect.headers?.(completeAnswer(reply, request))),
    frames: stream ? streamed(stream, reply, request) : [plain(dialect, reply, request)],
    ending: how === 'cut' || how === 'hang' ? how : 'end',
  };
}

function plain(dialect: Dialect, reply: AnswerReply, request: RecordedRequest): string {
  const { how, error = OVERLOADED } = reply.breakStream ?? {};
  if (how === 'error') return JSON.stringify(dialect.errorBody(withMessage(error)));
  const body = JSON.stringify(dialect.body(completeAnswer(reply, request), request));
  return how ? body.slice(0, body.length >> 1) : body;
}

function streamed(stream: NonNullable<Dialect['stream']>, reply: AnswerReply, request: RecordedRequest): Frame[] {
  const answer = completeAnswer(reply, request);
  const frames = [...stream.frames(answer, request)];
  if (!reply.breakStream) return frames;

  const { how, afterChunks = 0, error = OVERLOADED } = reply.breakStream;
  const chunkEnds = frames.flatMap((frame, index) => (isChunk(frame) ? [index + 1] : []));
  // If it breaks before the first chunk, only the opening frames are sent, and none if the reply has no output.
  const kept = frames.slice(0, chunkEnds.slice(0, afterChunks).at(-1) ?? (chunkEnds[0] ?? 1) - 1);
  return how === 'error' ? [...kept, stream.errorFrame(withMessage(error), answer)] : kept;
}

function withMessage(error: ScriptedError): Failure {
  return { ...error, message: error.message ?? STATUS_CODES[error.status] ?? `Status ${error.status}` };
}

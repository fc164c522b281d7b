import type { CompletedAnswer } from './answer.js';
import type { RecordedRequest, ScriptedError } from './script.js';

export type Failure = ScriptedError & { message: string };

/** How one provider API writes its replies. These share no code with src/wire, so that they can check it. */
export interface Dialect {
  readonly path: RegExp;
  /** Chooses between two dialects that share a path. */
  accepts?(request: RecordedRequest): boolean;
  /** The response header that carries the request id. */
  readonly requestIdHeader?: string;
  body(answer: CompletedAnswer, request: RecordedRequest): object;
  errorBody(error: Failure): object;
  /** Extra headers for a non-streaming reply. */
  headers?(answer: CompletedAnswer): Record<string, string>;
  errorHeaders?(error: Failure): Record<string, string>;
  readonly stream?: {
    /** Default: `text/event-stream`. */
    readonly contentType?: string;
    isAsked(request: RecordedRequest): boolean;
    frames(answer: CompletedAnswer, request: RecordedRequest): Iterable<Frame>;
    errorFrame(error: Failure, answer: CompletedAnswer): Bytes;
  };
}

/** The signature on Anthropic's thinking blocks and Gemini's tool calls. */
export const SIGNATURE = 'scripted';

type Bytes = string | Uint8Array;

/** Bare bytes are framing. A `chunk` is output, which is what a script's delays and breaks count. */
export type Frame = Bytes | { chunk: Bytes };

export const isChunk = (frame: Frame) => typeof frame === 'object' && 'chunk' in frame;

export function dataFrame(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export function namedFrame(type: string, fields: object = {}): string {
  return `event: ${type}\n${dataFrame({ type, ...fields })}`;
}

/** Providers stream a tool's arguments in pieces that are not JSON by themselves. */
export function argumentPieces(args: object): string[] {
  const characters = [...JSON.stringify(args)];
  const half = characters.length >> 1;
  return [characters.slice(0, half).join(''), characters.slice(half).join('')];
}

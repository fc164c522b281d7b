/** Replies in the order of the requests, or a function that chooses one. */
export type Script = readonly Reply[] | ((request: RecordedRequest) => Reply | undefined | Promise<Reply | undefined>);

/** A string is short for `{ text }`. */
export type Reply = string | AnswerReply | ErrorReply | DropReply | RawReply;

export const isAnswer = (reply: Exclude<Reply, string>): reply is AnswerReply =>
  !('error' in reply || 'raw' in reply || 'drop' in reply);

export interface RecordedRequest {
  /** Counts from 0, in the order of arrival. */
  readonly index: number;
  readonly method: string;
  /** Includes the query string. */
  readonly path: string;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  /** The parsed body, or the fields of a multipart form; empty if it is neither a JSON object nor a form. */
  readonly body: Readonly<Record<string, unknown>>;
  /** The body as it was sent. */
  readonly text: string;
  /** Resolves when the exchange is over: true if the client left before the reply was complete. */
  readonly closedEarly: Promise<boolean>;
}

export interface Delivery {
  headers?: Record<string, string>;
  /** The wait before the status and headers. Default: 0. */
  delaySeconds?: number;
  /** The wait before each chunk of output, the first included. Default: 0. */
  chunkDelaySeconds?: number;
}

/** A successful reply. The request's path decides the format, and it is streamed if the request asks for a stream. */
export interface AnswerReply extends Delivery {
  /** A list gives the chunks of a stream. */
  text?: string | readonly string[];
  reasoning?: string | readonly string[];
  toolCalls?: readonly ScriptedToolCall[];
  /** `null` omits the usage from the reply. */
  usage?: ScriptedUsage | null;
  /** Default: the request's. */
  model?: string;
  /**
   * `stop`, `length`, `tool_calls` and `content_filter` are translated for the format. Other values are sent unchanged.
   */
  finishReason?: string;
  breakStream?: StreamBreak;
}

export interface ScriptedToolCall {
  /** Default: one that is unique to this provider. */
  id?: string;
  name: string;
  /** Default: `{}`. */
  arguments?: Record<string, unknown>;
}

/** Input includes cached tokens, and output includes reasoning tokens, however the format itself counts them. */
export interface ScriptedUsage {
  /** Default: the cached tokens, plus one for every four characters of the request. */
  inputTokens?: number;
  /** Default: the reasoning tokens, plus one for every four characters of the answer. */
  outputTokens?: number;
  cacheReadTokens?: number;
  /** Reported by Anthropic, Bedrock, OpenAI and the AI SDK's gateway, but not by the other formats. */
  cacheCreationTokens?: number;
  /** Anthropic's format does not report these separately. */
  reasoningTokens?: number;
  /** The length of the audio, which only a transcription by Whisper reports. Default: 1. */
  audioSeconds?: number;
}

/** Breaks a reply after status 200 has been sent. A non-streaming reply stops halfway, or has the error as its body. */
export interface StreamBreak {
  /** Each piece of reasoning or text, and each tool call, is one chunk. Default: 0. */
  afterChunks?: number;
  /** `cut` closes the connection, `end` ends the body with no terminal event, `hang` sends nothing more. */
  how: 'cut' | 'end' | 'hang' | 'error';
  /** For `how: 'error'`. Default: the format's error for an overloaded server. */
  error?: ScriptedError;
}

export interface ScriptedError {
  status: number;
  /** Default: the name of the status. */
  message?: string;
  /** OpenAI's `code`, Anthropic's `type`, Gemini's `status` or Bedrock's exception. Default: what that provider sends with the status. */
  code?: string;
  /** Sent as `error.details`, where Anthropic and Gemini name a quota or a wait. */
  details?: unknown;
}

export interface ErrorReply extends Delivery {
  error: ScriptedError;
}

/** Closes the connection before any byte of a reply. */
export interface DropReply extends Pick<Delivery, 'delaySeconds'> {
  drop: true;
}

/** Exact bytes, on any path. */
export interface RawReply extends Delivery {
  raw: {
    /** Default: 200. */
    status?: number;
    headers?: Record<string, string>;
    chunks: readonly (string | Uint8Array)[];
  };
}

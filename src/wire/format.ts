import type { LLMConfig, LLMResponse, Message, OtherPiece, OutputEvent } from '../core/model.js';

export type JsonObject = Record<string, unknown>;

export type Header = (lowerCaseName: string) => string | undefined;

/** One provider protocol. It is pure: JSON in, JSON out, and no argument is changed. */
export interface WireFormat {
  readonly operation: string;
  /** The provider name to report for an unknown host that uses this format. */
  readonly owner: string;
  /** Set if `describe` also needs the lists of messages and tools. */
  readonly describesWholeBody?: boolean;
  /** Set if a request may be a multipart form. A form is read as an object, with each file as its size and hash. */
  readonly takesForms?: boolean;
  /**
   * Describes the request, or returns undefined if it is in another format. The message and tool lists may arrive
   * empty.
   */
  describe(request: WireRequest): RequestFacts | undefined;
  /**
   * For a format whose response cannot be read without the request. Returns the format that reads this request's
   * response.
   */
  forRequest?(request: WireRequest): WireFormat;
  /** The format to try next on the same route, if `describe` returns undefined. */
  readonly otherwise?: WireFormat;
  /** For a format whose body can hold credentials. They distinguish requests, but are never shown or stored. */
  splitSecrets?(body: JsonObject): { body: JsonObject; secrets: [name: string, value: string][] };
  /** Reads a 2xx response. Undefined if it is not in this format. */
  decodeResponse(body: unknown, header?: Header): { response: LLMResponse; failure?: Failure } | undefined;
  /** Reads a non-2xx response, for a format whose errors do not have one of the usual shapes. */
  decodeError?(body: unknown, header: Header): Partial<Failure> | undefined;
  /** Absent in a format that cannot stream. */
  readonly stream?: StreamFormat;
  /** Builds an error body that this format's SDKs turn into an error with this message. */
  encodeError(message: string, status: number, code: string): JsonObject;
  /** Absent in the formats that middleware cannot edit. */
  readonly chat?: ChatCodec;
}

export interface WireRequest {
  /** Shared between calls: never change it. */
  readonly url: URL;
  readonly body: JsonObject;
  /** Whether the host is a provider's, or one that the user named. */
  readonly knownHost: boolean;
  readonly header: Header;
}

export interface RequestFacts {
  /** Without `provider`, `tools` and `providerData`. */
  config: LLMConfig;
  stream: boolean;
  /** The answer depends on state at the provider, such as a stored conversation or a background job. */
  stateful?: boolean;
  /** The response arrives before the model has run. The result is at the request's URL plus the response's id. */
  background?: boolean;
  conversationId?: string;
  encodingFormats?: string[];
}

export interface ChatCodec {
  /** Whether the system prompt is a separate field. Either way, it decodes to leading `system` messages. */
  readonly separateInstructions: boolean;
  decodeMessages(body: JsonObject): Message[];
  /** The whole config, except `provider`. */
  decodeConfig(request: WireRequest): LLMConfig;
  /** The request with the given parts replaced, and everything else unchanged. */
  encodeRequest(request: WireRequest, changes: { messages?: Message[]; config?: LLMConfig }): EncodedRequest;
  /**
   * The body for `response`. If there is an `original` body, everything in it that `response` does not change is kept.
   */
  encodeResponse(response: LLMResponse, request: WireRequest, original?: unknown): JsonObject | JsonObject[];
  createStreamEncoder(request: WireRequest): StreamEncoder;
}

interface EncodedRequest {
  url: URL;
  body: JsonObject;
  /** Headers to set, for a format that names the model in a header. */
  headers?: Record<string, string>;
}

/** One server-sent event. `data` is parsed JSON, or the text itself where that is not JSON, such as `[DONE]`. */
export interface Frame {
  event?: string;
  data: unknown;
}

/** Converts a stream in another framing to server-sent events as it arrives, and back again byte for byte. */
export interface Framing {
  readonly contentType: string;
  /**
   * Returns a function that converts each chunk. Call it with undefined at the end. Only `exact` output can be
   * re-encoded.
   */
  createDecoder(exact: boolean): (chunk: Uint8Array | undefined) => string;
  /** `text` must contain only whole events. */
  encode(text: string): Uint8Array;
}

export interface StreamFormat {
  /** Default: server-sent events. */
  readonly framing?: Framing;
  /**
   * A fast check of a frame's unparsed data, used after the first output of a stream that nobody decodes. Returns true
   * only if the frame is more output, with no usage, finish reason or error.
   */
  isPlainOutput(data: string): boolean;
  createReader(): StreamReader;
  /** The frame's output that has no neutral event. Called only if the stream's output is being collected. */
  otherOutputOf?(frame: Frame): OtherPiece[];
  /** For a format whose streams report usage only on request. */
  readonly usageOption?: {
    /** The top-level field that asks for it. */
    readonly field: string;
    /** Returns the body with usage requested, or undefined if the body already sets the option. */
    add(body: JsonObject): JsonObject | undefined;
    /** Whether the frame is there only because usage was asked for. */
    isAddedFrame(frame: Frame): boolean;
  };
}

/** Reads one stream. It keeps no output, so its memory does not grow with the stream. */
export interface StreamReader {
  read(frame: Frame): FrameReading;
  /** What has been reported so far. */
  summary(): ResponseSummary;
  /**
   * `complete`: the answer has ended, but usage may follow. `closed`: the answer has ended, and nothing follows. A
   * stream that stops while `open` was cut short.
   */
  readonly state: 'open' | 'complete' | 'closed';
  /** The last frame lets the SDK ask for the rest, so a stream that stops here has not failed. */
  readonly isResumable?: boolean;
  readonly failure: Failure | undefined;
}

export type ResponseSummary = Omit<LLMResponse, 'content' | 'toolCalls' | 'reasoning'>;

export interface FrameReading {
  /** Empty for a frame without output. Output that has no neutral type is one `text` event with empty text. */
  events: OutputEvent[];
  /**
   * True if the frame ends a block or the answer, or opens a block that is still empty. Such a frame is held back until
   * the next event has passed through the chain, so that a middleware can still add to the block.
   */
  waits?: boolean;
}

/**
 * Writes a stream that middleware may have edited. It is given every frame in order, and returns the frames to send.
 * Until the first edit, the provider's own bytes are sent instead. That edit can come at any frame with events, so
 * after each such frame the encoder's output for unedited input must match what the provider has sent.
 */
export interface StreamEncoder {
  /**
   * Re-encodes a provider frame with `events` instead of the events read from it. They may be the same, edited (with
   * the same types), fewer, or none. The rest of the frame is kept, except that anything that ends the answer waits for
   * `end`. If a middleware retries, the frames of a second stream follow those of the unfinished first.
   */
  carry(frame: Frame, events: OutputEvent[]): Frame[];
  /** Encodes an event that a middleware added. It may be the very first thing in the stream. */
  add(event: OutputEvent): Frame[];
  /** Closes any open blocks and ends the answer. Only the finish reason, usage, id and model of `response` are used. */
  end(response: LLMResponse): Frame[];
}

/** What a provider said went wrong. */
export interface Failure {
  message: string;
  /** The HTTP status, or the equivalent status for an error inside a 200. */
  status?: number;
  /** The provider's own name for the error. */
  code?: string;
  retryable: boolean;
  retryAfterSeconds?: number;
}

/** Reads one WebSocket. It turns messages into requests in `format`, and matches each server event to its request. */
export interface SocketSession {
  readonly format: WireFormat;
  /** Set if any message from the app, such as audio, may trigger a response. */
  readonly answersUnasked?: boolean;
  /** The request body, if this message from the app asks for a response. */
  requestIn(message: JsonObject): JsonObject | undefined;
  /** `open` lists the responses that have not ended, in starting order. */
  read<Open extends SocketResponse>(event: JsonObject, open: readonly Open[]): SocketReading<Open>;
}

export interface SocketResponse {
  /** The app's message that requested the response, or the server's message that started it. */
  readonly message: JsonObject;
  /** Set once the server has assigned an id. */
  readonly id: string | undefined;
}

export interface SocketReading<Open> {
  /** The open response that the event is part of. */
  response?: Open;
  /** The request's body, if the event begins a response that no message asked for. */
  begins?: JsonObject;
  /** The server's id for `response`, or for the response that `begins`. */
  id?: string;
  /** The event reports other billed work that we do not read. */
  isUnreadCharge?: boolean;
}

import type { LLMConfig, LLMResponse, OutputEvent } from '../core/model.js';
import { readEmbeddedFailure } from './failure.js';
import type { Failure, Frame, FrameReading, ResponseSummary, StreamReader, WireFormat } from './format.js';
import type { Route } from './routes.js';
import { summarize, usageOf } from './shared/answer.js';
import { defined, isObject } from './shared/json.js';

/** Your own wire format, for a JSON API. It is read-only, so middleware cannot edit its calls. */
export interface Format<Body = Record<string, unknown>, Reply = Record<string, unknown>> {
  /** The end of the URL's path, or a pattern for the path. Only POST requests match. */
  route: string | RegExp;
  /** The value of `gen_ai.provider.name`, unless the host is a known provider or a gateway. */
  provider: string;
  /** `gen_ai.operation.name`. Default: `chat`. */
  operation?: string;
  /** Returns the model and the settings, or undefined to let the request pass untouched. */
  readRequest(body: Body, request: { url: URL; header(name: string): string | undefined }): FormatRequest | undefined;
  /** Reads a 2xx response. Return undefined if it is not in this format, and it will not be cached. */
  readResponse(body: Reply): (Partial<Pick<LLMResponse, 'content'>> & FormatSummary) | undefined;
  /** Reads one server-sent event of a stream. The last value of each field wins. */
  readChunk?(data: Reply, event: string | undefined): FormatChunk | undefined;
  /** Finds an error in a response of any status, or in a stream event. */
  readError?(body: Reply): FormatError | undefined;
  /** Builds the response body for an error that a middleware throws. Default: `{ error: { message, code } }`. */
  writeError?(error: { message: string; status: number; code: string }): object;
}

export type FormatSummary = Pick<LLMResponse, 'id' | 'model' | 'finishReason' | 'usage'>;

export interface FormatRequest extends Omit<LLMConfig, 'provider' | 'tools' | 'providerData'> {
  /** The response is a stream of server-sent events. */
  stream?: boolean;
}

/** If no chunk has a `finishReason`, the stream counts as cut short. */
export interface FormatChunk extends FormatSummary {
  text?: string;
}

export interface FormatError {
  message: string;
  /** It becomes `error.type`, so it must not hold ids or free text. */
  code?: string;
  /** Default: decided by the status. Inside a 200 it is false, unless the code is a known transient one. */
  retryable?: boolean;
}

export function routeOf(format: Format): Route {
  const { route, provider, operation = 'chat' } = format;
  const ending = (path: string) => new RegExp(`${path.replace(/\/$/, '').replace(/\W/g, '\\$&')}/?$`);
  const wire: WireFormat = {
    operation,
    owner: provider,
    describesWholeBody: true,
    describe({ url, body, header }) {
      const given = format.readRequest(body, { url: new URL(url), header });
      if (!given) return undefined;
      const { stream, ...config } = given;
      return { config, stream: Boolean(stream) };
    },
    decodeResponse(body) {
      const failure = failureIn(format, body);
      const given = failure ? {} : isObject(body) && format.readResponse(body);
      if (!given) return undefined;
      if (given instanceof Promise)
        throw new TypeError(`readResponse() of the format of ${provider} must not be async`);
      const summary = summarize({ ...given, usage: usageOf(given.usage ?? {}) });
      return { response: { ...summary, content: given.content ?? null, toolCalls: [] }, failure };
    },
    decodeError: (body) => errorIn(format, body),
    stream: { isPlainOutput: () => false, createReader: () => new ChunkReader(format) },
    encodeError: (message, status, code) => ({
      ...(format.writeError?.({ message, status, code }) ?? { error: { message, code } }),
    }),
  };
  return [typeof route === 'string' ? ending(route.trim()) : route, wire];
}

function errorIn(format: Format, body: unknown): FormatError | undefined {
  const error = isObject(body) && format.readError?.(body);
  return error ? defined({ message: error.message, code: error.code, retryable: error.retryable }) : undefined;
}

function failureIn(format: Format, body: unknown): Failure | undefined {
  const error = errorIn(format, body);
  return error && { ...readEmbeddedFailure({ error }), ...error };
}

class ChunkReader implements StreamReader {
  state: StreamReader['state'] = 'open';
  failure: Failure | undefined;
  readonly #format: Format;
  #summary: FormatSummary = {};

  constructor(format: Format) {
    this.#format = format;
  }

  read({ data, event }: Frame): FrameReading {
    // If this throws, the stream is treated as unreadable: it is passed through and never cached.
    if (!this.#format.readChunk) throw new Error(`The format of ${this.#format.provider} has no readChunk()`);
    this.failure ??= failureIn(this.#format, data);
    const { text, ...said } = (!this.failure && isObject(data) && this.#format.readChunk(data, event)) || {};
    const usage = usageOf({ ...this.#summary.usage, ...usageOf(said.usage ?? {}) });
    this.#summary = { ...this.#summary, ...summarize(said), usage };
    if (this.#summary.finishReason) this.state = 'complete';
    const events: OutputEvent[] = text ? [{ type: 'text', text }] : [];
    return { events };
  }

  summary(): ResponseSummary {
    return summarize(this.#summary);
  }
}

import type { LLMConfig } from '../../../core/model.js';
import type { ModelSubject } from '../../../core/subject.js';
import { parseJson } from '../../../core/util/text.js';
import type { Header, JsonObject, RequestFacts, WireFormat, WireRequest } from '../../../wire/format.js';
import { asObject, isObject } from '../../../wire/shared/json.js';
import { MAX_BODY_BYTES } from '../limits.js';
import type { ModelEndpoint } from '../plan.js';
import { decompress } from './content-encoding.js';
import { copyOf, encodedFormAsJson, formAsJson, hasFormBody } from './form.js';
import { withLongIntegers } from './long-integers.js';
import { parseOutline } from './outline.js';

export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
export type FetchArguments = Parameters<Fetch>;

/** These headers describe the app's original body, so they are wrong after an edit. */
const BODY_HEADERS = ['content-length', 'content-encoding'];

/** A request to a model, with the arguments that send it as the app wrote it. */
export class ModelRequest implements WireRequest {
  endpoint: ModelEndpoint;
  args: FetchArguments;
  readonly text: string;
  /** How often the SDK has sent this request before, if it says so. */
  readonly resendCount: number | undefined;
  /** The object that the caller gave its headers in. */
  readonly givenHeaders: object;
  readonly header: Header = (name) => this.headers.get(name) ?? undefined;
  #body: unknown;
  #headers: Headers | undefined;
  #facts: RequestFacts | undefined;
  #config: LLMConfig | undefined;

  /** Undefined if the body is not a call in the endpoint's format. */
  static recognise(endpoint: ModelEndpoint, args: FetchArguments, text: string | undefined): ModelRequest | undefined {
    if (text === undefined || text.length > MAX_BODY_BYTES) return undefined;
    const whole = endpoint.format.describesWholeBody;
    const body = whole ? parseJson(text) : parseOutline(text);
    if (!isObject(body)) return undefined;
    const request = new ModelRequest(endpoint, args, text);
    request.#facts = endpoint.format.describe(request.withBody(body));
    if (request.#facts) {
      const format = endpoint.format.forRequest?.(request.withBody(body));
      if (format) request.endpoint = { ...endpoint, format };
      return request;
    }
    const format = endpoint.format.otherwise;
    return format && ModelRequest.recognise({ ...endpoint, format }, args, text);
  }

  /** For a request whose connection failed before we saw its body, so that we know only its route. */
  static withoutBody(endpoint: ModelEndpoint, args: FetchArguments): ModelRequest {
    const request = new ModelRequest(endpoint, args, '{}');
    request.#facts = { config: {}, stream: false };
    return request;
  }

  private constructor(endpoint: ModelEndpoint, args: FetchArguments, text: string, body?: JsonObject) {
    this.endpoint = endpoint;
    this.args = args;
    this.text = text;
    this.#body = body;
    this.givenHeaders = args[1]?.headers ?? args;
    this.resendCount = Number(this.header('x-stainless-retry-count')) || undefined;
  }

  /** Parsed on first use. Spans and metrics need only the outline, so they never read it. */
  get body(): JsonObject {
    return asObject(this.#parsed);
  }

  /** Whether the whole text parses. `recognise` skips the messages and tools, so it misses a syntax error there. */
  get isJson(): boolean {
    return isObject(this.#parsed);
  }

  get #parsed(): unknown {
    this.#body ??= parseJson(this.text);
    return this.#body;
  }

  get facts(): RequestFacts {
    return this.#facts as RequestFacts;
  }

  /** The request's settings, and its provider. */
  get config(): LLMConfig {
    this.#config ??= { provider: this.endpoint.provider ?? this.endpoint.format.owner, ...this.facts.config };
    return this.#config;
  }

  get subject(): ModelSubject {
    const { format, server } = this.endpoint;
    const { stream, conversationId, encodingFormats } = this.facts;
    return {
      kind: 'model',
      operation: format.operation,
      stream,
      server,
      resendCount: this.resendCount,
      conversationId,
      encodingFormats,
      separateInstructions: format.chat?.separateInstructions,
    };
  }

  get url(): URL {
    return this.endpoint.url;
  }

  get knownHost(): boolean {
    return this.endpoint.provider !== undefined;
  }

  /** This may be the app's own object, so copy it before changing it. */
  get headers(): Headers {
    this.#headers ??= headersOf(this.args);
    return this.#headers;
  }

  get signal(): AbortSignal | undefined {
    return signalOf(this.args);
  }

  /** Call this unless the request is sent immediately and unchanged. */
  snapshotArguments(): void {
    this.args = snapshotOf(this.args);
    this.#headers = undefined;
  }

  /** The request with a different body, for a codec to read. */
  withBody(body: JsonObject): WireRequest {
    return { url: this.url, knownHost: this.knownHost, body, header: this.header };
  }

  /** The same request with more top-level fields. They are appended to its text, without parsing it. */
  withFields(fields: JsonObject): ModelRequest {
    const [input, init] = snapshotOf(this.args);
    const text = `${this.text.slice(0, this.text.lastIndexOf('}'))},${JSON.stringify(fields).slice(1)}`;
    const headers = new Headers(this.headers);
    for (const name of BODY_HEADERS) headers.delete(name);
    const request = new ModelRequest(this.endpoint, [input, { ...init, headers, body: text }], text);
    request.#facts = this.#facts;
    return request;
  }

  /** The same request with another body, URL or headers. */
  edited({ body, url = this.url, headers: given }: { body?: JsonObject; url?: URL; headers?: Headers }): ModelRequest {
    const [input, init] = snapshotOf(this.args);
    const text = body ? withLongIntegers(JSON.stringify(body), this.text) : this.text;
    const headers = new Headers(given ?? this.headers);
    if (body) for (const name of BODY_HEADERS) headers.delete(name);
    const moved = url.href !== this.url.href;
    const args: FetchArguments = [
      moved ? url.href : input,
      { ...(moved && { method: 'POST', signal: this.signal }), ...init, headers, ...(body && { body: text }) },
    ];
    const request = new ModelRequest({ ...this.endpoint, url }, args, text, body ?? this.body);
    request.#facts = { ...this.facts, ...this.endpoint.format.describe(request), stream: this.facts.stream };
    return request;
  }
}

export function headersOf([input, init]: FetchArguments): Headers {
  const given = init?.headers ?? (input as Request).headers;
  return given instanceof Headers ? given : new Headers(given);
}

export function signalOf([input, init]: FetchArguments): AbortSignal | undefined {
  return (init?.signal === undefined ? (input as Request).signal : init.signal) ?? undefined;
}

/** An upload to a path that only looks like a model's must not be held in memory. */
export function hasTextBody(headers: Headers): boolean {
  return /json|text/i.test(headers.get('content-type') ?? 'json');
}

/** Fetch reads its arguments when it is called, so the app may change them straight after. `init` may be a Request. */
export function snapshotOf([input, init]: FetchArguments): FetchArguments {
  const copy: Record<string, unknown> = {};
  for (const key in init) copy[key] = init[key as keyof RequestInit];
  const headers = init?.headers ?? (input as Request).headers;
  if (headers) copy.headers = Symbol.iterator in headers ? new Headers(headers) : { ...headers };
  return [input instanceof URL ? new URL(input) : input, copy];
}

/** Reads a body that is not a string. Reading consumes a stream, so it also returns arguments that can be resent. */
export async function readBody(
  args: FetchArguments,
  format: WireFormat,
): Promise<[FetchArguments, string | undefined]> {
  const [input, init] = snapshotOf(args);
  const headers = headersOf([input, init]);
  if (format.takesForms && init?.body instanceof FormData) {
    // Fetch takes a form's entries when it is called, and the app may reuse the form straight after.
    const form = copyOf(init.body);
    return [[input, { ...init, body: form }], await formAsJson(form)];
  }
  const isForm = format.takesForms && hasFormBody(headers);
  if (!isForm && !hasTextBody(headers)) return [args, undefined];
  const request = input as Partial<Request>;
  const given = init?.body ?? (request.bodyUsed ? undefined : request.clone?.().body);
  if (!given || given instanceof FormData || given instanceof URLSearchParams) return [[input, init], undefined];
  const bytes = Buffer.from(await new Response(given).arrayBuffer());
  const text = isForm ? await encodedFormAsJson(bytes, headers) : decompress(bytes, headers)?.toString();
  // A blob brings its own content type, and can be read again.
  return [[input, given instanceof Blob ? init : { ...init, body: bytes }], text];
}

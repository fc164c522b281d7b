import { isUtf8 } from 'node:buffer';
import { guard } from '../../../core/diagnostics.js';
import { failureOfFinish } from '../../../core/finish.js';
import type { LLMResponse } from '../../../core/model.js';
import { parseJson } from '../../../core/util/text.js';
import { readFailure } from '../../../wire/failure.js';
import type { Failure, Header, WireFormat } from '../../../wire/format.js';
import { addGatewayBill } from '../../../wire/shared/gateway-bill.js';
import { MAX_BODY_BYTES } from '../limits.js';
import { noteArguments, restoreArguments } from './exact-arguments.js';

/** A response without its body. Caches and recordings store this shape, so later releases must be able to read it. */
export interface Head {
  status: number;
  statusText?: string;
  headers: Record<string, string>;
}

/** A complete response. The body is a string if it is valid UTF-8. */
export interface WholeReply extends Head {
  body: string | Uint8Array;
}

/**
 * Marks a response that we could not read, such as a proxy's page. It is a symbol because stores refuse to keep those.
 */
export const UNKNOWN_FORMAT = Symbol('a reply in an unknown format');

/** These describe the bytes on the connection, which `fetch` has already decoded. */
const ENCODING_HEADERS = ['content-length', 'content-encoding', 'transfer-encoding'];
const PRIVATE_HEADER = /cookie|auth|secret|key|token(?!s|-count)|organization|project|^connection$|^keep-alive$/;

/** The original response of each head, which still has the headers that a store must not keep. */
const responses = new WeakMap<Head['headers'], Response>();

export function headOf(response: Response): Head {
  const headers: Head['headers'] = {};
  for (const [name, value] of response.headers) {
    if (!ENCODING_HEADERS.includes(name) && !PRIVATE_HEADER.test(name)) headers[name] = value;
  }
  responses.set(headers, response);
  return { status: response.status, statusText: response.statusText, headers };
}

export function syntheticHead(contentType: string, status = 200): Head {
  return { status, headers: { 'content-type': contentType } };
}

export function replyOf(head: Head, bytes: Buffer): WholeReply {
  return { ...head, body: bytes.length <= MAX_BODY_BYTES && isUtf8(bytes) ? bytes.toString() : bytes };
}

const utf8 = new TextDecoder();

/** The body parsed as JSON, or else as text. Undefined above the size limit. */
export function contentOf(body: string | Uint8Array): unknown {
  if (body.length > MAX_BODY_BYTES) return undefined;
  const text = typeof body === 'string' ? body.replace(/^\uFEFF/, '') : utf8.decode(body);
  const content = parseJson(text);
  noteArguments(content, text);
  return content;
}

export const INCOMPLETE_JSON: Failure = {
  message: 'The response body is not complete JSON',
  code: 'incomplete_reply',
  retryable: true,
};

/** Decodes a complete response. Returns neither field for a success that we cannot read. */
export function decodeReply(
  format: WireFormat,
  status: number,
  header: Header,
  content: unknown,
): { response?: LLMResponse; failure?: Failure } {
  if (status >= 200 && status <= 299) {
    const { response, failure } = guard('decoding a reply', () => format.decodeResponse(content, header)) ?? {};
    if (!response && typeof content === 'string' && content.startsWith('{')) return { failure: INCOMPLETE_JSON };
    if (response) {
      addGatewayBill(response, header);
      guard('finding the text of tool arguments', () => restoreArguments(response.toolCalls, content));
    }
    return { response, failure: failure ?? failureOfFinish(response?.finishReason) };
  }
  const own = guard('decoding an error', () => format.decodeError?.(content, header));
  return { failure: { ...readFailure(status, content, header, Date.now()), ...own } };
}

export function emptyResponse(): LLMResponse {
  return { content: null, toolCalls: [], metadata: {} };
}

const STATUSES_WITHOUT_BODY = [204, 205, 304];
const HIGHEST_STATUS = 599;

/** Builds the response for the app. The encoding headers are removed, and then `changes` is applied. */
export function responseOf(
  head: Head,
  body: WholeReply['body'] | ReadableStream,
  url: URL,
  changes: Record<string, string> = {},
): Response {
  const { status, statusText = '' } = head;
  const origin = responses.get(head.headers) ?? { url: url.href, redirected: false, type: 'basic', status, statusText };
  // A copy, because Hono's replacement for the global `Response` keeps the headers object that it is given.
  const headers = new Headers((origin as Response).headers ?? head.headers);
  for (const name of ENCODING_HEADERS) headers.delete(name);
  for (const [name, value] of Object.entries(changes)) headers.set(name, value);
  const given = STATUSES_WITHOUT_BODY.includes(status) ? null : body;
  return withOrigin(new Response(given, initOf(status, statusText, headers)), origin);
}

/** The response with another body. It keeps its class if that class accepts a web stream, as undici's does. */
export function responseLike(origin: Response, body: ReadableStream): Response {
  const { status, statusText, headers, constructor: Own } = origin;
  const takesStreams = Own.name === 'Response' && origin.body instanceof ReadableStream;
  const Class = takesStreams ? (Own as typeof Response) : Response;
  const response = new Class(body, initOf(status, statusText, headers));
  // Copy the properties that an inner wrapper has added.
  for (const key of Object.keys(origin)) if (!(key in response)) Reflect.set(response, key, Reflect.get(origin, key));
  return withOrigin(Object.defineProperty(response, 'headers', { value: headers }), origin);
}

/** Servers send statuses and status texts that the constructor refuses. */
function initOf(status: number, statusText: string | undefined, headers: Headers): ResponseInit {
  return { status: Math.min(status, HIGHEST_STATUS), statusText: statusText?.replace(/[^\t\x20-\x7e]/g, ''), headers };
}

/** The constructor cannot set these, and SDKs read them. */
function withOrigin(
  response: Response,
  { url, redirected, type, status = 0, statusText }: Partial<Response>,
): Response {
  if (status > HIGHEST_STATUS) Object.defineProperty(response, 'status', { value: status });
  if (redirected) Object.defineProperty(response, 'redirected', { value: redirected });
  if (statusText !== response.statusText) Object.defineProperty(response, 'statusText', { value: statusText });
  Object.defineProperty(response, 'url', { value: url });
  Object.defineProperty(response, 'type', { value: type });
  return Object.defineProperty(response, 'clone', { value: clone, writable: true, configurable: true });
}

function clone(this: Response): Response {
  return withOrigin(Object.getPrototypeOf(this).clone.call(this), this);
}

/*
 * Every copy of undici reports its requests on a diagnostics channel: Node's own fetch, the npm package, and bundled
 * copies. Reading the bodies requires private methods of its request, which only this folder uses.
 */
import { guard } from '../../../core/diagnostics.js';
import { type Exchange, watchRequest } from '../exchange.js';
import { beforeMethod, toHeaders, wrapMethod } from '../patch.js';
import { onUpgrade, watchHandshake } from './websocket.js';

interface UndiciRequest {
  readonly origin?: string | URL;
  readonly path: string;
  readonly method: string;
  /** A string in undici 5. In later versions, a list of alternating names and values. */
  readonly headers: unknown;
  readonly upgrade?: string | null;
  body?: unknown;
}

/** The methods that we wrap, by their names up to undici 7 and from 8 on. */
const METHOD_NAMES = [
  { start: 'onConnect', data: 'onData' },
  { start: 'onRequestStart', data: 'onResponseData' },
];

const exchanges = new WeakMap<object, Exchange>();
/** The requests that have received their response headers, or have failed. */
const answered = new WeakSet<object>();

interface Message {
  request: UndiciRequest;
  response: { statusCode: number; headers: unknown };
  error: unknown;
}

const LISTENERS: Record<string, (exchange: Exchange, message: Message) => void> = {
  'undici:request:bodySent': (exchange) => exchange.requestEnd(),
  'undici:request:headers'(exchange, { response: { statusCode, headers } }) {
    if (statusCode >= 200) exchange.responseHead(statusCode, toHeaders(headers));
  },
  'undici:request:trailers': (exchange) => exchange.responseEnd(),
  'undici:request:error': (exchange, { error }) => (isAbort(error) ? exchange.cancel(error) : exchange.fail(error)),
};

/** Returns a function that stops watching. */
export function watchUndici(): () => void {
  const channels = process.getBuiltinModule('node:diagnostics_channel');
  const listeners = Object.entries(LISTENERS).map(([name, listener]) => {
    const listen = (message: Message) => {
      if (name !== 'undici:request:bodySent' && message.request.method === 'POST') answered.add(message.request);
      const exchange = exchanges.get(message.request);
      if (exchange) listener(exchange, message);
    };
    return [name, listen] as const;
  });
  // A throw in a subscriber would be an uncaught exception.
  const subscriptions = [['undici:request:create', onCreate] as const, ...listeners].map(
    ([name, listen]) =>
      [name, (message: unknown) => guard('observing a request', () => listen(message as Message))] as const,
  );
  for (const [name, listen] of subscriptions) channels.subscribe(name, listen);
  return () => {
    for (const [name, listen] of subscriptions) channels.unsubscribe(name, listen);
  };
}

function onCreate({ request }: Message): void {
  const isWebSocket = request.upgrade?.toLowerCase() === 'websocket';
  if (request.method !== 'POST' && !isWebSocket) return;
  const { origin, path } = request;
  // A request through a plain HTTP proxy has the whole URL as its path.
  const href = path.startsWith('/') ? String(origin).replace(/\/$/, '') + path : path;
  const names = METHOD_NAMES.find(({ data }) => data in request && 'onBodySent' in request);
  const calls = isWebSocket ? watchHandshake(request, href) : undefined;
  if (calls) {
    const refusal = calls.refusal();
    if (refusal && names) abortAtStart(request, names.start, () => refusal);
    return;
  }

  const method = isWebSocket ? 'GET' : 'POST';
  const exchange = watchRequest({
    transport: 'undici',
    method,
    href,
    headers: () => headersOf(request),
    // A form gets its content type only when it is sent.
    isOpaque: !names || Object(request.body)[Symbol.toStringTag] === 'FormData',
    isUnanswered: () => !answered.has(request),
  });
  if (!exchange || exchange.isIgnored) return;
  exchanges.set(request, exchange);
  // Older versions announce no headers for an upgrade.
  if (isWebSocket) onUpgrade(request, () => exchange.responseHead(101, new Headers()));
  if (!names) return;

  const { body } = request;
  const isWhole = body instanceof Uint8Array || !body;
  if (body instanceof Uint8Array) exchange.requestChunk(body);
  if (isWhole) exchange.requestEnd();
  if (exchange.mustHold) holdBack(request, names.start, exchange);
  else if (!isWhole)
    beforeMethod(request, 'onBodySent', (chunk: string | Uint8Array) => exchange.requestChunk(bytesOf(chunk)));
  wrapMethod(
    request,
    names.data,
    (original) =>
      function (...args) {
        // The app's handler may end the request or detach the buffer, so we read first.
        exchange.responseChunk(args[0] as Uint8Array);
        const wantsMore = original.apply(this, args);
        if (wantsMore === false) exchange.responsePaused();
        return wantsMore;
      },
  );
}

const bytesOf = (chunk: string | Uint8Array) => (typeof chunk === 'string' ? Buffer.from(chunk) : chunk);

function headersOf({ headers }: UndiciRequest): Headers {
  if (typeof headers !== 'string') return toHeaders(headers);
  return toHeaders([...headers.matchAll(/^(.+?): (.*)$/gm)].flatMap(([, name, value]) => [name, value]));
}

/** A connection failure has a code. Anything else is the app's abort reason. */
function isAbort(error: unknown): boolean {
  const { code, name, message } = Object(error);
  // A proxy that refuses the tunnel is reported with the code of an abort.
  if (name === 'HTTPParserError' || /^Proxy response/.test(message)) return false;
  return typeof code !== 'string' || code === 'UND_ERR_ABORTED' || code === 'ABORT_ERR';
}

/** The `start` method receives a function that aborts the request, just before the request is written. */
function abortAtStart(request: UndiciRequest, start: string, refusalOf: () => Error | undefined): void {
  wrapMethod(
    request,
    start,
    (original) =>
      function (...args) {
        const result = original.apply(this, args);
        const refusal = refusalOf();
        if (refusal) (args[0] as (error: Error) => void)(refusal);
        return result;
      },
  );
}

/** Keeps the request from being sent until the exchange has decided. undici writes the headers with the body's first chunk. */
function holdBack(request: UndiciRequest, start: string, exchange: Exchange): void {
  const { body } = request;
  abortAtStart(request, start, () => exchange.refusal);
  if (!body || exchange.isDecided) return;
  const chunks = body instanceof Uint8Array ? [body] : body instanceof Blob ? body.stream() : body;
  async function* afterDecision() {
    const held: Uint8Array[] = [];
    for await (const chunk of chunks as AsyncIterable<string | Uint8Array>) held.push(bytesOf(chunk));
    if (!(body instanceof Uint8Array)) for (const chunk of held) exchange.requestChunk(chunk);
    exchange.requestEnd();
    await exchange.decided();
    if (exchange.refusal) throw exchange.refusal;
    yield* held;
  }
  // If the body is a Node stream, undici adds listeners to it, and at the end removes them from `request.body`.
  const { Readable } = process.getBuiltinModule('node:stream');
  request.body = 'pipe' in Object(body) ? Readable.from(afterDecision()) : afterDecision();
}

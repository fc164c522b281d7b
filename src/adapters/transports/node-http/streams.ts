/* What node:http and node:http2 requests share: a request body that is written, and a response body that is pushed. */
import type { Readable, Writable } from 'node:stream';
import { guard } from '../../../core/diagnostics.js';
import type { Exchange } from '../exchange.js';
import { type Method, wrapMethod } from '../patch.js';

/** The calls of `write` and `end` that are held back, for each request that may yet be refused. */
const held = new WeakMap<Exchange, (() => void)[] | undefined>();

/** Reports one call of `write` or `end` to the exchange, and then makes that call. */
export function writeThrough(exchange: Exchange, stream: Writable, original: Method, args: unknown[], isEnd: boolean) {
  const [chunk, encoding] = args;
  const bytes = guard('observing a request', () => bytesOf(chunk, encoding));
  if (bytes) exchange.requestChunk(bytes);
  if (isEnd) exchange.requestEnd();
  const writes = held.has(exchange) ? held.get(exchange) : exchange.mustHold && !exchange.isIgnored ? [] : undefined;
  if (!writes) return original.apply(stream, args);

  // A writer may wait for each chunk's callback before it sends the next.
  const callback = !isEnd && typeof args.at(-1) === 'function' ? (args.pop() as () => void) : undefined;
  held.set(exchange, [...writes, () => original.apply(stream, args)]);
  if (callback) process.nextTick(callback);
  if (isEnd || exchange.refusal) void exchange.decided().then(() => release(exchange, stream));
  return isEnd ? stream : true;
}

function release(exchange: Exchange, stream: Writable): void {
  const writes = held.get(exchange) ?? [];
  held.set(exchange, undefined);
  try {
    if (exchange.refusal) throw exchange.refusal;
    for (const write of writes) write();
  } catch (error) {
    stream.destroy(error as Error);
  }
}

function bytesOf(chunk: unknown, encoding: unknown): Uint8Array | undefined {
  if (typeof chunk !== 'string') return chunk instanceof Uint8Array ? chunk : undefined;
  return Buffer.from(chunk, typeof encoding === 'string' && Buffer.isEncoding(encoding) ? encoding : 'utf8');
}

/** Wraps `push` to see the response's bytes as they arrive. A `data` listener would start the stream flowing. */
export function watchPushes(exchange: Exchange, reply: Readable, isCutShort = () => false): void {
  wrapMethod(
    reply,
    'push',
    (original) =>
      function (...args) {
        const [chunk] = args;
        if (chunk instanceof Uint8Array) exchange.responseChunk(chunk);
        else if (chunk === null && !isCutShort()) exchange.responseEnd();
        const wantsMore = original.apply(this, args);
        if (chunk && !wantsMore) exchange.responsePaused();
        return wantsMore;
      },
  );
}

/**
 * A `timeout` event only means that the connection was idle, and Node's default agent emits it after five seconds. It
 * counts as the cause of a request's end only if someone ends the request right after it.
 */
export class IdleTimeout {
  hasEndedRequest = false;
  readonly #isDestroyed: () => boolean;

  constructor(isDestroyed: () => boolean) {
    this.#isDestroyed = isDestroyed;
  }

  note(): void {
    this.hasEndedRequest = true;
    setImmediate(() => {
      this.hasEndedRequest = this.#isDestroyed();
    });
  }
}

/**
 * The cancellation reason, given the error that the app destroyed its request with. Each client has its own timeout
 * error.
 */
export function reasonOf(error: unknown, hasTimedOut: boolean): unknown {
  const { name, code, message, cause } = Object(error);
  const isTimeout = hasTimedOut || /time(?:d ?)?out/i.test(`${name} ${code} ${message} ${Object(cause).name}`);
  return isTimeout ? new DOMException('No response in time', 'TimeoutError') : undefined;
}

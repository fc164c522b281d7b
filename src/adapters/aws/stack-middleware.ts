/** The SDK middleware through which a round trip intercepts its request. Other requests pass through untouched. */
import type { Arguments, Handler, RequestHandler, Result } from './smithy.js';

interface RoundTrip {
  send(next: Handler, args: Arguments): Promise<Result>;
  hideFromRetries(error: unknown): unknown;
}

export const ROUND_TRIP = Symbol.for('spanchain.round-trip');
export type Marked = Arguments & { [ROUND_TRIP]?: RoundTrip };

/** The signal of the attempt that a signed request is for. */
export const signals = new WeakMap<object, AbortSignal>();

/** The innermost middleware. */
export function intercept(next: Handler): Handler {
  return (args: Marked) => args[ROUND_TRIP]?.send(next, args) ?? next(args);
}

/** Between the SDK's retries and its deserializer. */
export function holdBackRetries(next: Handler): Handler {
  return (args: Marked) =>
    next(args).catch((error) => {
      throw args[ROUND_TRIP]?.hideFromRetries(error) ?? error;
    });
}

const wrapped = new WeakSet<RequestHandler>();

/** The SDK gives its HTTP handler one signal for the whole command, but a timeout must abort a single attempt. */
export function letAttemptsAbort(handler: RequestHandler): void {
  if (wrapped.has(handler)) return;
  wrapped.add(handler);
  const handle = handler.handle.bind(handler);
  handler.handle = (request, options) => {
    const [own, given] = [signals.get(request), options?.abortSignal];
    if (!own || own === given) return handle(request, options);
    if (!given) return handle(request, { ...options, abortSignal: own });
    return handle(request, {
      ...options,
      abortSignal: given instanceof AbortSignal ? AbortSignal.any([own, given]) : given,
    });
  };
}

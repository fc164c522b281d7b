/* A request that went through spanchain's fetch wrapper reaches undici or node:http next, and must not count twice. */
import type { Scope } from '../../call/scope.js';
import { shared } from '../../core/util/shared.js';

interface Sending {
  readonly href: string;
  /** Undefined if the body was not read. */
  readonly text: string | undefined;
  hasReachedTransport: boolean;
  /** Set once it reaches a transport that can tell whether it is still waiting for its response. */
  isUnanswered?: (() => boolean) | undefined;
}

/** The requests that are waiting for response headers, keyed by their attempt if they have one. */
const sending = shared('sending', () => new Map<object, Sending>());

/** Returns the same promise object that `send` returns. */
export function whileSending<T>(href: string, text: string | undefined, send: () => Promise<T>, attempt?: object) {
  const request = { href, text, hasReachedTransport: false };
  const key = attempt ?? request;
  const forget = () => sending.delete(key);
  sending.set(key, request);
  try {
    const sent = send();
    Promise.resolve(sent).then(forget, forget);
    return sent;
  } catch (error) {
    forget();
    throw error;
  }
}

/**
 * Anything sent on behalf of an attempt is part of it, even if an inner fetch changes or repeats the request. But a
 * request that comes while the attempt's own is unanswered is a different one, which a pool is sending on that
 * connection.
 */
export function isSentByFetch({ attempt }: Scope, href: string, isUnanswered: (() => boolean) | undefined): boolean {
  const request = attempt && sending.get(attempt);
  if (!request || (isUnanswered && request.isUnanswered?.())) return false;
  request.hasReachedTransport = true;
  if (href === request.href) request.isUnanswered = isUnanswered;
  return true;
}

/**
 * Up to undici 7, a pool with a connection limit sends a queued request in another's async context, so match by
 * content.
 */
export function isQueuedByFetch(href: string, text: string | undefined): boolean {
  for (const request of sending.values()) {
    if (request.hasReachedTransport || request.text !== text || URL.parse(request.href)?.href !== href) continue;
    request.hasReachedTransport = true;
    return true;
  }
  return false;
}

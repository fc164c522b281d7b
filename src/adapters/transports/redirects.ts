/* A client that follows a redirect sends the same request once more, and that is still one call. */
import type { Scope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import type { PassiveCall } from './passive-call.js';
import { readReply } from './reply-reader.js';

/** How long a client has to follow a redirect, before the call ends with that response. */
const REDIRECT_MILLISECONDS = 1000;

export interface Redirected {
  readonly passive: PassiveCall;
  readonly controller: AbortController;
}

interface Waiting extends Redirected {
  /** Where the redirect leads. */
  readonly href: string;
  readonly timer: NodeJS.Timeout;
  giveUp(): void;
}

const waiting = new Set<Waiting>();

/**
 * Keeps the call open for the request that follows its redirect. Returns false if the response is not such a redirect.
 */
export function awaitRedirect(call: Redirected, from: string, status: number, headers: Headers): boolean {
  // Only these two statuses make a client resend the same POST.
  const href = (status === 307 || status === 308) && URL.parse(headers.get('location') ?? '', from)?.href;
  if (!href) return false;
  const giveUp = () => {
    forget(entry);
    guard('observing a request', () => readReply(call.passive, status, headers).end());
  };
  const entry = { ...call, href, giveUp, timer: setTimeout(giveUp, REDIRECT_MILLISECONDS).unref() };
  // The timer does not keep the process alive, and a call that is still open at its end would mark the run as unfinished.
  if (waiting.size === 0) process.prependListener('beforeExit', giveUpAll);
  waiting.add(entry);
  return true;
}

/**
 * The redirected call that this request continues, if any. `text` is undefined if the connection failed before the
 * body.
 */
export function takeRedirected(href: string, text: string | undefined, scope: Scope): Redirected | undefined {
  const candidates = [...waiting].filter(
    (each) => each.href === href && (!text || each.passive.adapter.original.text === text),
  );
  const entry = candidates.find(({ passive }) => passive.adapter.call.scope === scope) ?? candidates[0];
  if (entry) forget(entry);
  return entry;
}

function forget(entry: Waiting): void {
  clearTimeout(entry.timer);
  waiting.delete(entry);
  if (waiting.size === 0) process.off('beforeExit', giveUpAll);
}

function giveUpAll(): void {
  for (const entry of waiting) entry.giveUp();
}

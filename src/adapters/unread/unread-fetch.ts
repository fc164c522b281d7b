import { endingOfError } from '../../call/ending.js';
import type { Scope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import type { Plan } from '../fetch/plan.js';
import { connectionError } from '../fetch/reply/failures.js';
import { type Fetch, type FetchArguments, headersOf, signalOf } from '../fetch/request/request.js';
import { whileSending } from '../transports/already-seen.js';
import { UnreadCall } from './unread-call.js';

/**
 * Sends a POST that no format reads. The app gets the original response, and the request is counted if it may be
 * billed.
 */
export function fetchUnread(fetch: Fetch, href: string, args: FetchArguments, plan: Plan, scope: Scope) {
  const unread = guard('reading a request', () => plan.unreadAt(href, 'POST', () => headersOf(args), scope));
  if (!unread) {
    // The transports use `instrument`'s options and do not know what one client excludes, so mark the request as seen.
    const url = URL.parse(href);
    return url && plan.excludes(url) ? whileSending(href, undefined, () => fetch(...args)) : fetch(...args);
  }
  const call = new UnreadCall(unread, plan, scope);
  if (call.refusal) return Promise.reject(call.refusal);
  return call
    .send(href, () => fetch(...args))
    .then(
      (response) => {
        guard('reading a reply', () => call.receiveHeaders(response.status, new Headers(response.headers)));
        // A test's mock response may have no status.
        call.end({ status: 'ok', response: {} });
        return response;
      },
      (error) => {
        const signal = signalOf(args);
        call.end(endingOfError(connectionError(error, signal), signal));
        throw error;
      },
    );
}

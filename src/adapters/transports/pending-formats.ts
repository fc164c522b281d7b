/*
 * Rarely used formats are loaded on their first request. A transport cannot wait for that, so we catch up afterwards.
 */
import { guard, warnOnce } from '../../core/diagnostics.js';
import { errorMessage } from '../../core/errors.js';
import { shared } from '../../core/util/shared.js';
import { countTowards } from '../../telemetry/spans/agent-totals.js';
import type { Origin } from './origin.js';

const pending = shared('pending-formats', () => new Set<Promise<void>>());

/** The request may be over by the time that `then` is called, so its agent's totals wait for it. */
export function awaitFormat(loading: Promise<unknown>, { scope }: Origin, then: (isLoaded: boolean) => void): void {
  const release = scope.agent && countTowards(scope.agent);
  const settle = (isLoaded: boolean) => {
    pending.delete(caughtUp);
    guard('observing a request', () => then(isLoaded));
    release?.(undefined);
  };
  const caughtUp = loading.then(
    () => settle(true),
    (fault) => {
      warnOnce(pending, `could not load a wire format, so its calls are not read: ${errorMessage(fault)}`);
      settle(false);
    },
  );
  pending.add(caughtUp);
}

/** Resolves once every request so far has been opened as a call, or found not to be one. */
export async function formatsLoaded(): Promise<void> {
  while (pending.size > 0) await Promise.all(pending);
}

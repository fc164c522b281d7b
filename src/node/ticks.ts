import { systemClock } from '../core/clock.js';

const TICKS_PER_SECOND = 20;

/**
 * Yields the seconds waited so far, until `signal` aborts. A late tick counts the same as any other, so time in which
 * this thread was busy or suspended does not count against a peer whose response it could not read.
 */
export async function* ticks(signal: AbortSignal): AsyncGenerator<number> {
  for (let count = 1; ; count++) {
    await systemClock.sleep(1 / TICKS_PER_SECOND, signal).catch(() => {});
    if (signal.aborted) return;
    yield count / TICKS_PER_SECOND;
  }
}

/** The result of `work`, or undefined after waiting `seconds` for it. Its signal aborts as the wait ends. */
export async function waitFor<T>(seconds: number, work: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
  const done = new AbortController();
  const timeUp = async () => {
    for await (const waited of ticks(done.signal)) if (waited >= seconds) break;
    return undefined;
  };
  return Promise.race([work(done.signal), timeUp()]).finally(() => done.abort());
}

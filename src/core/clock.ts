import { onAbort } from './util/signals.js';

/** Time, as everything that waits sees it. Tests pass a `ManualClock` from `spanchain/testing`. */
export interface Clock {
  /** Seconds since some fixed moment. It never goes back. */
  now(): number;
  /** Rejects with the signal's reason as soon as that aborts, and then leaves no timer behind. */
  sleep(seconds: number, signal?: AbortSignal): Promise<void>;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now() / 1000,
  sleep: (seconds, signal) => wait((wake) => startTimer(seconds, wake), signal),
};

/**
 * For a limit on how long a peer may take. Its sleeps stretch while the event loop is blocked, since an answer that we
 * were too busy to ask for or to read is not late.
 */
export const ioClock: Clock = {
  now: systemClock.now,
  sleep: (seconds, signal) => wait((wake) => startIoTimer(seconds, wake), signal),
};

/** Limits a wait for I/O, as `ioClock` does. With `ref: false`, the wait does not keep the process alive. */
export function within<T>(seconds: number, what: string, work: T | Promise<T>, { ref = true } = {}): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = startIoTimer(seconds, () => reject(new Error(`${what} did not answer within ${seconds} s`)), ref);
    Promise.resolve(work).finally(stop).then(resolve, reject);
  });
}

function wait(start: (wake: () => void) => () => void, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = start(() => {
      stopListening();
      resolve();
    });
    const stopListening = onAbort(signal, () => {
      stop();
      reject(signal?.reason);
    });
  });
}

/** Returns a function that stops it. */
function startTimer(seconds: number, fire: () => void, ref = true): () => void {
  const timer = setTimeout(fire, Math.min(Math.ceil(seconds * 1000), LONGEST_TIMER_MS));
  if (!ref) timer.unref?.();
  return () => clearTimeout(timer);
}

/** A block of the event loop uses up one step at the most, and I/O is read between any two. */
const IO_TIMER_STEPS = 20;

function startIoTimer(seconds: number, fire: () => void, ref = true): () => void {
  let stepsLeft = IO_TIMER_STEPS;
  const step = () => {
    // The last wait is for one more turn, since Node runs timers before it reads the answer that has long been there.
    if (stepsLeft < 0) fire();
    else stop = startTimer(stepsLeft-- > 0 ? seconds / IO_TIMER_STEPS : 0, step, ref);
  };
  let stop: () => void;
  step();
  return () => stop();
}

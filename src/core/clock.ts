import { onAbort } from './util/signals.js';

/** The source of time for everything that waits. Tests pass a `ManualClock` from `spanchain/testing`. */
export interface Clock {
  /** Seconds since some fixed moment. It never goes back. */
  now(): number;
  /** Rejects with the signal's reason as soon as the signal aborts, and clears its timer. */
  sleep(seconds: number, signal?: AbortSignal): Promise<void>;
}

/** The longest delay that `setTimeout` accepts. With a longer one, Node fires the timer immediately. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now() / 1000,
  sleep: (seconds, signal) => wait((wake) => startTimer(seconds, wake), signal),
};

/**
 * A clock for I/O timeouts. Time during which the event loop is blocked mostly does not count, because a peer is not
 * late if this process was too busy to send the request or to read the response.
 */
export const ioClock: Clock = {
  now: systemClock.now,
  sleep: (seconds, signal) => wait((wake) => startIoTimer(seconds, wake), signal),
};

/** Rejects if `work` takes longer than `seconds` on `ioClock`. `ref: false` lets the process exit meanwhile. */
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

/** Returns a function that cancels the timer. */
function startTimer(seconds: number, fire: () => void, ref = true): () => void {
  const timer = setTimeout(fire, Math.min(Math.ceil(seconds * 1000), LONGEST_TIMER_MS));
  if (!ref) timer.unref?.();
  return () => clearTimeout(timer);
}

/** The timeout runs in steps. A blocked event loop uses up at most one step, and Node reads I/O between steps. */
const IO_TIMER_STEPS = 20;

function startIoTimer(seconds: number, fire: () => void, ref = true): () => void {
  let stepsLeft = IO_TIMER_STEPS;
  const step = () => {
    // After the last step, wait one more turn: Node runs timers before it reads a response that has already arrived.
    if (stepsLeft < 0) fire();
    else stop = startTimer(stepsLeft-- > 0 ? seconds / IO_TIMER_STEPS : 0, step, ref);
  };
  let stop: () => void;
  step();
  return () => stop();
}

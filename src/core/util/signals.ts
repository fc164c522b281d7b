import { setMaxListeners } from 'node:events';

/**
 * Each signal gets a single listener from us. `addEventListener` searches all of a signal's listeners, which takes
 * quadratic time when thousands of queued calls share one signal.
 */
const listening = new WeakMap<AbortSignal, Set<() => void>>();

function dispatch(this: AbortSignal): void {
  for (const listener of listening.get(this) ?? []) listener();
  listening.delete(this);
}

const ONCE = { once: true };
const LISTENERS_OF_SHARED_SIGNAL = 5;
const NO_OP = () => {};

/** Calls `listener` when the signal aborts, or at once if it already has. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return NO_OP;
  if (signal.aborted) {
    listener();
    return NO_OP;
  }
  const listeners = listening.get(signal) ?? new Set();
  if (listeners.size === 0) {
    listening.set(signal, listeners);
    signal.addEventListener('abort', dispatch, ONCE);
  }
  // A wrapper, so that the same function can be registered twice.
  const entry = () => listener();
  listeners.add(entry);
  // Several calls share this signal. Their handlers add listeners too, and above ten Node would warn of a leak.
  if (listeners.size === LISTENERS_OF_SHARED_SIGNAL && signal instanceof EventTarget) setMaxListeners(0, signal);
  return () => {
    if (listeners.delete(entry) && listeners.size === 0) signal.removeEventListener('abort', dispatch);
  };
}

/** Rejects when the signal aborts, even if the work ignores the signal. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(signal.reason));
    work.then(stopListening, stopListening);
    work.then(resolve, reject);
  });
}

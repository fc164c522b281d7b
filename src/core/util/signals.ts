import { setMaxListeners } from 'node:events';

/** A signal gets one listener from us, since `addEventListener` is slow. */
const listening = new WeakMap<AbortSignal, Set<() => void>>();

function dispatch(this: AbortSignal): void {
  for (const listener of listening.get(this) ?? []) listener();
  listening.delete(this);
}

const ONCE = { once: true };
const MORE_THAN_ONE_CALL = 5;
const NOTHING_TO_STOP = () => {};

/** Calls `listener` at the abort, or now if that is past. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return NOTHING_TO_STOP;
  if (signal.aborted) {
    listener();
    return NOTHING_TO_STOP;
  }
  const listeners = listening.get(signal) ?? new Set();
  if (listeners.size === 0) {
    listening.set(signal, listeners);
    signal.addEventListener('abort', dispatch, ONCE);
  }
  // Each registration counts, also of the same function.
  const entry = () => listener();
  listeners.add(entry);
  // Calls share this signal, and past ten of their handlers' listeners Node would warn of a leak.
  if (listeners.size === MORE_THAN_ONE_CALL && signal instanceof EventTarget) setMaxListeners(0, signal);
  return () => {
    if (listeners.delete(entry) && listeners.size === 0) signal.removeEventListener('abort', dispatch);
  };
}

/** Stops waiting at the abort, even for work that takes no notice of it. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(signal.reason));
    work.then(stopListening, stopListening);
    work.then(resolve, reject);
  });
}

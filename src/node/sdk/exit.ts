import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread } from 'node:worker_threads';
import { guard } from '../../core/diagnostics.js';
import { ENDING_SIGNALS, IS_NODE } from '../signals.js';
import { TSX_SIGNAL_DELAY_MILLISECONDS } from '../tsx-internals/signal-relay.js';

type ProcessEnding = { signal: NodeJS.Signals } | { exitCode: number; uncaught: boolean };

export interface LastSteps {
  /** Ends whatever is still open. Runs before the other steps, once the app will do no more work. */
  close(ending: ProcessEnding): void;
  /** Runs at every exit that Node reports, including `process.exit` and uncaught errors. It must be synchronous. */
  now(): void;
  /** Also runs if there is time: at a natural exit and at a signal. It must be quick. */
  soon(): Promise<void>;
}

/**
 * Runs the steps when the process ends, without changing how it ends. It adds no `uncaughtException` listener: Node
 * emits `exit` after an uncaught error, and then reports the error as usual. Returns an undo function.
 */
export function atExit(steps: LastSteps): () => void {
  let stoppedBy: NodeJS.Signals | undefined;
  let uncaught = false;
  const close = (code = 0) => {
    // An earlier `exit` listener may have changed the code.
    const ending = stoppedBy ? { signal: stoppedBy } : { exitCode: Number(process.exitCode ?? code), uncaught };
    guard('ending open spans at exit', () => steps.close(ending));
  };
  const now = (code?: number) => {
    close(code);
    guard('delivering telemetry at exit', () => steps.now());
  };
  const soon = () => guard('flushing telemetry at exit', () => steps.soon());
  const beforeExit = () => {
    // Last in line, so that what the app's own listeners record is sent too.
    process.off('exit', now).on('exit', now);
    soon();
  };
  process.on('exit', now).once('beforeExit', beforeExit);
  // Deno emits no `exit` after an uncaught error. An `error` listener may still recover, so nothing is closed.
  const onUncaught = () => {
    if (process.listenerCount('uncaughtException') > 0 || (IS_NODE && process.hasUncaughtExceptionCaptureCallback()))
      return;
    if ('Deno' in globalThis) guard('delivering telemetry at exit', () => steps.now());
    else uncaught = true;
  };
  process.on('uncaughtExceptionMonitor', onUncaught);

  const stopListening = beforeDefaultAction(isMainThread ? ENDING_SIGNALS : [], (signal) => {
    stoppedBy ??= signal;
    // One Ctrl-C often arrives twice: from the terminal, and from a parent such as npm that forwards it.
    const ignore = () => {};
    process.on(signal, ignore);
    const die = () => {
      process.off('exit', die);
      now();
      process.off(signal, ignore);
      process.kill(process.pid, signal);
      waitForPendingSignal();
    };
    // The app keeps running while we flush. If it exits by itself meanwhile, the signal still decides how it ends.
    process.prependListener('exit', die);
    close();
    Promise.allSettled([soon(), TSX_SIGNAL_DELAY_MILLISECONDS > 0 && sleep(TSX_SIGNAL_DELAY_MILLISECONDS)]).then(die);
  });
  return () => {
    process.off('exit', now).off('beforeExit', beforeExit).off('uncaughtExceptionMonitor', onUncaught);
    stopListening();
  };
}

/**
 * Runs `last`, once per signal, instead of the signal's default action. We listen only while nobody else does, because
 * an app with a handler decides for itself, and libraries count the listeners to decide whether to exit.
 */
function beforeDefaultAction(signals: readonly NodeJS.Signals[], last: (signal: NodeJS.Signals) => void): () => void {
  const watched = new Set<unknown>(signals);
  const isWatched = (event: unknown): event is NodeJS.Signals => watched.has(event);
  // An app can call `process.emit('SIGTERM')` with no argument, so each listener knows its own signal.
  const listeners = new Map(
    signals.map((signal) => [
      signal,
      () => {
        // In this order, because a signal with no listener kills the process immediately.
        last(signal);
        stopWatching(signal);
      },
    ]),
  );

  const update = (signal: NodeJS.Signals) => {
    const ours = listeners.get(signal) as () => void;
    const present = process.listeners(signal);
    const listening = present.includes(ours);
    const wanted = watched.has(signal) && present.every((listener) => listener === ours);
    if (listening && !wanted) process.off(signal, ours);
    if (wanted && !listening) process.on(signal, ours);
  };

  const stopWatching = (signal: NodeJS.Signals) => {
    watched.delete(signal);
    update(signal);
  };

  // `newListener` comes before the listener is added, and Node stops watching a signal whose last listener leaves.
  const onAdded = (event: unknown) => isWatched(event) && queueMicrotask(() => update(event));
  const onRemoved = (event: unknown) => {
    if (!isWatched(event)) return;
    update(event);
    // A handler that has just removed itself is likely to raise the signal again.
    waitForPendingSignal();
  };

  signals.forEach(update);
  process.on('newListener', onAdded).on('removeListener', onRemoved);
  return () => {
    process.off('newListener', onAdded).off('removeListener', onRemoved);
    signals.forEach(stopWatching);
  };
}

/** Keeps the event loop alive briefly, because a pending signal does not. */
function waitForPendingSignal(): void {
  setImmediate(() => setImmediate(() => {}));
}

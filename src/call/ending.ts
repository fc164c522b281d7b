import type { Ending } from '../core/types.js';
import { onAbort } from '../core/util/signals.js';
import { type Abandonable, track, untrack } from './abandon.js';
import { currentScope } from './scope.js';

export const CANCELLED = { status: 'cancelled' } as const;

/** For a failure that a framework or an SDK reports only as text. `code` becomes `error.type`. */
export function failure(code: string, text: string): Ending<never> {
  return { status: 'error', error: Object.assign(new Error(text), { code }) };
}

/** An abort is a cancellation and not a failure, unless it is a timeout. */
export function endingOfError(error: unknown, signal: AbortSignal | undefined): Ending<never> {
  if (signal?.aborted)
    return signal.reason?.name === 'TimeoutError' ? { status: 'error', error: signal.reason } : CANCELLED;
  const isAbort = error instanceof Error && /^(API(User)?)?AbortError$/.test(errorName(error));
  return isAbort ? CANCELLED : { status: 'error', error };
}

function errorName(error: Error): string {
  return error.name === 'Error' ? error.constructor.name : error.name;
}

/**
 * Reports a stream's end. Its reader may finish it, fail, `break`, abort between reads, or just abandon it, and several
 * of these may happen in turn. `onEnd` is called exactly once, for the first.
 */
export class StreamEnd<Result> implements Abandonable {
  idleSweeps: number | undefined = 0;
  readonly owner = currentScope().capture;
  readonly #signal: AbortSignal | undefined;
  #onEnd: ((ending: Ending<Result>) => void) | undefined;
  readonly #stopListening: (() => void) | undefined;

  constructor(signal: AbortSignal | undefined, onEnd: (ending: Ending<Result>) => void) {
    this.#signal = signal;
    this.#onEnd = onEnd;
    if (!signal?.aborted) this.#stopListening = onAbort(signal, () => this.fail(signal?.reason));
    track(this);
  }

  /** A stream is not abandoned while its reader is waiting for it. */
  set reading(reading: boolean) {
    this.idleSweeps = reading ? undefined : 0;
  }

  get reading(): boolean {
    return this.idleSweeps === undefined;
  }

  end(ending: Ending<Result>): void {
    const onEnd = this.#onEnd;
    if (!onEnd) return;
    this.#onEnd = undefined;
    this.#stopListening?.();
    untrack(this);
    onEnd(ending);
  }

  fail(error: unknown): void {
    this.end(endingOfError(error, this.#signal));
  }

  abandon(): void {
    this.end(CANCELLED);
  }
}

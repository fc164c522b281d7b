import type { StreamEvent } from '../../core/model.js';
import type { CallContext, Ending } from '../../core/types.js';
import { onAbort } from '../../core/util/signals.js';
import { CANCELLED, endingOfError, StreamEnd } from '../ending.js';
import { callOf } from './call-of.js';

/** Runs a non-streaming call. Calls `onEnd` once, with the result, the error or the abort, whichever comes first. */
export async function watchResult<Result>(
  { signal }: CallContext,
  run: () => Promise<Result>,
  onEnd: (ending: Ending<unknown>) => void,
): Promise<Result> {
  let ended = false;
  const end = (ending: Ending<unknown>) => {
    if (ended) return;
    ended = true;
    onEnd(ending);
  };
  const stopListening = onAbort(signal, () => end(endingOfError(signal?.reason, signal)));
  try {
    signal?.throwIfAborted();
    const response = await run();
    end({ status: 'ok', response });
    return response;
  } catch (error) {
    end(endingOfError(error, signal));
    throw error;
  } finally {
    stopListening();
  }
}

export interface StreamWatcher<Event> {
  /** Starts the stream that is watched. */
  open(): AsyncIterable<Event>;
  /** Runs each read in the watcher's async context. Otherwise a generator's body would run in its reader's context. */
  enter?<T>(read: () => T): T;
  onStart?(stream: { readonly reading: boolean }): void;
  onEvent?(event: Event): void;
  /** Called exactly once. The response is from a model's `done` event, or else is the generator's return value. */
  onEnd(ending: Ending<unknown>): void;
}

const AsyncIteratorPrototype = Object.getPrototypeOf(Object.getPrototypeOf(async function* () {}.prototype));

/**
 * Passes a stream through unchanged, and tells a watcher when it ends. Like a generator, it does nothing until the
 * first read, so an unread stream has nothing to release. Unlike a generator, it also sees an abort between reads, and
 * a `return()` during a read.
 */
export function watchStream<Event>(ctx: CallContext, begin: () => StreamWatcher<Event>): AsyncGenerator<Event> {
  return new WatchedStream(ctx, begin) as unknown as AsyncGenerator<Event>;
}

type Read<Event> = Promise<IteratorResult<Event>>;

class WatchedStream<Event> {
  readonly #ctx: CallContext;
  readonly #endsWithDone: boolean;
  #begin: (() => StreamWatcher<Event>) | undefined;
  #running: { watcher: StreamWatcher<Event>; end: StreamEnd<unknown> } | undefined;
  #iterator: AsyncIterator<Event> | undefined;

  constructor(ctx: CallContext, begin: () => StreamWatcher<Event>) {
    this.#ctx = ctx;
    // Tools and agents may yield anything, even something that looks like `done`.
    this.#endsWithDone = callOf(ctx).kind === 'model';
    this.#begin = begin;
  }

  next(value?: unknown): Read<Event> {
    if (this.#begin) {
      const watcher = this.#begin();
      this.#begin = undefined;
      this.#running = { watcher, end: new StreamEnd(this.#ctx.signal, (ending) => watcher.onEnd(ending)) };
      watcher.onStart?.(this.#running.end);
    }
    return this.#read((iterator) => iterator.next(value));
  }

  return(value?: unknown): Read<Event> {
    this.#begin = undefined;
    // While a read is pending, `return()` settles only after that read, which may be never.
    if (this.#running?.end.reading) this.#running.end.end(CANCELLED);
    return this.#read((iterator) => iterator.return?.(value) ?? Promise.resolve({ done: true, value }), CANCELLED);
  }

  throw(error: unknown): Read<Event> {
    this.#begin = undefined;
    if (!this.#running) return Promise.reject(error);
    return this.#read((iterator) => iterator.throw?.(error) ?? Promise.reject(error));
  }

  async #read(advance: (iterator: AsyncIterator<Event>) => Read<Event>, whenDone?: Ending<never>): Read<Event> {
    if (!this.#running) return { done: true, value: undefined };
    const { watcher, end } = this.#running;
    const read = () => {
      this.#iterator ??= watcher.open()[Symbol.asyncIterator]();
      return advance(this.#iterator);
    };
    end.reading = true;
    try {
      const result = await (watcher.enter ? watcher.enter(read) : read());
      if (result.done) end.end(whenDone ?? { status: 'ok', response: result.value });
      // A reader may stop at `done`, which is not a cancellation.
      else if (this.#endsWithDone && isDone(result.value)) end.end({ status: 'ok', response: result.value.response });
      else watcher.onEvent?.(result.value);
      return result;
    } catch (error) {
      if (!this.#iterator) this.#running = undefined;
      end.fail(error);
      throw error;
    } finally {
      end.reading = false;
    }
  }
}
Object.setPrototypeOf(WatchedStream.prototype, AsyncIteratorPrototype);

function isDone(event: unknown): event is Extract<StreamEvent, { type: 'done' }> {
  return (event as StreamEvent | undefined)?.type === 'done';
}

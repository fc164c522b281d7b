import type { CallContext, Clock, NextFn, StreamNextFn, Traits } from '../protocol.js';
import {
  callOf,
  check,
  copyContext,
  emit,
  ioClock,
  onAbort,
  ProviderError,
  ToolError,
  untilAborted,
  watchStream,
} from '../protocol.js';
import { PASS_THROUGH } from './common.js';
import { Timer } from './timer.js';

/** Give at least one limit. None has a default. */
export interface TimeoutOptions {
  /** The timeout for one attempt, until the end of its answer or stream. */
  attemptSeconds?: number;
  /** The timeout for a stream's first output. Default: `idleSeconds`. */
  firstChunkSeconds?: number;
  /** The timeout between a stream's outputs. Time that the reader spends on a chunk does not count. */
  idleSeconds?: number;
  clock?: Clock;
}

interface Limit {
  readonly name: 'attempt' | 'first_chunk' | 'idle';
  readonly seconds: number;
}

const OWNER = 'TimeoutMiddleware';
const DESCRIPTIONS = {
  attempt: 'did not finish within',
  first_chunk: 'gave no output within',
  idle: 'gave no further output for',
};

/**
 * Aborts an attempt that takes too long, and fails it with an error that `RetryMiddleware` retries.
 *
 * @example
 * new TimeoutMiddleware({ attemptSeconds: 120, firstChunkSeconds: 20, idleSeconds: 10 });
 */
export class TimeoutMiddleware {
  readonly name: string = 'timeout';
  readonly traits: Traits = { ...PASS_THROUGH, declaredBy: TimeoutMiddleware };
  readonly #attempt: Limit;
  readonly #firstChunk: Limit;
  readonly #idle: Limit;
  readonly #clock: Clock;

  constructor(options: TimeoutOptions = {}) {
    const limits = ['attemptSeconds', 'firstChunkSeconds', 'idleSeconds'] as const;
    check.knownOptions(OWNER, options, [...limits, 'clock']);
    const [attempt, firstChunk, idle] = limits.map((name) =>
      check.optional(check.positive, `${OWNER}: ${name}`, options[name]),
    );
    if (!(attempt || firstChunk || idle)) throw new TypeError(`${OWNER} needs at least one of ${limits.join(', ')}`);
    this.#attempt = { name: 'attempt', seconds: attempt ?? Infinity };
    this.#firstChunk = { name: 'first_chunk', seconds: firstChunk ?? idle ?? Infinity };
    this.#idle = { name: 'idle', seconds: idle ?? Infinity };
    this.#clock = check.clock(`${OWNER}: clock`, options.clock ?? ioClock);
  }

  async process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    if (this.#attempt.seconds === Infinity) return next(ctx);
    const watchdog = new Watchdog(ctx, this.#attempt, this.#clock);
    try {
      return await watchdog.wait(() => next(watchdog.ctx));
    } finally {
      watchdog.stop();
    }
  }

  stream<Context extends CallContext, Event>(ctx: Context, next: StreamNextFn<Context, Event>): AsyncIterable<Event> {
    return watchStream<Event>(ctx, () => {
      const watchdog = new Watchdog(ctx, this.#attempt, this.#clock);
      return {
        open: () => ({ [Symbol.asyncIterator]: () => this.#timed(next(watchdog.ctx), watchdog) }),
        onEnd({ status }) {
          watchdog.stop();
          if (status === 'cancelled') watchdog.abort();
        },
      };
    });
  }

  #timed<Event>(stream: AsyncIterable<Event>, watchdog: Watchdog<CallContext>): AsyncIterator<Event> {
    const iterator = stream[Symbol.asyncIterator]();
    let limit = this.#firstChunk;
    const read = async (advance: () => Promise<IteratorResult<Event>>) => {
      try {
        return await watchdog.wait(advance, limit);
      } catch (error) {
        // Not awaited, because `return()` on a hung stream hangs too.
        Promise.resolve(iterator.return?.()).catch(() => {});
        throw error;
      } finally {
        limit = this.#idle;
      }
    };
    return {
      next: (value) => read(() => iterator.next(value)),
      throw: (error) => read(() => iterator.throw?.(error) ?? Promise.reject(error)),
      return: iterator.return?.bind(iterator),
    };
  }
}

/** The timer and the signal of one attempt. */
class Watchdog<Context extends CallContext> {
  /** The context for inner middleware. Its signal aborts when the caller's does, or at the timeout. */
  readonly ctx: Context;
  readonly #controller = new AbortController();
  readonly #clock: Clock;
  readonly #timer: Timer;
  readonly #whole: { limit: Limit; dueAt: number };
  readonly #stopListening: () => void;
  #nearest: Limit;
  #stopped = false;

  constructor(ctx: Context, limit: Limit, clock: Clock) {
    this.ctx = copyContext(ctx, { signal: this.#controller.signal });
    this.#clock = clock;
    this.#timer = new Timer(clock, () => this.abort(expired(ctx, this.#nearest)));
    this.#whole = { limit, dueAt: clock.now() + limit.seconds };
    this.#nearest = limit;
    this.#stopListening = onAbort(ctx.signal, () => this.abort(ctx.signal?.reason));
  }

  /** `limit` is for this one wait. */
  async wait<T>(work: () => Promise<T>, limit?: Limit): Promise<T> {
    const { signal } = this.#controller;
    signal.throwIfAborted();
    this.#arm(limit);
    try {
      return await untilAborted(Promise.resolve(work()), signal);
    } finally {
      this.#arm();
    }
  }

  abort(reason?: unknown): void {
    this.#controller.abort(reason);
  }

  stop(): void {
    this.#stopped = true;
    this.#timer.stop();
    this.#stopListening();
  }

  #arm(limit?: Limit): void {
    if (this.#stopped || this.#controller.signal.aborted) return;
    const dueAt = limit ? this.#clock.now() + limit.seconds : Infinity;
    this.#nearest = limit && dueAt < this.#whole.dueAt ? limit : this.#whole.limit;
    this.#timer.set(Math.min(dueAt, this.#whole.dueAt));
  }
}

/** Reports the timeout and returns its error. Its name tells inner middleware that the abort is a failure. */
function expired(ctx: CallContext, { name, seconds }: Limit): Error {
  emit(ctx, 'spanchain.timeout', { 'spanchain.timeout.limit': name, 'spanchain.timeout.seconds': seconds });
  const message = `${OWNER} aborted the call: it ${DESCRIPTIONS[name]} ${seconds} s`;
  const error = callOf(ctx).kind === 'model' ? new ProviderError(message, { status: 408 }) : new ToolError(message);
  return Object.assign(error, { name: 'TimeoutError', code: 'timeout' });
}

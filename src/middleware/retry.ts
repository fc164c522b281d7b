import type { AnyContext, CallContext, Clock, NextFn, StreamNextFn, Traits } from '../protocol.js';
import {
  callOf,
  check,
  emit,
  errorType,
  isRetryable,
  MiddlewareTermination,
  ProviderError,
  watchStream,
} from '../protocol.js';

export interface RetryOptions {
  /** Attempts after the first. Default: 3. */
  maxRetries?: number;
  /** The first wait. It doubles with each retry. Default: 1. */
  backoffBaseSeconds?: number;
  /** Randomises the waits, so that callers who failed together do not retry together. Default: false. */
  jitter?: boolean;
  /** The longest wait. If the provider asks for more, the call fails at once. Default: 60. */
  maxWaitSeconds?: number;
  /** No retry starts more than this long after the first attempt started. Default: none. */
  deadlineSeconds?: number;
  /** Return true to retry. `retryable` is what the built-in rule would decide. `attempt` counts from 1. */
  shouldRetry?(
    error: unknown,
    failure: { attempt: number; retryable: boolean; ctx: AnyContext },
  ): boolean | Promise<boolean>;
  clock?: Clock;
}

const OWNER = 'RetryMiddleware';

/**
 * Tries again after a `ToolError` or a retryable `ProviderError`. A stream is retried only before its first output.
 *
 * @example
 * new RetryMiddleware({ maxRetries: 2, jitter: true, deadlineSeconds: 30 });
 */
export class RetryMiddleware {
  readonly name: string = 'retry';
  readonly traits: Traits = {
    allFormats: true,
    runsOnce: true,
    retries: true,
    readsOutput: false,
    declaredBy: RetryMiddleware,
  };
  readonly #maxRetries: number;
  readonly #backoffBaseSeconds: number;
  readonly #jitter: boolean;
  readonly #maxWaitSeconds: number;
  readonly #deadlineSeconds: number;
  readonly #shouldRetry: RetryOptions['shouldRetry'];
  readonly #clock: Clock;

  constructor(options: RetryOptions = {}) {
    check.knownOptions(OWNER, options, [
      'maxRetries',
      'backoffBaseSeconds',
      'jitter',
      'maxWaitSeconds',
      'deadlineSeconds',
      'shouldRetry',
      'clock',
    ]);
    const { maxRetries = 3, backoffBaseSeconds = 1, jitter = false, maxWaitSeconds = 60, deadlineSeconds } = options;
    this.#maxRetries = check.nonNegativeInteger(`${OWNER}: maxRetries`, maxRetries);
    this.#backoffBaseSeconds = check.nonNegative(`${OWNER}: backoffBaseSeconds`, backoffBaseSeconds);
    this.#jitter = check.flag(`${OWNER}: jitter`, jitter);
    this.#maxWaitSeconds = check.nonNegative(`${OWNER}: maxWaitSeconds`, maxWaitSeconds);
    this.#deadlineSeconds = check.optional(check.positive, `${OWNER}: deadlineSeconds`, deadlineSeconds) ?? Infinity;
    this.#shouldRetry = check.optional(check.callable, `${OWNER}: shouldRetry`, options.shouldRetry);
    this.#clock = check.clock(`${OWNER}: clock`, options.clock);
  }

  async process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    callOf(ctx).takeOverRetries();
    const startedAt = this.#clock.now();
    for (let attempt = 1; ; attempt++) {
      try {
        return await next(ctx);
      } catch (error) {
        await this.#waitOrThrow(ctx, error, attempt, startedAt);
      }
    }
  }

  async *stream<Context extends CallContext, Event>(
    ctx: Context,
    next: StreamNextFn<Context, Event>,
  ): AsyncIterable<Event> {
    callOf(ctx).takeOverRetries();
    const startedAt = this.#clock.now();
    let delivered = false;
    const attemptOnce = () =>
      watchStream<Event>(ctx, () => ({
        open: () => next(ctx),
        onEvent() {
          delivered = true;
        },
        onEnd({ status }) {
          delivered ||= status === 'ok';
        },
      }));
    for (let attempt = 1; ; attempt++) {
      try {
        return yield* attemptOnce();
      } catch (error) {
        if (delivered) throw error;
        await this.#waitOrThrow(ctx, error, attempt, startedAt);
      }
    }
  }

  async #waitOrThrow(ctx: CallContext, error: unknown, attempt: number, startedAt: number): Promise<void> {
    if (ctx.signal?.aborted || error instanceof MiddlewareTermination) throw error;
    const retryable = isRetryable(error);
    if (!((await this.#shouldRetry?.(error, { attempt, retryable, ctx: ctx as AnyContext })) ?? retryable)) throw error;

    const requestedSeconds = (error instanceof ProviderError && error.retryAfterSeconds) || 0;
    const delaySeconds = this.#delaySeconds(attempt, Math.max(0, requestedSeconds));
    const failure = { 'spanchain.retry.attempt': attempt, 'error.type': errorType(error) };
    const reason = this.#reasonToStop(attempt, delaySeconds, startedAt);
    if (reason) {
      emit(ctx, 'spanchain.retry.exhausted', { ...failure, 'spanchain.retry.reason': reason });
      throw error;
    }
    emit(ctx, 'spanchain.retry', { ...failure, 'spanchain.retry.delay_seconds': delaySeconds });
    await this.#clock.sleep(delaySeconds, ctx.signal);
  }

  /** Jitter shortens our own backoff by up to half. It only lengthens the provider's wait, which is a minimum. */
  #delaySeconds(attempt: number, requestedSeconds: number): number {
    const capped = (seconds: number) => Math.min(seconds, this.#maxWaitSeconds);
    const chance = this.#jitter ? Math.random() : 0;
    const backoffSeconds = this.#backoffBaseSeconds && capped(this.#backoffBaseSeconds * 2 ** (attempt - 1));
    return Math.max(backoffSeconds * (1 - chance / 2), requestedSeconds, capped(requestedSeconds * (1 + chance / 4)));
  }

  #reasonToStop(attempt: number, delaySeconds: number, startedAt: number): string | undefined {
    if (attempt > this.#maxRetries) return 'max_retries';
    if (delaySeconds > this.#maxWaitSeconds) return 'max_wait';
    return this.#clock.now() + delaySeconds - startedAt > this.#deadlineSeconds ? 'deadline' : undefined;
  }
}

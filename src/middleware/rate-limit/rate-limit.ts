import type { AnyContext, CallContext, Clock, NextFn, StreamNextFn, Traits } from '../../protocol.js';
import {
  type CallInfo,
  callOf,
  check,
  copyContext,
  emit,
  ProviderError,
  watchResult,
  watchStream,
} from '../../protocol.js';
import { callsOf, keyText, PASS_THROUGH, reportStoreFault } from '../common.js';
import type { RateLimitStore } from './buckets.js';
import { estimateTokens } from './estimate.js';
import type { KeyLimiterRules, Verdict } from './key-limiter.js';
import { KeyLimiter } from './key-limiter.js';
import { accountOf, Permit } from './permit.js';

export interface RateLimitOptions {
  /** Calls started per second, and the size of the first burst. `Infinity` turns this limit off. Default: 10. */
  maxPerSecond?: number;
  /** Input plus output tokens per minute. Cache reads count only if the provider counts them. Default: no limit. */
  tokensPerMinute?: number;
  /** Concurrent calls in this process. A stream counts until it ends. Default: no limit. */
  maxConcurrent?: number;
  /** Gives each key, such as a model or a tenant, its own limits. Default: one key for all calls. */
  key?(ctx: AnyContext): string | undefined;
  /** Beyond this many keys, the one that has been idle longest is forgotten. Default: 10,000. */
  maxKeys?: number;
  /** How many calls may wait per key. Further calls are refused. Default: 10,000. */
  maxQueue?: number;
  /** The tokens to reserve until the real usage is known. Default: a quarter of the characters, plus `maxTokens`. */
  estimateTokens?(ctx: AnyContext): number;
  /** The longest pause that a 429 or a rate-limit header can cause. A longer one is ignored. Default: 60. */
  maxPauseSeconds?: number;
  /** Shares `maxPerSecond`, `tokensPerMinute` and pauses with other processes. */
  store?: RateLimitStore;
  clock?: Clock;
}

const OWNER = 'RateLimitMiddleware';

/**
 * Limits requests per second, tokens per minute and concurrent calls. Waiting calls start in order of arrival.
 *
 * @example
 * new RateLimitMiddleware({ maxPerSecond: 50, tokensPerMinute: 200_000, key: (ctx) => ctx.config?.model });
 */
export class RateLimitMiddleware {
  readonly name: string = 'rate_limit';
  readonly traits: Traits = { ...PASS_THROUGH, declaredBy: RateLimitMiddleware };
  readonly #rules: KeyLimiterRules;
  readonly #key: RateLimitOptions['key'];
  readonly #estimateTokens: RateLimitOptions['estimateTokens'];
  readonly #maxKeys: number;
  readonly #maxPauseSeconds: number;
  /** The least recently used first. */
  readonly #limiters = new Map<string, KeyLimiter>();
  readonly #admitted = new WeakSet<CallInfo>();
  /** Marks a context whose call already holds a slot. */
  readonly #hasSlot = Symbol('spanchain.slot');

  constructor(options: RateLimitOptions = {}) {
    check.knownOptions(OWNER, options, [
      'maxPerSecond',
      'tokensPerMinute',
      'maxConcurrent',
      'key',
      'maxKeys',
      'maxQueue',
      'estimateTokens',
      'maxPauseSeconds',
      'store',
      'clock',
    ]);
    const { maxPerSecond = 10, maxKeys = 10_000, maxQueue = 10_000, maxPauseSeconds = 60, store } = options;
    this.#rules = {
      rates: {
        maxPerSecond: maxPerSecond === Infinity ? undefined : check.positive(`${OWNER}: maxPerSecond`, maxPerSecond),
        tokensPerMinute: check.optional(check.positive, `${OWNER}: tokensPerMinute`, options.tokensPerMinute),
      },
      maxConcurrent:
        check.optional(check.positiveInteger, `${OWNER}: maxConcurrent`, options.maxConcurrent) ?? Infinity,
      maxQueue: check.nonNegativeInteger(`${OWNER}: maxQueue`, maxQueue),
      store: store === undefined ? undefined : check.withMethods(`${OWNER}: store`, store, ['take', 'adjust']),
      clock: check.clock(`${OWNER}: clock`, options.clock),
    };
    this.#key = check.optional(check.callable, `${OWNER}: key`, options.key);
    this.#estimateTokens = check.optional(check.callable, `${OWNER}: estimateTokens`, options.estimateTokens);
    this.#maxKeys = check.positiveInteger(`${OWNER}: maxKeys`, maxKeys);
    this.#maxPauseSeconds = check.nonNegative(`${OWNER}: maxPauseSeconds`, maxPauseSeconds);
  }

  async process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    const permit = await this.#admit(ctx);
    return watchResult(
      ctx,
      () => next(this.#marked(ctx)),
      (ending) => permit?.release(ending),
    );
  }

  async *stream<Context extends CallContext, Event>(
    ctx: Context,
    next: StreamNextFn<Context, Event>,
  ): AsyncIterable<Event> {
    const permit = await this.#admit(ctx);
    const marked = this.#marked(ctx);
    return yield* watchStream<Event>(ctx, () => ({
      open() {
        ctx.signal?.throwIfAborted();
        return next(marked);
      },
      enter(read) {
        permit?.onRead();
        return read();
      },
      onEvent: () => permit?.onOutput(),
      onEnd: (ending) => permit?.release(ending),
    }));
  }

  /**
   * Two middleware may delegate to one limiter. Without this mark, the inner one would wait for the outer one's slot.
   */
  #marked<Context extends CallContext>(ctx: Context): Context {
    return this.#rules.maxConcurrent === Infinity ? ctx : copyContext(ctx, { [this.#hasSlot]: callOf(ctx) });
  }

  /** Returns undefined if an outer layer already has a permit for this call. */
  async #admit(ctx: CallContext): Promise<Permit | undefined> {
    const [call, ...outer] = callsOf(ctx);
    if (Reflect.get(ctx, this.#hasSlot) === call || outer.some((each) => this.#admitted.has(each))) return undefined;

    const { clock, maxQueue } = this.#rules;
    const tokens = this.#reservation(ctx);
    const limiter = this.#limiterOf(keyText(OWNER, this.#key?.(ctx as AnyContext)));
    ctx.signal?.throwIfAborted();
    const endWait = timeWait(ctx, limiter, clock);
    let verdict: Verdict | undefined;
    try {
      verdict = await limiter.enter(tokens ?? 0, accountOf(ctx), ctx.signal);
    } finally {
      endWait(verdict);
    }
    const { admitted, limit, storeFault } = verdict;
    if (storeFault) reportStoreFault(ctx, this.name, storeFault.cause);
    if (!admitted) {
      emit(ctx, 'spanchain.rate_limit.rejected', { 'spanchain.rate_limit.limit': limit });
      const message = `${OWNER} refused the call: it would have to wait, and the queue is full (maxQueue is ${maxQueue})`;
      throw new ProviderError(message, { status: 429, code: 'rate_limit_queue_full', retryable: false });
    }
    if (call) this.#admitted.add(call);
    return new Permit(ctx, limiter, tokens, this.#maxPauseSeconds);
  }

  /** A request larger than the whole limit waits for a full bucket. Any excess is charged afterwards. */
  #reservation(ctx: CallContext): number | undefined {
    const { tokensPerMinute } = this.#rules.rates;
    if (tokensPerMinute === undefined || callOf(ctx).kind !== 'model') return undefined;
    const estimate = this.#estimateTokens
      ? check.nonNegative(`${OWNER}: the result of estimateTokens`, this.#estimateTokens(ctx as AnyContext))
      : estimateTokens(ctx);
    return Math.min(estimate, tokensPerMinute);
  }

  #limiterOf(key: string): KeyLimiter {
    const limiter = this.#limiters.get(key) ?? new KeyLimiter(key, this.#rules);
    this.#limiters.delete(key);
    for (const [oldKey, old] of this.#limiters) {
      if (this.#limiters.size < this.#maxKeys) break;
      if (old.idle) this.#limiters.delete(oldKey);
    }
    this.#limiters.set(key, limiter);
    return limiter;
  }
}

/** Reports the wait however it ends: when the call is admitted, or without a verdict, as after a timeout. */
function timeWait(ctx: CallContext, limiter: KeyLimiter, clock: Clock): (verdict?: Verdict) => void {
  let enteredAt: number | undefined = clock.now();
  const end = (verdict?: Verdict) => {
    const limit = verdict ? verdict.admitted && verdict.limit : limiter.lastLimit;
    stopListening();
    if (!limit || enteredAt === undefined) return;
    emit(ctx, 'spanchain.rate_limit.wait', {
      'spanchain.rate_limit.wait_seconds': clock.now() - enteredAt,
      'spanchain.rate_limit.limit': limit,
    });
    enteredAt = undefined;
  };
  const stopListening = callOf(ctx).beforeEnd(end);
  return end;
}

import type { AttemptInfo, CallContext, Ending, LLMResponse, Quota, Usage } from '../../protocol.js';
import { callOf, emit, ProviderError, reportFault } from '../../protocol.js';
import { reportStoreFault } from '../common.js';
import { credentialIdOf } from '../credential.js';
import { reachedProvider } from '../reached-provider.js';
import type { Adjustment } from './buckets.js';
import { countedTokens, countsCacheReads } from './counted-tokens.js';
import type { KeyLimiter } from './key-limiter.js';

/** Used after a 429 that does not say how long to wait. */
const DEFAULT_PAUSE_SECONDS = 1;

/**
 * One call's slot and reserved tokens. It returns them, and passes the provider's rate-limit signals to the limiter.
 */
export class Permit {
  readonly #ctx: CallContext;
  /** There are no attempts if an inner cache answered. */
  readonly #attempts: () => readonly AttemptInfo[] | undefined;
  readonly #limiter: KeyLimiter;
  readonly #reservedTokens: number | undefined;
  readonly #maxPauseSeconds: number;
  readonly #hadFallenBack: boolean;
  /** The part of the reservation that was refunded before the call ended. */
  #refundedTokens = 0;
  #headersRead = false;
  #released = false;
  #reading = false;

  /** `reservedTokens` is undefined if there is no token limit. */
  constructor(ctx: CallContext, limiter: KeyLimiter, reservedTokens: number | undefined, maxPauseSeconds: number) {
    this.#ctx = ctx;
    this.#attempts = callOf(ctx).trackAttempts();
    this.#limiter = limiter;
    this.#reservedTokens = reservedTokens;
    this.#maxPauseSeconds = maxPauseSeconds;
    this.#hadFallenBack = callOf(ctx).hasFallenBack;
  }

  onRead(): void {
    this.#reading = true;
  }

  /** A stream's headers, and Anthropic's count of cache reads, arrive long before its end. */
  onOutput(): void {
    this.#reading = false;
    if (this.#headersRead) return;
    this.#refundedTokens = Math.min(this.#reservedTokens ?? 0, this.#freeCacheReads());
    this.#adjust({ refundTokens: this.#refundedTokens, pauseSeconds: this.#pauseForQuotas() });
    this.#releaseAtTimeout();
  }

  release(ending: Ending<unknown>): void {
    if (this.#released) return;
    this.#released = true;
    try {
      const pauseSeconds = this.#pauseForError(ending) ?? (this.#headersRead ? 0 : this.#pauseForQuotas());
      const reserved = this.#reservedTokens;
      const refundTokens =
        reserved === undefined ? 0 : reserved - this.#refundedTokens - this.#spentTokens(ending, reserved);
      this.#adjust({ refundTokens, pauseSeconds });
    } catch (fault) {
      reportFault('settling a rate limit', fault);
    }
    this.#limiter.release();
  }

  /** An inner timeout's error arrives only with the next read, so a stuck reader would hold the slot forever. */
  #releaseAtTimeout(): void {
    const request = this.#attempts()?.at(-1);
    request?.onEnd(() => {
      if (request.errorType === 'timeout' && !this.#reading) this.release({ status: 'cancelled' });
    });
  }

  #adjust(adjustment: Adjustment): void {
    if (adjustment.pauseSeconds > 0) {
      emit(this.#ctx, 'spanchain.rate_limit.slowed', { 'spanchain.rate_limit.wait_seconds': adjustment.pauseSeconds });
    }
    this.#limiter
      .adjust(adjustment.pauseSeconds > 0 ? { ...adjustment, host: accountOf(this.#ctx) } : adjustment)
      .catch((fault) => reportStoreFault(this.#ctx, 'rate_limit', fault));
  }

  /** A request that reports no usage is charged its estimate, because providers count failed requests too. */
  #spentTokens(ending: Ending<unknown>, estimate: number): number {
    const answered = ending.status === 'ok' ? (ending.response as LLMResponse | undefined)?.usage : undefined;
    const usages = this.#attempts()?.map(({ usage }) => usage) ?? [answered];
    return usages.reduce<number>((sum, usage) => sum + (this.#counted(usage, 'tokens') ?? estimate), 0);
  }

  #counted(usage: Usage | undefined, limit: Quota['limit']): number | undefined {
    return limit === 'requests' ? 1 : countedTokens(usage, limit, this.#countsCacheReads());
  }

  #freeCacheReads(): number {
    const tokens = this.#attempts()?.at(-1)?.usage?.cacheReadTokens ?? 0;
    return tokens > 0 && !this.#countsCacheReads() ? tokens : 0;
  }

  #countsCacheReads(): boolean {
    return this.#fellBackFurtherIn() || countsCacheReads(callOf(this.#ctx).config(this.#ctx));
  }

  /** If so, the response is from a different model, whose limits this permit does not track. */
  #fellBackFurtherIn(): boolean {
    return !this.#hadFallenBack && callOf(this.#ctx).hasFallenBack;
  }

  /** Don't pause for a non-retryable 429, or one that asks for more than the maximum pause. Failing fast is better. */
  #pauseForError(ending: Ending<unknown>): number | undefined {
    const error = ending.status === 'error' ? ending.error : undefined;
    if (!(error instanceof ProviderError) || error.status !== 429 || !reachedProvider(this.#ctx)) return undefined;
    const { retryable, retryAfterSeconds = -1 } = error;
    return retryable ? this.#allowedPause(retryAfterSeconds >= 0 ? retryAfterSeconds : DEFAULT_PAUSE_SECONDS) : 0;
  }

  /** Pauses until a quota resets if it has no room for another call of this size. */
  #pauseForQuotas(): number {
    this.#headersRead = true;
    if (this.#fellBackFurtherIn()) return 0;
    const request = this.#attempts()?.at(-1);
    const pauses = (request?.quotas?.() ?? []).map(({ limit, remaining, resetSeconds }) => {
      const needed = (this.#counted(request?.usage, limit) ?? (limit === 'tokens' && this.#reservedTokens)) || 1;
      return remaining >= 0 && remaining < needed ? this.#allowedPause(resetSeconds) : 0;
    });
    return Math.max(0, ...pauses);
  }

  #allowedPause(seconds: number): number {
    return seconds > 0 && seconds <= this.#maxPauseSeconds ? seconds : 0;
  }
}

/** Identifies the calls that a pause holds back: same host and credential, or same provider for non-HTTP calls. */
export function accountOf(ctx: CallContext): string {
  const call = callOf(ctx);
  const { http } = call;
  return http ? `${http.url.split('/', 3)[2]} ${credentialIdOf(ctx)}` : (call.config(ctx)?.provider ?? '');
}

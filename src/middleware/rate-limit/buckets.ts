import type { Clock } from '../../protocol.js';
import { ROUNDING } from '../timer.js';

/** A rate that is absent has no limit. */
export interface Rates {
  readonly maxPerSecond?: number;
  readonly tokensPerMinute?: number;
}

export interface Grant {
  /** How many of the calls may start, counted from the first. They have been charged. */
  admitted: number;
  /** What holds the next call back, if there is one. `provider` is a pause that the provider asked for. */
  blocked?: { limit: 'requests' | 'tokens' | 'provider'; waitSeconds: number };
  /** How many processes have used these buckets recently. If the store fails, each takes an equal share. Default: 1. */
  processes?: number;
}

export interface Adjustment {
  /** Tokens reserved but not used. Negative if the call used more than it reserved. */
  refundTokens: number;
  /** No call to `host` may start for this long. */
  pauseSeconds: number;
  /** A host and a hash of the credential that is used with it. A store only compares it with the `hosts` of `take`. */
  host?: string;
}

/** Buckets that several processes share, such as `RedisStore`'s. Each method must settle within a time limit. */
export interface RateLimitStore {
  /**
   * `tokens` lists each waiting call's reservation, in order. If a store ignores `hosts`, a pause applies to all hosts.
   */
  take(key: string, rates: Rates, tokens: readonly number[], hosts?: readonly string[]): Promise<Grant>;
  adjust(key: string, rates: Rates, adjustment: Adjustment): Promise<void>;
}

/** The request and token buckets of one key. They start full. The script in `src/node/stores/redis` follows the same rules. */
export class Buckets {
  /** How many times each call is charged: once per process that is assumed to be making similar calls. */
  weight = 1;
  readonly #rates: Rates;
  readonly #clock: Clock;
  #requests = Infinity;
  #tokens = Infinity;
  #filledAt: number;
  /** Keyed by `Adjustment.host`. */
  readonly #pausedUntil = new Map<string, number>();

  constructor(rates: Rates, clock: Clock) {
    this.#rates = rates;
    this.#clock = clock;
    this.#filledAt = clock.now();
  }

  take(reservations: readonly number[], hosts: readonly string[] = []): Grant {
    const now = this.#refill();
    let admitted = 0;
    for (const tokens of reservations) {
      const blocked = this.#obstacle(now, tokens, hosts[admitted] ?? '');
      if (blocked) return { admitted, blocked };
      this.#requests -= this.weight;
      this.#tokens -= tokens * this.weight;
      admitted++;
    }
    return { admitted };
  }

  adjust({ refundTokens, pauseSeconds, host = '' }: Adjustment): void {
    const now = this.#refill();
    this.#tokens += refundTokens * this.weight;
    if (pauseSeconds > 0) this.#pausedUntil.set(host, Math.max(this.#pausedUntil.get(host) ?? now, now + pauseSeconds));
  }

  #obstacle(now: number, tokens: number, host: string): Grant['blocked'] {
    const { maxPerSecond, tokensPerMinute } = this.#rates;
    const paused = (this.#pausedUntil.get(host) ?? now) - now;
    if (paused > ROUNDING) return { limit: 'provider', waitSeconds: paused };
    const forRequest = maxPerSecond ? (1 - this.#requests) / maxPerSecond : 0;
    const forTokens = tokensPerMinute ? ((tokens - this.#tokens) * 60) / tokensPerMinute : 0;
    const waitSeconds = Math.max(forRequest, forTokens);
    return waitSeconds > ROUNDING ? { limit: forTokens > forRequest ? 'tokens' : 'requests', waitSeconds } : undefined;
  }

  /** A pause ends with one request in the bucket, so that the calls that waited do not all go at once. */
  #refill(): number {
    const { maxPerSecond, tokensPerMinute } = this.#rates;
    const now = this.#clock.now();
    const elapsed = now - this.#filledAt;
    if (maxPerSecond) this.#requests = Math.min(this.#requests + elapsed * maxPerSecond, Math.max(1, maxPerSecond));
    for (const [host, until] of this.#pausedUntil) {
      if (until - now > ROUNDING) continue;
      if (maxPerSecond) this.#requests = Math.min(this.#requests, 1 + Math.max(0, now - until) * maxPerSecond);
      this.#pausedUntil.delete(host);
    }
    if (tokensPerMinute) this.#tokens = Math.min(this.#tokens + (elapsed * tokensPerMinute) / 60, tokensPerMinute);
    this.#filledAt = now;
    return now;
  }
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../core/clock.js';
import { flag, knownOptions, nonNegative } from '../core/util/check.js';

export interface ManualClockOptions {
  /**
   * Jumps to each wake-up automatically, so that backoff takes no time. The clock does not wait for I/O, so a timeout
   * on it fires before a server can answer. Default: false.
   */
  auto?: boolean;
}

interface Sleeper {
  readonly untilSeconds: number;
  wake(): void;
}

/** Lets `advance(0.3)` wake a sleep of 0.1 + 0.2. */
const ROUNDING_SECONDS = 1e-9;

/**
 * A clock that starts at 0 and moves only when you advance it.
 *
 * @example
 * const clock = new ManualClock();
 * const cache = new CacheMiddleware({ ttlSeconds: 60, clock });
 * await clock.advance(61);
 */
export class ManualClock implements Clock {
  /** The seconds that each `sleep` asked for, in call order. */
  readonly sleeps: number[] = [];
  readonly #auto: boolean;
  /** Earliest first. Ties are in call order. */
  readonly #sleepers: Sleeper[] = [];
  #nowSeconds = 0;
  #jumping = false;

  constructor(options: ManualClockOptions = {}) {
    const { auto = false } = knownOptions('ManualClock', options, ['auto']);
    this.#auto = flag('ManualClock: auto', auto);
  }

  /** How many sleeps have neither ended nor been aborted. */
  get pending(): number {
    return this.#sleepers.length;
  }

  now(): number {
    return this.#nowSeconds;
  }

  sleep(seconds: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.sleeps.push(seconds);
      if (seconds <= 0) return resolve();

      const abort = () => {
        this.#sleepers.splice(this.#sleepers.indexOf(sleeper), 1);
        reject(signal?.reason);
      };
      const sleeper: Sleeper = {
        untilSeconds: this.#nowSeconds + seconds,
        wake() {
          signal?.removeEventListener('abort', abort);
          resolve();
        },
      };
      signal?.addEventListener('abort', abort, { once: true });
      const before = this.#sleepers.findLastIndex((other) => other.untilSeconds <= sleeper.untilSeconds);
      this.#sleepers.splice(before + 1, 0, sleeper);
      if (this.#auto && !this.#jumping) void this.#jump();
    });
  }

  /**
   * Moves the clock forward, waking each sleeper at its own time. Sleeps that start meanwhile can also end within this
   * call.
   */
  async advance(seconds: number): Promise<void> {
    const untilSeconds = this.#nowSeconds + nonNegative('ManualClock.advance: seconds', seconds);
    do await nextTurn();
    while (this.#wakeNext(untilSeconds + ROUNDING_SECONDS));
    this.#nowSeconds = Math.max(this.#nowSeconds, untilSeconds);
  }

  async #jump(): Promise<void> {
    this.#jumping = true;
    do await nextTurn();
    while (this.#wakeNext(Number.MAX_VALUE));
    this.#jumping = false;
  }

  #wakeNext(latestSeconds: number): boolean {
    const [next] = this.#sleepers;
    if (!next || next.untilSeconds > latestSeconds) return false;
    this.#sleepers.shift();
    this.#nowSeconds = Math.max(this.#nowSeconds, next.untilSeconds);
    next.wake();
    return true;
  }
}

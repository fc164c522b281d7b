import type { Clock } from '../protocol.js';

/** A tolerance for floating-point error in sums of seconds. Without it, a wait for the remainder would never end. */
export const ROUNDING = 1e-9;

/** A timer whose deadline can move. Postponing it is cheap, so a stream can do that at every chunk. */
export class Timer {
  readonly #clock: Clock;
  readonly #fire: () => void;
  #dueAt = Number.POSITIVE_INFINITY;
  #sleep: { until: number; controller: AbortController } | undefined;

  constructor(clock: Clock, fire: () => void) {
    this.#clock = clock;
    this.#fire = fire;
  }

  /** `dueAt` is a time on the clock. Infinity means no deadline for now. */
  set(dueAt: number): void {
    this.#dueAt = dueAt;
    if (dueAt < (this.#sleep?.until ?? Number.POSITIVE_INFINITY)) this.#start(this.#clock.now());
  }

  stop(): void {
    this.#sleep?.controller.abort(null);
    this.#sleep = undefined;
  }

  #start(from: number): void {
    this.stop();
    const sleep = { until: this.#dueAt, controller: new AbortController() };
    this.#sleep = sleep;
    this.#clock.sleep(Math.max(0, sleep.until - from), sleep.controller.signal).then(
      () => this.#sleep === sleep && this.#wake(sleep.until),
      () => {},
    );
  }

  /** If the sleep ends late, the delay does not count against time that was added after the sleep began. */
  #wake(plannedAt: number): void {
    this.#sleep = undefined;
    const from = Math.min(plannedAt, this.#clock.now());
    if (this.#dueAt - from <= ROUNDING) this.#fire();
    else if (this.#dueAt < Number.POSITIVE_INFINITY) this.#start(from);
  }
}

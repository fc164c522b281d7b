import type { Clock } from '../../protocol.js';
import { onAbort } from '../../protocol.js';
import { ROUNDING, Timer } from '../timer.js';
import { type Adjustment, Buckets, type Grant, type RateLimitStore, type Rates } from './buckets.js';
import { Queue, type Queued } from './queue.js';

export interface KeyLimiterRules {
  readonly rates: Rates;
  readonly maxConcurrent: number;
  readonly maxQueue: number;
  readonly store: RateLimitStore | undefined;
  readonly clock: Clock;
}

export interface Verdict {
  /** False if the queue was full. Otherwise the call holds a slot until `release`. */
  admitted: boolean;
  /** The limit that held the call back, if one did. */
  limit: string | undefined;
  /** Set if the shared store failed, and this process decided alone. */
  storeFault?: { cause: unknown };
}

interface Waiter extends Queued<Waiter> {
  readonly serial: number;
  readonly tokens: number;
  /** A host and a credential, which a provider can pause. */
  readonly account: string;
  decide(verdict: Verdict): void;
}

/** How many calls are decided in one round trip, so that a store's latency does not limit the rate. */
const BATCH = 256;
/** The polling interval for a shared store, since this process is not notified when another one refunds tokens. */
const POLL_SECONDS = 1;

/** A FIFO queue of the calls with one key. Calls of a paused account are skipped. */
export class KeyLimiter {
  readonly #key: string;
  readonly #rules: KeyLimiterRules;
  /** With a store, these buckets mirror it, so that they can take over if it fails. */
  readonly #buckets: Buckets;
  readonly #timer: Timer;
  readonly #queue = new Queue<Waiter>();
  /** For each paused account, when to check it again. Cleared when the queue is empty. */
  readonly #paused = new Map<string, number>();
  #running = 0;
  #serial = 0;
  #asking = false;
  #blocked = false;
  /** The limit that last held the queue, and the newest call that it held. */
  #held: { limit?: string; upTo: number } = { upTo: 0 };

  constructor(key: string, rules: KeyLimiterRules) {
    this.#key = key;
    this.#rules = rules;
    this.#buckets = new Buckets(rules.rates, rules.clock);
    this.#timer = new Timer(rules.clock, () => this.#advance());
  }

  get idle(): boolean {
    return this.#running === 0 && this.#queue.length === 0;
  }

  /** The limit that last held the queue. */
  get lastLimit(): string | undefined {
    return this.#held.limit;
  }

  /** Rejects with the signal's reason if the signal aborts first. */
  enter(tokens: number, account: string, signal: AbortSignal | undefined): Promise<Verdict> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const stopListening = onAbort(signal, () => {
        const wasFirst = this.#queue.first === waiter || (this.#paused.size > 0 && !this.#isPaused(waiter));
        this.#queue.remove(waiter);
        reject(signal?.reason);
        if (wasFirst) this.#advance();
      });
      const decide = (verdict: Verdict) => {
        stopListening();
        resolve(verdict);
      };
      const waiter: Waiter = { serial: ++this.#serial, tokens, account, decide };
      this.#queue.push(waiter);
      if (this.#blocked && (this.#held.limit !== 'provider' || this.#isPaused(waiter))) this.#hold(this.#held.limit);
      else this.#advance();
    });
  }

  /** Rejects if the store fails. */
  async adjust(adjustment: Adjustment): Promise<void> {
    if (adjustment.refundTokens === 0 && adjustment.pauseSeconds === 0) return;
    this.#buckets.adjust(adjustment);
    await this.#rules.store?.adjust(this.#key, this.#rules.rates, adjustment);
  }

  release(): void {
    this.#running--;
    this.#advance();
  }

  #advance(): void {
    const { store, maxConcurrent } = this.#rules;
    if (this.#asking) return;
    this.#blocked = false;
    while (this.#queue.length > 0 && !this.#blocked && !this.#asking) {
      const room = Math.min(maxConcurrent - this.#running, BATCH);
      const batch = this.#queue.front(room, (waiter) => !this.#isPaused(waiter));
      if (room <= 0) this.#hold('concurrency');
      else if (batch.length === 0) this.#holdFor('provider', Infinity);
      else if (store) void this.#ask(store, batch);
      else this.#apply(batch, this.#take(batch));
    }
    if (this.#queue.length > 0) return;
    this.#timer.stop();
    this.#paused.clear();
  }

  #isPaused({ account }: Waiter): boolean {
    return this.#paused.size > 0 && (this.#paused.get(account) ?? -Infinity) - this.#rules.clock.now() > ROUNDING;
  }

  #take(batch: Waiter[]): Grant {
    return this.#buckets.take(reservationsOf(batch), accountsOf(batch));
  }

  async #ask(store: RateLimitStore, batch: Waiter[]): Promise<void> {
    // Nothing else starts meanwhile, so the batch's slots stay free.
    this.#asking = true;
    try {
      const grant = await (async () =>
        store.take(this.#key, this.#rules.rates, reservationsOf(batch), accountsOf(batch)))();
      if (!grant.admitted && !grant.blocked) throw new Error('The store admitted no call, and named no limit');
      this.#buckets.weight = grant.processes ?? 1;
      this.#take(batch.slice(0, grant.admitted));
      this.#apply(batch, grant);
    } catch (cause) {
      this.#apply(batch, this.#take(batch), { cause });
    }
    this.#asking = false;
    if (!this.#blocked) this.#advance();
  }

  #apply(batch: Waiter[], { admitted, blocked }: Grant, storeFault?: Verdict['storeFault']): void {
    const { clock, store } = this.#rules;
    for (const waiter of batch.slice(0, admitted)) {
      if (!this.#queue.has(waiter)) {
        // The call was aborted during the store request, so there is no call to report an error on.
        this.adjust({ refundTokens: waiter.tokens, pauseSeconds: 0 }).catch(() => {});
        continue;
      }
      this.#queue.remove(waiter);
      this.#running++;
      const wasHeld =
        waiter.serial <= this.#held.upTo && (this.#held.limit !== 'provider' || this.#paused.has(waiter.account));
      const limit = wasHeld ? this.#held.limit : undefined;
      waiter.decide({ admitted: true, limit, storeFault });
    }
    const next = batch[admitted];
    if (!blocked || !next || !this.#queue.has(next)) return;
    // A pause never gets shorter, so it is not polled. Polling many paused accounts would delay the calls behind them.
    if (blocked.limit === 'provider') this.#notePause(next.account, clock.now() + blocked.waitSeconds);
    else this.#holdFor(blocked.limit, clock.now() + Math.min(blocked.waitSeconds, store ? POLL_SECONDS : Infinity));
  }

  /** A busy queue may never be empty, so accounts with no waiting call are dropped once they are the majority. */
  #notePause(account: string, until: number): void {
    this.#paused.set(account, until);
    if (this.#paused.size <= 2 * this.#queue.length) return;
    const waiting = new Set(accountsOf(this.#queue.front(Infinity, () => true)));
    for (const known of this.#paused.keys()) if (!waiting.has(known)) this.#paused.delete(known);
  }

  /**
   * Holds the queue until `dueAt`, or until a pause ends if that is sooner. With neither, it checks again immediately.
   */
  #holdFor(limit: string, dueAt: number): void {
    const since = this.#rules.clock.now();
    const ends = [...this.#paused.values()].filter((until) => until > since);
    const wakeAt = Math.min(dueAt, ...ends);
    this.#hold(limit);
    if (this.#blocked) this.#timer.set(wakeAt === Infinity ? since : wakeAt);
  }

  #hold(limit: string | undefined): void {
    this.#held = { limit, upTo: this.#serial };
    const { maxQueue } = this.#rules;
    // Refuse the calls of paused accounts first, so that they cannot crowd out other accounts' calls.
    const paused = this.#paused.size > 0 ? this.#queue.cutTo(maxQueue, (waiter) => this.#isPaused(waiter)) : [];
    for (const waiter of paused) waiter.decide({ admitted: false, limit: 'provider' });
    for (const waiter of this.#queue.cutTo(maxQueue, () => true)) waiter.decide({ admitted: false, limit });
    this.#blocked = this.#queue.length > 0;
  }
}

function reservationsOf(batch: Waiter[]): number[] {
  return batch.map(({ tokens }) => tokens);
}

function accountsOf(batch: Waiter[]): string[] {
  return batch.map(({ account }) => account);
}

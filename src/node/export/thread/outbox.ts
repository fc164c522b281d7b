import { systemClock } from '../../../core/clock.js';
import { type Batch, decode } from '../batching/batch.js';
import type { OtlpEndpoint } from '../endpoint.js';
import { MIB } from '../limits.js';
import type { Cause, Drain, Notice } from '../messages.js';
import { type Progress, watchCollector } from './collector-watch.js';
import type { Send } from './exporter.js';

/** Metrics are sent one request at a time, because a backend rejects points that arrive out of order. */
const MAX_REQUESTS = { traces: 8, metrics: 1 };
/** More than this at once would only make each request slower on a slow link. */
const MAX_SENDING_BYTES = 2 * MIB;
const FIRST_BACKOFF_SECONDS = 0.5;
const MAX_BACKOFF_SECONDS = 5;

interface QueuedBatch {
  batch: Batch;
  expiresAt: number;
  /** The number of items that have not been delivered or dropped. */
  unsent: number;
  /** Resolves once the entry has left the queue. */
  settled: Promise<void>;
  settle(): void;
}

interface OutboxOptions {
  endpoint: OtlpEndpoint;
  send: Send;
  retrySeconds: number;
  notify(notice: Notice): void;
  /** Called once for each batch, when it has been delivered or dropped. */
  onSettled(batch: Batch): void;
}

/** The queue of one signal. A batch stays in it until the collector has responded, or it is reported as lost. */
export class Outbox {
  readonly #options: OutboxOptions;
  readonly #waiting: QueuedBatch[] = [];
  readonly #sending = new Set<QueuedBatch>();
  readonly #progress: Progress = { answers: 0, retryDueAt: 0 };
  #backoff = new AbortController();

  constructor(options: OutboxOptions) {
    this.#options = options;
  }

  add(batch: Batch): void {
    let settle = () => {};
    const settled = new Promise<void>((resolve) => {
      settle = resolve;
    });
    const expiresAt = systemClock.now() + this.#options.retrySeconds;
    this.#waiting.push({ batch, expiresAt, unsent: batch.count, settled, settle });
    this.#sendNext();
  }

  /** Waits for the batches that are queued now, for as long as the collector keeps answering. */
  async drain({ waitSeconds, final }: Drain): Promise<void> {
    const entries = [...this.#sending, ...this.#waiting];
    if (entries.length === 0) return;
    this.#backoff.abort();
    this.#backoff = new AbortController();

    const done = new AbortController();
    const problem = await Promise.race([
      Promise.all(entries.map(({ settled }) => settled)).then(() => undefined),
      watchCollector(this.#options.endpoint, this.#progress, waitSeconds, done.signal),
    ]);
    done.abort();
    if (!problem) return;
    if (final) this.#giveUp([...this.#waiting.splice(0), ...this.#sending], problem.cause, problem.reason);
    else if (problem.cause === 'unreachable') this.#fail(problem.cause, problem.reason, 0);
  }

  #sendNext(): void {
    while (this.#sending.size < MAX_REQUESTS[this.#options.endpoint.signal]) {
      const bytes = [...this.#sending].reduce((sum, { batch }) => sum + batch.data.length, 0);
      const entry = bytes < MAX_SENDING_BYTES && this.#waiting.shift();
      if (!entry) return;
      this.#sending.add(entry);
      this.#deliver(entry).then(() => {
        if (this.#sending.has(entry)) this.#remove(entry);
        this.#sendNext();
      });
    }
  }

  async #deliver(entry: QueuedBatch): Promise<void> {
    const { resource, items } = decode(entry.batch);
    const parts = [items];
    let backoffSeconds = FIRST_BACKOFF_SECONDS;

    for (let part = parts.shift(); part && this.#sending.has(entry); part = parts.shift()) {
      const result = await this.#options.send({ resource, items: part }, (seconds) => this.#onRetry(seconds));
      // A final drain has counted it as lost meanwhile.
      if (!this.#sending.has(entry)) return;

      if (result.status === 'unreachable') {
        if (this.#expire(entry, result.reason)) return;
        parts.unshift(part);
        await this.#pause(backoffSeconds, result.retryAfterSeconds);
        backoffSeconds = Math.min(backoffSeconds * 2, MAX_BACKOFF_SECONDS);
        continue;
      }
      this.#onAnswer();
      if (result.status === 'too-large' && part.length > 1) {
        const half = Math.ceil(part.length / 2);
        parts.unshift(part.slice(0, half), part.slice(half));
        continue;
      }
      entry.unsent -= part.length;
      if (result.status === 'accepted') continue;
      this.#fail(result.status, result.reason, result.status === 'rejected' ? result.count : part.length);
    }
  }

  /** A drain cuts our own backoff short, but not a pause that the collector asked for. */
  async #pause(backoffSeconds: number, retryAfterSeconds = 0): Promise<void> {
    const backoff = systemClock.sleep(backoffSeconds * (1 + Math.random() / 5), this.#backoff.signal).catch(() => {});
    const asked = Math.min(retryAfterSeconds, this.#options.retrySeconds);
    await Promise.all([backoff, systemClock.sleep(asked)]);
  }

  /** After a failed try, drops the batches that are too old. Returns true if `failed` is one of them. */
  #expire(failed: QueuedBatch, reason: string): boolean {
    const now = systemClock.now();
    const firstFresh = this.#waiting.findIndex(({ expiresAt }) => expiresAt > now);
    const expired = this.#waiting.splice(0, firstFresh < 0 ? this.#waiting.length : firstFresh);
    if (failed.expiresAt <= now) expired.push(failed);
    this.#giveUp(expired, 'unreachable', reason);
    return failed.expiresAt <= now;
  }

  #onRetry(seconds: number): void {
    this.#progress.retryDueAt = Math.max(this.#progress.retryDueAt, systemClock.now() + seconds);
  }

  #onAnswer(): void {
    if (this.#progress.failure) this.#options.notify({ type: 'recovered', signal: this.#options.endpoint.signal });
    this.#progress.failure = undefined;
    this.#progress.answers++;
  }

  #giveUp(entries: QueuedBatch[], cause: Cause, reason: string): void {
    const lost = entries.reduce((sum, { unsent }) => sum + unsent, 0);
    this.#fail(cause, reason, lost);
    for (const entry of entries) this.#remove(entry);
  }

  #remove(entry: QueuedBatch): void {
    this.#sending.delete(entry);
    this.#options.onSettled(entry.batch);
    entry.settle();
  }

  #fail(cause: Cause, reason: string, lost: number): void {
    if (cause === 'unreachable') this.#progress.failure = reason;
    this.#options.notify({ type: 'failed', signal: this.#options.endpoint.signal, cause, reason, lost });
  }
}

import type { MeterProvider } from '@opentelemetry/api';
import type { MetricReader } from '@opentelemetry/sdk-metrics';
import type { SpanProcessor } from '@opentelemetry/sdk-trace';
import { systemClock } from '../../core/clock.js';
import { guard } from '../../core/diagnostics.js';
import { type MetricReading, MetricSource } from '../export/batching/metric-source.js';
import type { Destination } from '../export/export-queue.js';
import { sharedCounter } from '../export/messages.js';
import type { Pipeline } from '../export/otlp-pipeline.js';
import { onMeasurement } from '../otel-internals/on-measurement.js';
import { asProcessor } from '../otel-internals/sdk-internals.js';
import { ticks } from '../ticks.js';
import { MAX_UNREAD_BYTES, type MainThreadLink } from './main-thread-link.js';
import { FLUSH } from './messages.js';

const POINT_BYTES = 500;
/** Reading the metrics after each measurement may use this share of the thread's time, after an initial allowance. */
const READING_SHARE = 0.05;
const ALLOWANCE_SECONDS = 0.25;
const POSTPONE_MILLISECONDS = 100;
/** Longer than the main thread waits for a collector. It matters only if that thread blocks in the middle of a flush. */
const LONGEST_FLUSH_SECONDS = 35;

/** The pipeline of a worker thread whose telemetry the main thread exports. */
export class WorkerPipeline implements Pipeline {
  readonly spanProcessor?: SpanProcessor;
  readonly metricReader?: MetricReader;
  readonly #metrics?: MetricSource;
  readonly #link: MainThreadLink;
  readonly #waitSeconds: number;
  #isReadingPlanned = false;
  /** When the time spent on readings so far will be back within that share. */
  #paidOffAt = 0;

  constructor(link: MainThreadLink, destination: Destination, expectsCollector: boolean) {
    const { endpoints, limits } = destination;
    this.#link = link;
    this.#waitSeconds = limits.waitSeconds;
    link.introduction.destination = { ...destination, expectsCollector };
    for (const { signal } of endpoints) {
      if (signal === 'traces') this.spanProcessor = asProcessor(link.spanPoster('export'));
      else this.#metrics = new MetricSource((reading) => this.#post(reading, true), limits);
    }
    this.metricReader = this.#metrics?.reader;
  }

  /** Posts the metrics after each measurement, before the code that awaits the measured call can report it as done. */
  followMetrics(provider: MeterProvider): void {
    if (!this.#metrics) return;
    onMeasurement(provider, () => {
      if (this.#isReadingPlanned) return;
      this.#isReadingPlanned = true;
      Atomics.store(this.#link.introduction.hasUnsentMetrics, 0, 1);
      this.#link.open();
      Promise.resolve().then(() => this.#readIfAffordable());
    });
  }

  /** If the main thread is blocked, perhaps on this one, the wait ends and the telemetry stays in the channel. */
  async drain(): Promise<void> {
    if (this.#link.closed || !(this.spanProcessor || this.#metrics)) return;
    const state = sharedCounter();
    this.#link.post({ type: 'flush', state });
    for await (const seconds of ticks(new AbortController().signal)) {
      const now = Atomics.load(state, 0);
      const limitSeconds = this.#waitSeconds + (now === FLUSH.started ? LONGEST_FLUSH_SECONDS : 0);
      if (now === FLUSH.done || seconds >= limitSeconds) return;
    }
  }

  deliverNow(): void {
    guard('sending the last metrics', () => this.#metrics?.flush());
    Atomics.store(this.#link.introduction.hasUnsentMetrics, 0, 0);
  }

  #readIfAffordable(): void {
    const startedAt = systemClock.now();
    const isOverBudget = this.#paidOffAt - startedAt > ALLOWANCE_SECONDS / READING_SHARE;
    // Most of the channel is reserved for spans. A later reading replaces a skipped one, but nothing replaces a span.
    if (isOverBudget || this.#link.unreadBytes > MAX_UNREAD_BYTES / 4) {
      setTimeout(() => this.#readIfAffordable(), POSTPONE_MILLISECONDS).unref();
      return;
    }
    this.#isReadingPlanned = false;
    guard('passing metrics to the main thread', () => {
      if (this.#metrics) this.#post(this.#metrics.read(), false);
      Atomics.store(this.#link.introduction.hasUnsentMetrics, 0, 0);
    });
    this.#paidOffAt = Math.max(this.#paidOffAt, startedAt) + (systemClock.now() - startedAt) / READING_SHARE;
  }

  #post(reading: MetricReading, due: boolean): void {
    this.#link.post({ type: 'metrics', reading, due }, 1 + reading.points.length * POINT_BYTES);
  }
}

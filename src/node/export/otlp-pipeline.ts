import type { MetricReader } from '@opentelemetry/sdk-metrics';
import type { SpanProcessor } from '@opentelemetry/sdk-trace';
import { guard } from '../../core/diagnostics.js';
import { SpanBatcher } from './batching/batcher.js';
import { MetricSource } from './batching/metric-source.js';
import type { ExportQueue } from './export-queue.js';

/** The path from this thread's SDK to the collector. */
export interface Pipeline {
  readonly spanProcessor?: SpanProcessor;
  readonly metricReader?: MetricReader;
  /** Resolves when everything queued has been delivered, or the collector has stopped responding. */
  drain(options: { final: boolean }): Promise<void>;
  /** Sends everything recorded without using the event loop, because this thread is about to end. */
  deliverNow(): void;
}

/** Batches spans and metrics for an export thread that this thread owns. */
export class OtlpPipeline implements Pipeline {
  readonly spanProcessor?: SpanBatcher;
  readonly metricReader?: MetricReader;
  readonly #metrics?: MetricSource;
  readonly #queue: ExportQueue;

  constructor(queue: ExportQueue) {
    this.#queue = queue;
    const { endpoints, limits } = queue.destination;
    for (const { signal } of endpoints) {
      if (signal === 'traces') this.spanProcessor = new SpanBatcher(queue, limits);
      else this.#metrics = new MetricSource((reading) => queue.addMetrics(reading), limits);
    }
    this.metricReader = this.#metrics?.reader;
  }

  drain(options: { final: boolean }): Promise<void> {
    return this.#queue.drain(options);
  }

  deliverNow(): void {
    this.spanProcessor?.flush();
    guard('sending the last metrics', () => this.#metrics?.flush());
    this.#queue.drainNow();
  }
}

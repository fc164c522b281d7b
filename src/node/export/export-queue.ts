import { errorMessage } from '../../core/errors.js';
import type { Signal } from '../settings/settings.js';
import { encode, type Payload, wireBytes } from './batching/batch.js';
import { Batcher } from './batching/batcher.js';
import type { MetricReading } from './batching/metric-source.js';
import type { OtlpEndpoint } from './endpoint.js';
import { ExportThread } from './export-thread.js';
import { type Limits, MIB, QUEUE_BYTES } from './limits.js';
import type { LossReport } from './loss-report.js';
import type { Cause } from './messages.js';

/** Where and how one thread's telemetry is sent. It is plain data, so a worker thread can pass it to the main one. */
export interface Destination {
  endpoints: OtlpEndpoint[];
  limits: Limits;
  /** The environment as it was when the endpoints were read. The exporters take their headers and the like from it. */
  env: NodeJS.ProcessEnv;
}

/** The entrance to the export thread. It queues each batch that fits, and reports the rest as lost. */
export class ExportQueue {
  readonly destination: Destination;
  readonly report: LossReport;
  readonly #thread: ExportThread;

  constructor(destination: Destination, report: LossReport) {
    const { endpoints, limits, env } = destination;
    this.destination = destination;
    this.report = report;
    this.#thread = new ExportThread(endpoints, limits.retrySeconds, (notice) => report.add(notice), env);
  }

  /** Call this at the first span, so that the thread starts while a call waits for its provider, and not at exit. */
  start(): void {
    this.#thread.start();
  }

  addSpans(payload: Payload): void {
    this.#enqueue('traces', payload);
  }

  addMetrics({ resource, points }: MetricReading): void {
    const batcher = new Batcher((payload) => this.#enqueue('metrics', payload));
    for (const each of points) batcher.add(resource, each, wireBytes(each.point));
    batcher.flush();
    // The SDK merges the series that are past its limit into these.
    const overflow = points.filter(({ point }) => point.attributes['otel.metric.overflow']);
    if (overflow.length > 0) this.report.overflowed(overflow);
  }

  /** Resolves when everything queued has been delivered, or the collector has stopped responding. */
  drain({ final }: { final: boolean }): Promise<void> {
    return this.#thread.drain({ waitSeconds: this.destination.limits.waitSeconds, final });
  }

  /** The same as a final drain, but it blocks. */
  drainNow(): void {
    this.#thread.drainNow({ waitSeconds: this.destination.limits.waitSeconds, final: true });
  }

  /** Telemetry must never block the app, so anything that does not fit is dropped. */
  #enqueue(signal: Signal, { resource, items }: Payload): void {
    const lose = (cause: Cause, reason: string, lost: number) =>
      this.report.add({ type: 'failed', signal, cause, reason, lost });
    const queued = this.#thread.queued(signal);

    const { queueSpans } = this.destination.limits;
    const excess = signal === 'traces' ? items.splice(queueSpans - queued.items).length : 0;
    if (excess > 0) lose('queue-full', `the queue was full at OTEL_BSP_MAX_QUEUE_SIZE=${queueSpans}`, excess);
    if (items.length === 0) return;

    try {
      const batch = encode(signal, { resource, items });
      if (queued.bytes + batch.data.length <= QUEUE_BYTES[signal]) this.#thread.send(batch);
      else lose('queue-full', `the queue was full at ${QUEUE_BYTES[signal] / MIB} MiB`, batch.count);
    } catch (error) {
      lose('thread', errorMessage(error), items.length);
    }
  }
}

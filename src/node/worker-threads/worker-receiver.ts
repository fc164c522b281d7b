import { ROOT_CONTEXT } from '@opentelemetry/api';
import { AggregationTemporality } from '@opentelemetry/sdk-metrics';
import { warnOnce } from '../../core/diagnostics.js';
import { counted } from '../export/advice.js';
import { SpanBatcher } from '../export/batching/batcher.js';
import type { MetricReading } from '../export/batching/metric-source.js';
import type { ExportQueue } from '../export/export-queue.js';
import type { Printer } from '../output/printer.js';
import type { SpanSaver } from '../output/save/span-saver.js';
import type { Introduction, SpanMessage } from './messages.js';
import { ReceivedSpans } from './received-spans.js';

/** Past this many, the increments that are held for a backend with delta temporality are sent before they are due. */
const MAX_HELD_INCREMENTS = 2000;

export interface Outputs {
  printer: Printer | undefined;
  saver: SpanSaver | undefined;
}

/** Exports, prints and saves the telemetry of one worker thread, on the main thread. */
export class WorkerReceiver {
  readonly #worker: Introduction;
  readonly #queue: ExportQueue | undefined;
  readonly #batcher: SpanBatcher | undefined;
  readonly #printer: Printer | undefined;
  readonly #saver: SpanSaver | undefined;
  readonly #spans = { export: new ReceivedSpans(), output: new ReceivedSpans() };
  #heldMetrics: MetricReading | undefined;

  constructor(worker: Introduction, queue: ExportQueue | undefined, { printer, saver }: Outputs) {
    this.#worker = worker;
    this.#queue = queue;
    this.#batcher = queue && new SpanBatcher(queue, queue.destination.limits);
    this.#printer = worker.draw ? printer : undefined;
    this.#saver = worker.save ? saver : undefined;
  }

  addSpan(message: SpanMessage): void {
    const span = this.#spans[message.purpose].receive(message);
    const target = message.purpose === 'export' ? this.#batcher : this.#printer;
    if (message.ended) target?.onEnd(span);
    else target?.onStart(span, ROOT_CONTEXT);
  }

  /** A reading replaces the previous reading's running totals, and adds to its increments. */
  addMetrics({ resource, points }: MetricReading, due: boolean): void {
    const increments = (this.#heldMetrics?.points ?? []).filter(
      ({ metric }) => metric.aggregationTemporality === AggregationTemporality.DELTA,
    );
    this.#heldMetrics = { resource, points: increments.concat(points) };
    if (due || increments.length > MAX_HELD_INCREMENTS) this.#queueMetrics();
  }

  /** Queues all that has been received. */
  flush(): void {
    this.#batcher?.flush();
    this.#queueMetrics();
    const lost = Atomics.exchange(this.#worker.dropped.export, 0, 0);
    const reason = "the main thread was too busy to take a worker thread's spans";
    if (lost > 0)
      this.#queue?.report.add({ type: 'failed', signal: 'traces', cause: 'main-thread-busy', reason, lost });
  }

  /** Resolves when the collector has all that has been received, or has stopped answering. */
  async deliver(): Promise<void> {
    this.flush();
    await this.#queue?.drain({ final: false });
    this.#queue?.report.say();
  }

  /** The worker has ended, or the process is about to. */
  finish(): void {
    for (const span of this.#spans.export.cancelOpen()) this.#batcher?.onEnd(span);
    for (const span of this.#spans.output.cancelOpen()) {
      this.#printer?.onEnd(span);
      this.#saver?.onEnd(span);
    }
    this.flush();

    if (Atomics.load(this.#worker.hasUnsentMetrics, 0) === 1) {
      const reason = 'a busy worker thread was stopped before it had passed on its last measurements';
      this.#queue?.report.add({ type: 'failed', signal: 'metrics', cause: 'worker-stopped', reason, lost: 0 });
    }
    const undrawn = Atomics.load(this.#worker.dropped.output, 0);
    if (undrawn === 0) return;
    warnOnce(
      this,
      `the printed traces and their summary lack ${counted(undrawn, 'span')} of a worker thread: the main thread was too busy.`,
    );
  }

  #queueMetrics(): void {
    if (this.#heldMetrics) this.#queue?.addMetrics(this.#heldMetrics);
    this.#heldMetrics = undefined;
  }
}

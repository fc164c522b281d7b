import { TraceFlags } from '@opentelemetry/api';
import type { ReadableSpan, SpanProcessor } from '@opentelemetry/sdk-trace';
import { guard } from '../../../core/diagnostics.js';
import { type Limits, REQUEST_BYTES } from '../limits.js';
import { type Payload, wireBytes } from './batch.js';
import { type Item, type PlainResource, packSpan } from './items.js';

/** Groups items into payloads that each fit in one request. A larger item is sent alone. */
export class Batcher {
  readonly #send: (payload: Payload) => void;
  readonly #maxItems: number;
  #open: (Payload & { bytes: number }) | undefined;

  constructor(send: (payload: Payload) => void, maxItems = Number.POSITIVE_INFINITY) {
    this.#send = send;
    this.#maxItems = maxItems;
  }

  add(resource: PlainResource, item: Item, bytes: number): void {
    if (this.#open && this.#open.bytes + bytes > REQUEST_BYTES) this.flush();
    this.#open ??= { resource, items: [], bytes: wireBytes(resource.attributes) };
    this.#open.bytes += bytes;
    if (this.#open.items.push(item) >= this.#maxItems) this.flush();
  }

  flush(): void {
    const payload = this.#open;
    this.#open = undefined;
    if (payload) this.#send(payload);
  }
}

/** The ids, times and field names of a span in OTLP's JSON. */
const SPAN_BYTES = 350;

/** About how many bytes a span takes in a request. */
export function spanBytes(span: ReadableSpan): number {
  const links = span.links.map(({ attributes }) => attributes);
  const bytes = wireBytes([span.name, span.status.message, span.attributes, span.events, links]);
  return SPAN_BYTES * (1 + links.length) + bytes;
}

interface SpanQueue {
  start(): void;
  addSpans(payload: Payload): void;
}

/**
 * Hands over each batch as soon as it is full. The SDK's BatchSpanProcessor counts spans instead of bytes, and needs an
 * event loop turn between batches, so it drops most of a burst.
 */
export class SpanBatcher implements SpanProcessor {
  readonly onStart: () => void;
  readonly #batcher: Batcher;
  readonly #delaySeconds: number;
  #timer: NodeJS.Timeout | undefined;
  #stopped = false;

  constructor(queue: SpanQueue, limits: Limits) {
    this.onStart = () => queue.start();
    this.#batcher = new Batcher((payload) => queue.addSpans(payload), limits.batchSpans);
    this.#delaySeconds = limits.batchDelaySeconds;
  }

  onEnd(span: ReadableSpan): void {
    if (this.#stopped || !(span.spanContext().traceFlags & TraceFlags.SAMPLED)) return;
    guard('queueing a span', () => {
      this.#batcher.add(span.resource, packSpan(span), spanBytes(span));
      this.#timer ??= setTimeout(() => this.flush(), this.#delaySeconds * 1000).unref();
    });
  }

  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#batcher.flush();
  }

  async forceFlush(): Promise<void> {
    this.flush();
  }

  async shutdown(): Promise<void> {
    this.#stopped = true;
    this.flush();
  }
}

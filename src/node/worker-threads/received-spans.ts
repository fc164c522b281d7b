import { hrTimeDuration, hrTimeToMilliseconds, millisToHrTime } from '@opentelemetry/core';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { INSTRUMENTATION_SCOPE } from '../../core/otel.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { type PlainResource, unpackSpan } from '../export/batching/items.js';
import { setEventRange } from '../output/event-order.js';
import type { SpanMessage } from './messages.js';

const MAX_OPEN_SPANS = 10_000;

/** Rebuilds one worker thread's spans from its messages. A span is the same object from its start to its end. */
export class ReceivedSpans {
  readonly #open = new Map<string, ReadableSpan>();
  #resource: PlainResource = { attributes: {} };

  receive({ span: packed, ended, resource = this.#resource, eventRange }: SpanMessage): ReadableSpan {
    this.#resource = resource;
    const received = { ...unpackSpan(resource, packed), ended };
    const { traceId, spanId } = received.spanContext();
    const key = traceId + spanId;
    const span = Object.assign(this.#open.get(key) ?? {}, received);
    if (eventRange) setEventRange(span, eventRange);
    if (ended) this.#open.delete(key);
    else if (this.#open.size < MAX_OPEN_SPANS) this.#open.set(key, span);
    return span;
  }

  /** Ends spanchain's own open spans as cancelled, children first. They have the attributes that they started with. */
  cancelOpen(): ReadableSpan[] {
    const ours = [...this.#open.values()].filter((span) => span.instrumentationScope.name === INSTRUMENTATION_SCOPE);
    this.#open.clear();
    const now = Date.now();
    return ours.reverse().map((span) => {
      const endTime = hrTimeToMilliseconds(span.startTime) < now ? millisToHrTime(now) : span.startTime;
      const attributes = { ...span.attributes, [ATTRIBUTE.outcome]: 'cancelled' };
      return Object.assign(span, {
        ended: true,
        endTime,
        duration: hrTimeDuration(span.startTime, endTime),
        attributes,
      });
    });
  }
}

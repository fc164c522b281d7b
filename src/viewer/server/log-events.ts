/* Some instrumentations, such as Python's for OpenAI, send a call's messages as log records that name its span. */
import { LRUCache } from 'lru-cache';
import { charactersIn, type Span, type SpanEvent } from '../../runs/model/span.js';
import { numberOf, objectOf, objectsIn, textOf } from '../../runs/read/fields.js';
import { plainValue, valuesOf } from '../../runs/read/otlp.js';
import { isContentEvent } from '../../runs/transcript/attribute-content.js';

const MAX_WAITING_CHARACTERS = 5e7;

/** Holds those records until their span arrives, and then adds them to it as events. */
export class LogEvents {
  readonly #waiting = new LRUCache<string, { events: SpanEvent[]; characters: number }>({
    maxSize: MAX_WAITING_CHARACTERS,
    sizeCalculation: ({ characters }) => characters,
  });

  /** Returns the spans that the export request has messages for. */
  read(request: unknown): Pick<Span, 'traceId' | 'spanId'>[] {
    const records = objectsIn(objectOf(request).resourceLogs)
      .flatMap(({ scopeLogs }) => objectsIn(scopeLogs))
      .flatMap(({ logRecords }) => objectsIn(logRecords));
    return records.flatMap((record) => {
      const [traceId, spanId] = [record.traceId, record.spanId].map((id) => textOf(id)?.toLowerCase());
      const attributes = valuesOf(record.attributes);
      const body = plainValue(record.body);
      if (body !== undefined) attributes['gen_ai.event.content'] = body;
      const name = textOf(record.eventName) ?? textOf(attributes['event.name']) ?? '';
      const time = (numberOf(record.timeUnixNano) || numberOf(record.observedTimeUnixNano) || 0) / 1e9;
      const event = { name, time, attributes };
      if (!traceId || !spanId || !isContentEvent(event)) return [];

      const { events, characters } = this.#waiting.get(traceId + spanId) ?? { events: [], characters: 0 };
      events.push(event);
      this.#waiting.set(traceId + spanId, { events, characters: characters + 500 + charactersIn(attributes) });
      return { traceId, spanId };
    });
  }

  /** The span with the events that are waiting for it. */
  addTo(span: Span): Span {
    const waiting = this.#waiting.get(span.traceId + span.spanId);
    this.#waiting.delete(span.traceId + span.spanId);
    return waiting ? { ...span, events: [...span.events, ...waiting.events] } : span;
  }
}

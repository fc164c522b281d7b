import { type Context, trace } from '@opentelemetry/api';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { type EventRange, isChainSpan } from '../../runs/model/span.js';

/**
 * A span's position among the events of its nearest ancestor that is not a chain span, which is where `emit` puts them.
 */
interface EventPosition {
  holder: ReadableSpan;
  /** How many events there had been when the span started, and when it ended. */
  from: number;
  to: number;
}

// We count events instead of comparing times, because the SDK rounds a span's start down to the millisecond.
const places = new WeakMap<ReadableSpan, EventPosition>();

/** The ranges of spans from a worker thread, which did the counting itself. */
const givenRanges = new WeakMap<ReadableSpan, EventRange>();

const eventsSoFar = (span: ReadableSpan) => span.droppedEventsCount + span.events.length;

export function noteStart(span: ReadableSpan, parentContext: Context): void {
  const found = trace.getSpan(parentContext);
  if (!found || !('events' in found)) return;
  const parent = found as unknown as ReadableSpan;
  const holder = (isChainSpan(parent) && places.get(parent)?.holder) || parent;
  places.set(span, { holder, from: eventsSoFar(holder), to: Number.POSITIVE_INFINITY });
}

export function noteEnd(span: ReadableSpan): void {
  const place = places.get(span);
  if (place) place.to = eventsSoFar(place.holder);
}

export function setEventRange(span: ReadableSpan, range: EventRange): void {
  givenRanges.set(span, range);
}

/** The range within the events that the holder still has, since the SDK drops the oldest. */
export function eventRangeOf(span: ReadableSpan): EventRange {
  const place = places.get(span);
  if (!place) return givenRanges.get(span) ?? { from: 0, to: 0 };
  const dropped = place.holder.droppedEventsCount;
  return { from: place.from - dropped, to: place.to - dropped };
}

import { MIDDLEWARE_SPAN } from '../../telemetry/names.js';
import { type EventRange, isChainSpan, type Span, type SpanEvent } from '../model/span.js';
import type { SpanNode } from '../model/span-tree.js';

/**
 * The SDK rounds a span's start down to the millisecond, so the order of times that are closer than this is unknown.
 */
export const CLOCK_ERROR_SECONDS = 0.002;
const LONGEST_CHAIN = 50;

/**
 * A span's position among the events of its call. A live span records it. For a saved span it is derived from the
 * times.
 */
export function eventRangeOf(node: SpanNode<Span>, events: readonly SpanEvent[]): EventRange {
  const { eventRange, start, end } = node.span;
  if (eventRange) return eventRange;
  const range = { from: 0, to: 0 };
  for (const event of events) {
    const slack = emits(node, event, LONGEST_CHAIN) ? CLOCK_ERROR_SECONDS : -CLOCK_ERROR_SECONDS;
    if (event.time >= start - slack && event.time <= end + slack) range.to++;
    else if (event.time <= (start + end) / 2) {
      range.from++;
      range.to++;
    }
  }
  return range;
}

/** Whether the event comes from a middleware at or below this span, as `spanchain.cache.hit` comes from the cache. */
function emits({ span, children }: SpanNode<Span>, event: SpanEvent, depth: number): boolean {
  if (!isChainSpan(span) || depth === 0) return false;
  const own = span.name.startsWith(`${MIDDLEWARE_SPAN} ${event.name.split('.')[1]}`);
  return own || children.some((child) => emits(child, event, depth - 1));
}

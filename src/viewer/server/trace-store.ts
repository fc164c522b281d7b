import { LRUCache } from 'lru-cache';
import { charactersIn, type Span } from '../../runs/model/span.js';
import { type Trace, traceOf } from '../../runs/model/trace.js';

export const MAX_SPANS = 100_000;
export const MAX_CHARACTERS = 3e8;
/** What a span takes besides its attributes, and what a list of content takes for each item. */
const SPAN_OVERHEAD = 500;
const ITEM_OVERHEAD = 8;

interface StoredTrace {
  spans: Map<string, { span: Span; characters: number }>;
  /** The content that its spans refer to. */
  items: Set<string>;
  /** Undefined while it has changed since it was last read. */
  built: Trace | undefined;
}

/** Holds traces within the limits. Above a limit, the least recently updated trace is dropped. */
export class TraceStore {
  /** In the order of their last changes. */
  readonly #traces = new Map<string, StoredTrace>();
  /** How many traces refer to each item of content. */
  readonly #items = new Map<string, number>();
  /** Late spans of dropped traces are ignored, because a partial trace would look complete. */
  readonly #droppedIds = new LRUCache<string, true>({ max: MAX_SPANS });
  #spanCount = 0;
  #characters = 0;
  #droppedCount = 0;

  get droppedCount(): number {
    return this.#droppedCount;
  }

  get isEmpty(): boolean {
    return this.#traces.size + this.#droppedCount === 0;
  }

  find(traceId: string, spanId: string): Span | undefined {
    return this.#traces.get(traceId)?.spans.get(spanId)?.span;
  }

  /** The last time at which the trace is known to have been running. */
  lastSeen(traceId: string): number {
    return [...(this.#traces.get(traceId)?.spans.values() ?? [])].reduce(
      (last, { span }) => Math.max(last, span.end),
      0,
    );
  }

  /** Adds a span, or replaces the one with its id. */
  put(span: Span): void {
    const { traceId, spanId } = span;
    if (this.#droppedIds.has(traceId)) return;
    const trace: StoredTrace = this.#traces.get(traceId) ?? { spans: new Map(), items: new Set(), built: undefined };
    this.#traces.delete(traceId);
    this.#traces.set(traceId, trace);

    const items = Object.values(span.content ?? {}).flat();
    const characters = sizeOf(span) + ITEM_OVERHEAD * items.length;
    const replaced = trace.spans.get(spanId);
    trace.spans.set(spanId, { span, characters });
    trace.built = undefined;
    this.#spanCount += replaced ? 0 : 1;
    this.#characters += characters - (replaced?.characters ?? 0);
    for (const item of items) {
      if (item === undefined || trace.items.has(item)) continue;
      trace.items.add(item);
      this.#countItem(item, 1);
    }

    if (this.#hasRoom) return;
    for (const [id, oldest] of this.#traces) {
      this.#drop(id, oldest);
      if (this.#hasRoom) return;
    }
  }

  /** A trace that has not changed is the same object as at the last call. */
  traces(): Trace[] {
    return Array.from(this.#traces.values(), (trace) => {
      trace.built ??= traceOf(Array.from(trace.spans.values(), ({ span }) => span));
      return trace.built;
    });
  }

  get #hasRoom(): boolean {
    return this.#spanCount <= MAX_SPANS && this.#characters <= MAX_CHARACTERS;
  }

  #drop(traceId: string, { spans, items }: StoredTrace): void {
    this.#traces.delete(traceId);
    this.#droppedIds.set(traceId, true);
    this.#droppedCount++;
    this.#spanCount -= spans.size;
    for (const { characters } of spans.values()) this.#characters -= characters;
    for (const item of items) this.#countItem(item, -1);
  }

  #countItem(item: string, change: 1 | -1): void {
    const before = this.#items.get(item) ?? 0;
    if (before + change > 0) this.#items.set(item, before + change);
    else this.#items.delete(item);
    if (before === 0 || before + change === 0) this.#characters += change * item.length;
  }
}

function sizeOf({ name, statusMessage = '', attributes, events }: Span): number {
  const own = SPAN_OVERHEAD + name.length + statusMessage.length + charactersIn(attributes);
  return events.reduce((sum, event) => sum + SPAN_OVERHEAD + event.name.length + charactersIn(event.attributes), own);
}

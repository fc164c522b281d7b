import { repeatsIn } from './calls.js';
import type { Span } from './span.js';
import { Summary } from './summary.js';
import { traceOf } from './trace.js';
import { isUnread } from './unread.js';
import { usedAttributes } from './used-attributes.js';

/** A span is counted after this many later spans have arrived. By then, any duplicate of it has arrived too. */
const WAITING_SPANS = 1000;

/** Totals a run while it is in progress, by the same rules as a saved run, and in bounded memory. */
export class LiveSummary {
  readonly #summary = new Summary();
  readonly #waiting: Span[] = [];
  readonly #repeats = new WeakSet<Span>();

  /** Takes a span that has ended. */
  add(span: Span): void {
    const attributes = isUnread(span) ? span.attributes : usedAttributes(span.attributes);
    const events = span.events.filter(({ name }) => name.startsWith('spanchain.'));
    if (this.#waiting.push({ ...span, attributes, events }) >= 2 * WAITING_SPANS) this.#count(WAITING_SPANS);
  }

  finish(): Summary {
    this.#count(this.#waiting.length);
    return this.#summary;
  }

  #count(oldest: number): void {
    const traces = new Map<string, Span[]>();
    for (const span of this.#waiting) if (!traces.get(span.traceId)?.push(span)) traces.set(span.traceId, [span]);
    const calls = [...traces.values()].flatMap((spans) => traceOf(spans).calls);
    for (const repeat of repeatsIn(calls).keys()) this.#repeats.add(repeat);
    for (const span of this.#waiting.splice(0, oldest)) this.#summary.add(span, !this.#repeats.has(span));
  }
}

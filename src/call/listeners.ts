import type { Attributes } from '@opentelemetry/api';
import { guard } from '../core/diagnostics.js';
import type { EventMetric } from '../core/metric.js';
import type { CallContext } from '../core/types.js';

/** What a middleware has reported with `emit`. */
export interface CallEvent {
  readonly ctx: CallContext;
  readonly name: string;
  readonly attributes: Attributes;
  readonly metric: EventMetric | undefined;
}

export type CallEventListener = (event: CallEvent) => void;

/** The listeners of one call. A destination is the tracer or one recorder, and each has at most one listener. */
export class CallListeners {
  /** A destination's key stays after it stops listening, because it has still counted the call. */
  #destinations: Map<object, CallEventListener | undefined> | undefined;
  #beforeEnd: (() => void)[] = [];

  /** Returns false if the destination has a listener already. */
  add(destination: object, listener: CallEventListener): boolean {
    this.#destinations ??= new Map();
    if (this.#destinations.get(destination)) return false;
    this.#destinations.set(destination, listener);
    return true;
  }

  remove(destination: object): void {
    this.#destinations?.set(destination, undefined);
  }

  /** Whether the call is or was reported to the destination. */
  reportsTo(destination: object): boolean {
    return this.#destinations?.has(destination) ?? false;
  }

  /** Passes the event to each destination that is not in `notified`, and adds it there. */
  notify(event: CallEvent, notified: Set<object>): void {
    for (const [destination, listener] of this.#destinations ?? []) {
      if (!listener || notified.has(destination)) continue;
      notified.add(destination);
      listener(event);
    }
  }

  /** Calls `listener` once, at `announceEnd`. Returns a function that removes it. */
  beforeEnd(listener: () => void): () => void {
    const entry = () => listener();
    this.#beforeEnd.push(entry);
    return () => {
      this.#beforeEnd = this.#beforeEnd.filter((each) => each !== entry);
    };
  }

  /** Called just before the span or the metrics end, which is the last chance to emit an event. */
  announceEnd(): void {
    while (this.#beforeEnd.length > 0) guard('ending a call', this.#beforeEnd.shift() as () => void);
  }
}

import type { HrTime } from '@opentelemetry/api';
import { addHrTimes, hrTimeDuration, millisToHrTime } from '@opentelemetry/core';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { clockOffsetOf } from '../otel-internals/sdk-internals.js';

/** A larger drift means that the system clock was changed or the machine slept, so we adopt the new offset. */
const MAX_DRIFT_MILLISECONDS = 100;

/**
 * Puts all spans on one clock. The SDK rounds each span's start down to the millisecond, which would make fast
 * sequential tools, such as replayed ones, look concurrent.
 */
export class ExactTimes {
  readonly #errors = new WeakMap<ReadableSpan, number>();
  #offset = 0;

  onStart(span: ReadableSpan): void {
    const offset = clockOffsetOf(span);
    if (offset === undefined) return;
    if (Math.abs(offset - this.#offset) > MAX_DRIFT_MILLISECONDS) this.#offset = offset;
    this.#errors.set(span, offset - this.#offset);
  }

  /** `span` may be a view of `original`, which is the span that `onStart` was given. */
  correct(original: ReadableSpan, span: ReadableSpan): ReadableSpan {
    const error = this.#errors.get(original);
    if (!error) return span;
    const size = millisToHrTime(Math.abs(error));
    const exact = (time: HrTime) => (error > 0 ? hrTimeDuration(size, time) : addHrTimes(time, size));
    return Object.create(span, {
      startTime: { value: exact(span.startTime) },
      endTime: { value: exact(span.endTime) },
      events: { value: span.events.map((event) => ({ ...event, time: exact(event.time) })) },
    });
  }
}

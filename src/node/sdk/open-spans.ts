import type { ReadableSpan, Span } from '@opentelemetry/sdk-trace';
import { INSTRUMENTATION_SCOPE } from '../../core/otel.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { totalsSoFar } from '../../telemetry/spans/agent-totals.js';
import type { SpanWatcher } from '../otel-internals/sdk-internals.js';

const MAX_OPEN_SPANS = 10_000;

/** Ends our spans that are still open at exit. Otherwise an interrupted run would leave a trace with no root. */
export class OpenSpans implements SpanWatcher {
  readonly #open = new Set<Span>();
  /** The open spans that there was no room to keep. */
  #untracked = 0;

  onStart(span: Span): void {
    if (span.instrumentationScope.name !== INSTRUMENTATION_SCOPE) return;
    if (this.#open.size < MAX_OPEN_SPANS) this.#open.add(span);
    else this.#untracked++;
  }

  onEnd(span: ReadableSpan): void {
    if (span.instrumentationScope.name === INSTRUMENTATION_SCOPE && !this.#open.delete(span as Span)) this.#untracked--;
  }

  cancelAll(): void {
    for (const span of [...this.#open].reverse()) {
      span.setAttributes({ ...totalsSoFar(span), [ATTRIBUTE.outcome]: 'cancelled' }).end();
    }
  }

  /** How many open spans `cancelAll` cannot reach. Each is counted once. */
  takeUntracked(): number {
    const count = this.#untracked;
    this.#untracked = 0;
    return count;
  }
}

import { type Span as ApiSpan, type Attributes, SpanKind, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import { AlwaysOnSampler, type Span, TracerProvider } from '@opentelemetry/sdk-trace';
import { currentScope } from '../../call/scope.js';
import { INSTRUMENTATION_SCOPE } from '../../core/otel.js';
import { ATTRIBUTE } from '../../telemetry/names.js';

export interface CapturedSpan {
  readonly name: string;
  readonly kind: 'internal' | 'client' | 'server' | 'producer' | 'consumer';
  readonly status: 'unset' | 'ok' | 'error';
  /** An error message counts as content, so this is set only with `captureContent`. */
  readonly statusMessage: string | undefined;
  readonly attributes: Attributes;
  readonly events: readonly CapturedEvent[];
  /** True if the function returned without awaiting this call. The span is then captured as cancelled. */
  readonly stillRunning: boolean;
  /** Since the epoch. */
  readonly startSeconds: number;
  readonly durationSeconds: number;
  readonly traceId: string;
  readonly spanId: string;
  /** The nearest ancestor that was captured. */
  readonly parentSpanId: string | undefined;
}

export interface CapturedEvent {
  readonly name: string;
  readonly attributes: Attributes;
  /** The name of the span that has the event. */
  readonly span: string;
}

const UNLIMITED = Number.POSITIVE_INFINITY;

/** One capture's private tracer. It samples everything and has no exporter. */
export class SpanCollector {
  readonly tracer: Tracer;
  /** Keyed by id, in starting order. */
  readonly #started = new Map<string | undefined, { span: Span; parentSpanId: string | undefined }>();

  constructor() {
    const idle = async () => {};
    this.tracer = new TracerProvider({
      sampler: new AlwaysOnSampler(),
      spanLimits: { attributeCountLimit: UNLIMITED, eventCountLimit: UNLIMITED, attributeValueLengthLimit: UNLIMITED },
      spanProcessors: [{ onStart: (span) => this.#add(span), onEnd() {}, forceFlush: idle, shutdown: idle }],
    }).getTracer(INSTRUMENTATION_SCOPE);
  }

  /** A span that is still open belongs to a call that the test did not wait for, and ends as cancelled. */
  finish(): CapturedSpan[] {
    return [...this.#started.values()].map(({ span, parentSpanId }) => {
      const stillRunning = !span.ended;
      if (stillRunning) span.setAttribute(ATTRIBUTE.outcome, 'cancelled').end();
      return describe(span, parentSpanId, stillRunning);
    });
  }

  /** The app's own spans go to the app's tracer, so skip over any between two of ours to keep our tree connected. */
  #add(span: Span): void {
    const candidates = [span.parentSpanContext?.spanId, idOf(currentScope().span)];
    this.#started.set(idOf(span), { span, parentSpanId: candidates.find((id) => this.#started.has(id)) });
  }
}

function idOf(span: ApiSpan | undefined): string | undefined {
  return span?.spanContext().spanId;
}

function describe(span: Span, parentSpanId: string | undefined, stillRunning: boolean): CapturedSpan {
  const { traceId, spanId } = span.spanContext();
  const [seconds, nanoseconds] = span.duration;
  return {
    name: span.name,
    kind: SpanKind[span.kind].toLowerCase() as CapturedSpan['kind'],
    status: SpanStatusCode[span.status.code].toLowerCase() as CapturedSpan['status'],
    statusMessage: span.status.message,
    attributes: { ...span.attributes },
    events: span.events.map(({ name, attributes }) => ({ name, attributes: { ...attributes }, span: span.name })),
    stillRunning,
    startSeconds: span.startTime[0] + span.startTime[1] / 1e9,
    durationSeconds: seconds + nanoseconds / 1e9,
    traceId,
    spanId,
    parentSpanId,
  };
}

import { Console } from 'node:console';
import type { Context } from '@opentelemetry/api';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { guard } from '../../core/diagnostics.js';
import { ignoringWriteErrors } from '../../core/own-output.js';
import { type Call, repeatsIn } from '../../runs/model/calls.js';
import { LiveSummary } from '../../runs/model/live-summary.js';
import { isOurs, roleOf, type Span } from '../../runs/model/span.js';
import { traceOf, withoutRepeats } from '../../runs/model/trace.js';
import { usedAttributes } from '../../runs/model/used-attributes.js';
import { translate } from '../../runs/read/conventions.js';
import { summaryLines } from '../../runs/terminal/summary.js';
import { waterfall } from '../../runs/terminal/waterfall.js';
import { makeWritesBlocking } from '../node-internals/blocking-writes.js';
import type { SpanWatcher } from '../otel-internals/sdk-internals.js';
import { noteEnd, noteStart } from './event-order.js';
import { listPrice } from './list-price.js';
import { plainSpan } from './plain-span.js';
import { currentScreen } from './screen.js';

/** A trace is printed in parts once this many of its spans have ended. This also limits the open spans shown. */
const MAX_SPANS = 500;
/** Beyond this many unfinished traces, the oldest is printed as it stands. */
const MAX_TRACES = 200;
const MAX_RECENT_CALLS = 50;

interface Trace {
  /** In the order they started. */
  spans: Set<ReadableSpan>;
  ended: number;
}

/** Prints each trace on stderr when its last span ends. */
export class Printer implements SpanWatcher {
  readonly #traces = new Map<string, Trace>();
  // Not the global console, which the app may have replaced.
  readonly #console = new Console(process.stderr);
  #summary = new LiveSummary();
  /** A client's own span for one of these calls may be a separate trace, which is then not printed. */
  readonly #recentCalls: Call[] = [];

  onStart(span: ReadableSpan, parentContext: Context): void {
    guard('printing a trace', () => {
      noteStart(span, parentContext);
      const { spans, ended } = this.#traceOf(span);
      if (spans.size - ended < MAX_SPANS) spans.add(span);
    });
  }

  onEnd(span: ReadableSpan): void {
    guard('printing a trace', () => {
      noteEnd(span);
      if (isOurs(span) && roleOf(span) === 'model') this.#remember(plainSpan(span));
      const trace = this.#traceOf(span);
      trace.spans.add(span);
      trace.ended++;
      const { traceId } = span.spanContext();
      if (trace.ended === trace.spans.size) this.#close(traceId, trace);
      else if (trace.ended >= MAX_SPANS) this.#printPart(traceId, trace);
    });
  }

  /** Prints the unfinished traces, then the summary. */
  finish(): void {
    guard('printing the summary', () => {
      for (const [traceId, trace] of this.#traces) this.#close(traceId, trace);
      this.#write(summaryLines(this.#summary.finish(), currentScreen()));
      this.#summary = new LiveSummary();
    });
  }

  #remember(call: Span): void {
    const span = { ...call, attributes: usedAttributes(call.attributes), events: [] };
    if (this.#recentCalls.push({ span, around: undefined, agentRun: undefined }) > MAX_RECENT_CALLS)
      this.#recentCalls.shift();
  }

  #traceOf(span: ReadableSpan): Trace {
    const { traceId } = span.spanContext();
    const trace = this.#traces.get(traceId) ?? { spans: new Set(), ended: 0 };
    this.#traces.set(traceId, trace);
    const [oldest] = this.#traces;
    if (oldest && this.#traces.size > MAX_TRACES) {
      // If no span has ended, nothing is lost by forgetting the trace: each span is added again when it ends.
      if (oldest[1].ended > 0) this.#printPart(...oldest);
      this.#traces.delete(oldest[0]);
    }
    return trace;
  }

  #close(traceId: string, trace: Trace): void {
    this.#traces.delete(traceId);
    this.#printPart(traceId, trace);
  }

  #printPart(traceId: string, trace: Trace): void {
    const spans = [...trace.spans];
    trace.spans = new Set(spans.filter((span) => !span.ended));
    trace.ended = 0;
    const plain = spans.map(asSaved);
    const part = traceOf(plain);
    for (const span of plain) if (!span.running) this.#summary.add(span);
    const isLoneForeignCall = plain.length === 1 && part.calls.some(({ span }) => !isOurs(span));
    const shown = withoutRepeats(
      part,
      repeatsIn(isLoneForeignCall ? [...part.calls, ...this.#recentCalls] : part.calls),
    );
    if (shown.roots.length > 0) this.#write(waterfall({ ...shown, traceId }, currentScreen()));
  }

  #write(lines: string[]): void {
    if (lines.length === 0) return;
    makeWritesBlocking(process.stderr);
    ignoringWriteErrors('stderr', () => this.#console.log('\n%s', lines.join('\n')));
  }
}

/** The span as `spanchain show` would read it. Reading adds attributes, so it gets a copy of those. */
function asSaved(live: ReadableSpan): Span {
  const span = plainSpan(live);
  span.attributes = { ...span.attributes };
  if (!isOurs(span)) translate(span, listPrice);
  return span;
}

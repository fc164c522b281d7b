/* Mastra's exporters only listen. A bridge also wraps each span's work, so it can put model calls inside the span. */
import { randomBytes } from 'node:crypto';
import { isSpanContextValid, trace } from '@opentelemetry/api';
import { parentContext, runInScope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { type Run, scopeIn } from '../bridge/run.js';
import { endingOf, openRun, type SpanEnd, type SpanStart } from './spans.js';
import { mastraSetUp } from './unattached.js';

/** What Mastra takes as an `ObservabilityBridge`. */
export interface MastraBridge {
  name: string;
  createSpan(options: object): { traceId: string; spanId: string; parentSpanId?: string } | undefined;
  executeInContext<T>(spanId: string, fn: () => Promise<T>): Promise<T>;
  executeInContextSync<T>(spanId: string, fn: () => T): T;
  exportTracingEvent(event: { type: string; exportedSpan: object }): Promise<void>;
  releaseSpan(spanId: string): void;
  flush(): Promise<void>;
  shutdown(): Promise<void>;
}

/** One of Mastra's spans. Most are internal, and get no span from us. */
interface Followed {
  /** Our innermost run: this span's own, or an enclosing one. */
  readonly run: Run;
  readonly isOwn: boolean;
}

const WHAT = 'following Mastra';
const followed = new Map<string | undefined, Followed>();
/** The Mastra span ids that map to each run. Mastra does not end all of them if the run is interrupted. */
const idsOf = new WeakMap<Run, Set<string>>();

/**
 * Creates spans for Mastra's agents, tools, workflows and steps, around the spans of the model calls.
 *
 * @example
 * new Mastra({
 *   agents,
 *   observability: new Observability({ configs: { default: { serviceName: 'app', bridge: mastraBridge() } } }),
 * });
 */
export function mastraBridge(): MastraBridge {
  mastraSetUp.hasBridge = true;
  return {
    name: 'spanchain',
    createSpan: (options) => guard(WHAT, () => begin(options as SpanStart)),
    executeInContext: runInside,
    executeInContextSync: runInside,
    async exportTracingEvent({ type, exportedSpan }) {
      if (type === 'span_ended') guard(WHAT, () => end(exportedSpan as SpanEnd));
    },
    // Mastra calls this instead of `span_ended` for a span that the app's filters drop.
    releaseSpan: (id) => guard(WHAT, () => end({ id, type: '' })),
    flush: async () => {},
    shutdown: async () => {},
  };
}

function begin(start: SpanStart) {
  if (start.isEvent) return undefined;
  const parent = runAround(start);
  const around = scopeIn(parent);
  const own = openRun(start, parent, around);
  const run = own ?? parent;
  if (!run) return undefined;

  const spanId = randomBytes(8).toString('hex');
  followed.set(spanId, { run, isOwn: own !== undefined });
  if (own) {
    const ids = new Set<string>();
    idsOf.set(own, ids);
    own.onEnd(() => {
      for (const id of ids) followed.delete(id);
    });
  }
  idsOf.get(run)?.add(spanId);

  // If both traces start here, they share an id, so that a result's `traceId` finds our trace.
  const ours = trace.getSpan(parentContext(around)) ? undefined : run.observation.scope.span?.spanContext();
  const fresh = () => (ours && isSpanContextValid(ours) ? ours.traceId : randomBytes(16).toString('hex'));
  return { spanId, traceId: start.parent?.traceId ?? start.traceId ?? fresh(), parentSpanId: start.parent?.id };
}

function runAround({ parent, parentSpanId }: SpanStart): Run | undefined {
  let link = parent;
  while (link && !followed.has(link.id)) link = link.parent;
  return followed.get(link?.id ?? parentSpanId)?.run;
}

function runInside<T>(spanId: string, fn: () => T): T {
  const run = followed.get(spanId)?.run;
  if (!run) return fn();
  const scope = scopeIn(run);
  return scope === run.observation.scope ? run.observation.enter(fn) : runInScope(scope, parentContext(scope), fn);
}

function end(span: SpanEnd): void {
  const found = followed.get(span.id);
  if (!found) return;
  followed.delete(span.id);
  idsOf.get(found.run)?.delete(span.id);
  found.run.idleSweeps = 0;
  if (found.isOwn) found.run.end(endingOf(span));
}

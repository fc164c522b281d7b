import { ATTRIBUTE } from '../../telemetry/names.js';
import type { Call, Repeats } from './calls.js';
import { endOf } from './scores.js';
import { agentOf, isInferred, isOurs, roleOf, type Span } from './span.js';
import { buildSpanTree, type SpanNode, walk } from './span-tree.js';
import { isUnread, mayBeBilled } from './unread.js';

export interface Trace {
  traceId: string;
  start: number;
  end: number;
  spanCount: number;
  roots: SpanNode<Span>[];
  calls: Call[];
}

/** Nests the spans of one trace and lists its calls, repeats included. It names the agent on those that lack one. */
export function traceOf(spans: Span[]): Trace {
  spans.sort((a, b) => a.start - b.start);
  breakCycles(spans);
  const roots = buildSpanTree(spans, (span) => span);
  const calls: Call[] = [];
  const nearest = new Map<Span | undefined, Call | undefined>();
  for (const [{ span }, parent] of walk(roots)) {
    const around = nearest.get(parent);
    const agentRun = around && (roleOf(around.span) === 'agent' ? around.span : around.agentRun);
    const call = roleOf(span) && { span, around, agentRun };
    nearest.set(span, call ?? around);
    if (isUnread(span) && mayBeBilled(span)) flagAgents(around);
    if (call) calls.push(call);
    else if (!isUnread(span)) continue;
    // An inferred agent, like an agent from another instrumentation, has its name only on its own span.
    const agent = agentRun && agentOf(agentRun);
    if (agent) span.attributes[ATTRIBUTE.agent] ??= agent;
  }
  return {
    traceId: spans[0]?.traceId ?? '',
    start: spans[0]?.start ?? 0,
    end: endOf(spans),
    spanCount: spans.length,
    roots,
    calls,
  };
}

/** An agent's own count leaves out the unread calls of other processes, and those that were open when it was stopped. */
function flagAgents(around: Call | undefined): void {
  for (let call = around; call && !call.span.hasUnreadCalls; call = call.around) call.span.hasUnreadCalls = true;
}

/** Spans in a cycle of parents would have no root, so they would not be counted. */
function breakCycles(spans: readonly Span[]): void {
  const byId = new Map<string | undefined, Span>(spans.map((span) => [span.spanId, span]));
  const reachedFrom = new Map<Span, Span>();
  for (const first of spans) {
    let span: Span | undefined = first;
    while (span && !reachedFrom.has(span)) {
      reachedFrom.set(span, first);
      span = byId.get(span.parentSpanId);
    }
    if (span && reachedFrom.get(span) === first) span.parentSpanId = undefined;
  }
}

/** Removes duplicate spans from the trace. Their children move up to the parent. The result may have no roots. */
export function withoutRepeats(trace: Trace, repeats: Repeats): Trace {
  const calls = trace.calls.filter(({ span }) => !repeats.has(span));
  if (calls.length === trace.calls.length) return trace;
  const roots: SpanNode<Span>[] = [];
  const childrenOf = new Map<Span | undefined, SpanNode<Span>[]>([[undefined, roots]]);
  for (const [{ span }, parent] of walk(trace.roots)) {
    const siblings = childrenOf.get(parent) ?? roots;
    const original = repeats.get(span);
    // A call that is reported in two traces stays in both, unless one of them would show nothing else.
    const canGo = original && (original.traceId === span.traceId || trace.spanCount === 1);
    const children = canGo && addsNothing(span, original) ? siblings : [];
    if (children !== siblings) siblings.push({ span, children });
    childrenOf.set(span, children);
  }
  for (const siblings of new Set(childrenOf.values())) siblings.sort((a, b) => a.span.start - b.span.start);
  return { ...trace, roots, calls };
}

/**
 * Both sides of an MCP call are kept, because they show where the time went. So is the only span that reports a
 * failure.
 */
function addsNothing(span: Span, original: Span): boolean {
  if (span.running || (span.failed && !original.failed)) return false;
  return isInferred(span) || (!isOurs(span) && isOurs(original) && !(ATTRIBUTE.mcpMethod in span.attributes));
}

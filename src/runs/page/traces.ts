import { ATTRIBUTE } from '../../telemetry/names.js';
import type { Call } from '../model/calls.js';
import { isFinding } from '../model/findings.js';
import {
  agentOf,
  contextOf,
  isTurn,
  modelOf,
  numberIn,
  roleOf,
  type Span,
  textIn,
  toolOf,
  usageOf,
} from '../model/span.js';
import { walk } from '../model/span-tree.js';
import type { Trace } from '../model/trace.js';
import { isUnread } from '../model/unread.js';
import { figuresWith, Spend, spendsOf } from '../spend.js';
import type { PageContext, PageSpan, PageTrace } from './data.js';
import { patchOf } from './patch.js';
import { findingKeyOf, pageSpanOf, type SpanPlacement, toMicrosecond } from './spans.js';
import type { Texts } from './texts.js';

/**
 * The spans of one trace that a page has been sent, in order. `madeFrom` holds the other inputs of each, to detect
 * changes.
 */
export type SentSpans = Map<Span, { sent: PageSpan; madeFrom: string }>;

export const pageSpansIn = (spans: SentSpans): PageSpan[] => Array.from(spans.values(), ({ sent }) => sent);

/**
 * Returns the trace as a change to `before`, and the spans that the page then has. `lacksSpans` means that the run is
 * partial.
 */
export function pageTraceOf(
  trace: Trace,
  before: SentSpans,
  lacksSpans: boolean,
  texts: Texts,
): [PageTrace, SentSpans] {
  const order = Array.from(walk(trace.roots), ([{ span }, parent]) => ({ span, parent }));
  const calls = new Map(trace.calls.map((call) => [call.span, call]));
  const spends = spendsOf(trace);
  const findings = new Set<string>();
  const spans: SentSpans = new Map();

  for (const { span, parent } of order) {
    const call = calls.get(span);
    const isChat = call !== undefined && roleOf(span) === 'model' && isTurn(span);
    const keys = span.events.filter(isFinding).map((event) => findingKeyOf(span, event));
    const place: SpanPlacement = {
      depth: parent ? (spans.get(parent)?.sent.depth ?? 0) + 1 : 0,
      ...figuresWith(span, spends.get(span)),
      isTurn: isChat || undefined,
      context: isChat ? contextIn(call, trace) : undefined,
      newFindings: keys.filter((key) => !findings.has(key) && findings.add(key)),
    };
    // A span gets its agent's name when that agent's span arrives.
    const madeFrom = [
      place.depth,
      place.tokens,
      place.cost,
      isChat,
      place.context?.chart,
      place.newFindings,
      agentOf(span),
    ].join();
    const known = before.get(span);
    const isUnchanged = known?.madeFrom === madeFrom && !known.sent.running;
    spans.set(span, isUnchanged ? known : { sent: pageSpanOf(span, place, texts), madeFrom });
  }

  const total = spends.get(undefined) ?? new Spend();
  const failedCalls = order.filter(
    ({ span }) => span.failed && (isUnread(span) || (calls.has(span) && roleOf(span) !== 'agent')),
  );
  const main = mainSpanOf(trace);
  const summary: PageTrace = {
    id: trace.traceId,
    name: main ? nameOf(main) : '',
    start: trace.start,
    seconds: toMicrosecond(trace.end - trace.start),
    usd: total.costUsd ?? 0,
    ...total.figures(lacksSpans),
    errors: failedCalls.length || Number(main?.failed || trace.roots.some(({ span }) => span.failed)),
    running: order.some(({ span }) => span.running) || undefined,
    mainSpan: Math.max(
      order.findIndex(({ span }) => span === main),
      0,
    ),
    spans: patchOf(pageSpansIn(before), pageSpansIn(spans)),
  };
  return [summary, spans];
}

/** In a server, all root spans have the same HTTP name, so an agent or a call names the trace better. */
const mainSpanOf = ({ calls, roots }: Trace): Span | undefined =>
  (calls.find(({ span }) => roleOf(span) === 'agent') ?? calls[0] ?? roots[0])?.span;

function nameOf(span: Span): string {
  const role = roleOf(span);
  return (role && agentOf(span)) ?? (role === 'tool' ? toolOf(span) : role && modelOf(span)) ?? span.name;
}

/** Calls made by a tool, and those of a nested agent, get a chart of their own. */
function contextIn({ span, around, agentRun }: Call, trace: Trace): PageContext | undefined {
  const { input } = usageOf(span);
  if (!input) return undefined;
  const tool = around && roleOf(around.span) === 'tool' ? around.span : undefined;
  const idIn = (of: Span | undefined) => of && textIn(of.attributes, ATTRIBUTE.conversationId);
  const conversation = idIn(span) ?? idIn(agentRun);
  const inner = around?.agentRun ? agentOf(span) : '';
  // In a script with no agent, each call is a separate trace. They all share one chart.
  const loose = trace.roots[0]?.span === span ? '' : trace.traceId;
  return {
    chart: tool?.spanId ?? (conversation ? `${conversation} ${inner}` : (agentRun?.spanId ?? loose)),
    label: tool ? toolOf(tool) : (agentOf(span) ?? conversation ?? ''),
    input,
    cached: numberIn(span.attributes, ATTRIBUTE.cacheReadTokens) ?? 0,
    parts: contextOf(span),
  };
}

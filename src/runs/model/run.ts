import type { Completeness } from '../ending/completeness.js';
import { warmCacheHits } from './cache-hits.js';
import { repeatsIn } from './calls.js';
import { agentOf, modelOf, roleOf, type Span } from './span.js';
import { walk } from './span-tree.js';
import { Summary } from './summary.js';
import { Totals } from './totals.js';
import { type Trace, traceOf, withoutRepeats } from './trace.js';
import { isUnread } from './unread.js';

/** The traces of one file, ordered by start time, and their totals. */
export interface RunTotals {
  traces: Trace[];
  summary: Summary;
  /** The key is undefined for calls that name no agent, or no model. */
  byAgent: Map<string | undefined, Totals>;
  byModel: Map<string | undefined, Totals>;
  completeness: Completeness;
}

export interface Run extends RunTotals {
  /** The number of model calls answered from cache entries that an earlier run stored. */
  warmCacheHits: number;
}

export const runOf = (spansByTrace: Span[][], completeness: Completeness): Run =>
  runOfTraces(spansByTrace.map(traceOf), completeness);

export function runOfTraces(given: readonly Trace[], completeness: Completeness): Run {
  const whole = given.toSorted((a, b) => a.start - b.start);
  const repeats = repeatsIn(whole.flatMap(({ calls }) => calls));
  const traces = whole.map((trace) => withoutRepeats(trace, repeats)).filter(({ roots }) => roots.length > 0);
  const models = traces.flatMap(({ calls }) => calls.flatMap(({ span }) => (roleOf(span) === 'model' ? span : [])));
  const run: Run = {
    traces,
    summary: new Summary(),
    byAgent: new Map(),
    byModel: new Map(),
    completeness,
    warmCacheHits: warmCacheHits(models).length,
  };
  for (const { roots } of whole) {
    for (const [{ span }] of walk(roots)) {
      run.summary.add(span, !repeats.has(span));
      if (isUnread(span)) totalsAt(run.byAgent, agentOf(span)).addUnreadCall(span);
      const role = !repeats.has(span) && roleOf(span);
      if (role === 'tool') totalsAt(run.byAgent, agentOf(span)).addToolCall(span);
      if (role === 'agent' && span.failed) totalsAt(run.byAgent, agentOf(span)).failedAgentRuns++;
      if (role !== 'model') continue;
      totalsAt(run.byAgent, agentOf(span)).addModelCall(span);
      totalsAt(run.byModel, modelOf(span)).addModelCall(span);
    }
  }
  markLowerBounds(run);
  return run;
}

/** Takes consecutive parts of a run. They must not overlap in time, or a call that two of them report counts twice. */
export function mergedRuns(parts: readonly RunTotals[], completeness: Completeness): RunTotals {
  const traces = parts.flatMap((part) => part.traces);
  const run: RunTotals = { traces, summary: new Summary(), byAgent: new Map(), byModel: new Map(), completeness };
  for (const { summary, byAgent, byModel } of parts) {
    run.summary.merge(summary);
    for (const [name, totals] of byAgent) totalsAt(run.byAgent, name).merge(totals);
    for (const [name, totals] of byModel) totalsAt(run.byModel, name).merge(totals);
  }
  markLowerBounds(run);
  return run;
}

function markLowerBounds({ summary, byAgent, byModel, completeness }: RunTotals): void {
  for (const totals of [summary.totals, ...byAgent.values(), ...byModel.values()]) {
    totals.lacksSpans = completeness.gaps.length > 0;
  }
}

function totalsAt(groups: Run['byAgent'], name: string | undefined): Totals {
  const totals = groups.get(name) ?? new Totals();
  groups.set(name, totals);
  return totals;
}

export const mostExpensiveFirst = (groups: Run['byAgent']): [string | undefined, Totals][] =>
  [...groups].sort(([, a], [, b]) => (b.costUsd ?? 0) - (a.costUsd ?? 0) || b.modelCalls - a.modelCalls);

/** From the first start to the last end. */
export const secondsOf = ({ traces }: RunTotals): number =>
  traces.reduce((last, { end }) => Math.max(last, end), 0) - (traces[0]?.start ?? 0);

export const spanCountOf = ({ traces }: RunTotals): number => traces.reduce((sum, { spanCount }) => sum + spanCount, 0);

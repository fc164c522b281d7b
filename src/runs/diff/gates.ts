import { markOf } from '../figures.js';
import { counted, dollars, whole } from '../format.js';
import type { Run } from '../model/run.js';
import { type Comparison, findingLabel, isSame, relativeChange, SIDES, type Side } from './comparison.js';
import {
  cachedTokensDoubt,
  costDoubt,
  cutShortDoubt,
  type Doubt,
  emptyDoubt,
  findingsDoubt,
  gapDoubt,
  noChatDoubt,
  toolsDoubt,
  unreadDoubt,
  usageDoubt,
} from './doubts.js';
import { inferenceNote } from './inferred-agents.js';
import { partLabel } from './prompts/lines.js';

export interface Verdict {
  passed: boolean;
  /** What was found, in a few words. */
  reason: string;
}

export type Gate = (comparison: Comparison) => Verdict;

const AFTER = ['after'] as const;
const BEFORE = ['before'] as const;

const atMost = (value: number, limit: number) => value < limit || isSame(value, limit);

/** A failed verdict, if any of `doubts` applies to any of `sides`. */
function unknown(runs: Comparison, sides: readonly Side[], ...doubts: Doubt[]): Verdict | undefined {
  for (const side of sides) {
    for (const doubt of doubts) {
      const reason = doubt(runs[side]);
      if (reason) return { passed: false, reason: `cannot tell, since the run ${side} ${reason}` };
    }
  }
  return undefined;
}

/** No gate passes on a file that has lost spans. */
export const verdictOf = (gate: Gate, comparison: Comparison): Verdict =>
  unknown(comparison, SIDES, gapDoubt) ?? gate(comparison);

/** An amount that gates can limit, both as it would be without a cache and as it was paid. */
interface Measure {
  withoutCache(run: Run): number;
  paid(run: Run): number;
  show(value: number): string;
}

const COST: Measure = {
  withoutCache: ({ summary }) => summary.totals.withoutCache.usd ?? 0,
  paid: ({ summary }) => summary.totals.costUsd ?? 0,
  show: dollars,
};

const TOKENS: Measure = {
  withoutCache: ({ summary: { totals } }) => (totals.withoutCache.input ?? 0) + (totals.withoutCache.output ?? 0),
  paid: ({ summary: { totals } }) => (totals.inputTokens ?? 0) + (totals.outputTokens ?? 0),
  show: whole,
};

const shown = ({ summary }: Run, value: string) => markOf(false, summary.totals.estimatedCalls > 0) + value;

/** Says what a verdict is based on, if that is not simply what the provider billed. */
function withBasis({ passed, reason }: Verdict, runs: readonly Run[], countsCache = true): Verdict {
  const some = (key: 'cachedCalls' | 'estimatedCalls') => runs.some(({ summary }) => summary.totals[key] > 0);
  const cache = countsCache ? 'counting calls from cache as if they were made' : 'leaving out calls from cache';
  const notes = [some('cachedCalls') && cache, some('estimatedCalls') && 'based on estimated usage'];
  return { passed, reason: [reason, ...notes].filter(Boolean).join(', ') };
}

function increase(share: number, runs: Comparison, measure: Measure, kind: 'withoutCache' | 'paid'): Verdict {
  const [before, after] = [measure[kind](runs.before), measure[kind](runs.after)];
  const figures = `${shown(runs.before, measure.show(before))} → ${shown(runs.after, measure.show(after))}`;
  const reason = `${figures}, ${relativeChange(before, after) || 'no change'}`;
  return withBasis({ passed: atMost(after, before * (1 + share)), reason }, [runs.before, runs.after], kind !== 'paid');
}

function maxIncrease(share: number, runs: Comparison, measure: Measure): Verdict {
  const verdict = increase(share, runs, measure, 'withoutCache');
  // A baseline that is a lower bound is enough for a pass, but not for a failure.
  if (!verdict.passed) return unknown(runs, BEFORE, cutShortDoubt) ?? verdict;
  // Cache hits on a run's own answers are a real saving, so losing them is a real increase.
  const paid = increase(share, runs, measure, 'paid');
  return runs.before.warmCacheHits === 0 && !paid.passed ? paid : verdict;
}

export const maxCostIncrease =
  (share: number): Gate =>
  (runs) =>
    unknown(runs, SIDES, costDoubt) ?? unknown(runs, AFTER, cutShortDoubt) ?? maxIncrease(share, runs, COST);

export const maxTokenIncrease =
  (share: number): Gate =>
  (runs) => {
    const doubt = unknown(runs, SIDES, usageDoubt) ?? unknown(runs, AFTER, cutShortDoubt);
    const cacheDoubt = unknown(runs, SIDES, cachedTokensDoubt);
    if (doubt || !cacheDoubt) return doubt ?? maxIncrease(share, runs, TOKENS);
    // Older files lack the tokens of their cache hits. The billed tokens are enough, as long as the cache answered no more calls than before.
    const paid = increase(share, runs, TOKENS, 'paid');
    return paid.passed && cacheHidesNoMore(share, runs) ? paid : cacheDoubt;
  };

function cacheHidesNoMore(share: number, { before, after }: Comparison): boolean {
  const [was, is] = [before.summary.totals, after.summary.totals];
  return is.cachedCalls <= was.cachedCalls && atMost(is.savedUsd ?? 0, (was.savedUsd ?? 0) * (1 + share));
}

export const maxCost =
  (usd: number): Gate =>
  (runs) => {
    const cost = COST.withoutCache(runs.after);
    const verdict = { passed: atMost(cost, usd), reason: shown(runs.after, dollars(cost)) };
    return unknown(runs, AFTER, costDoubt, cutShortDoubt) ?? withBasis(verdict, [runs.after]);
  };

export const sameTools: Gate = (runs) => {
  const { tools } = runs;
  if (tools.length === 0) return unknown(runs, AFTER, emptyDoubt, toolsDoubt) ?? { passed: true, reason: 'no change' };
  const changes = tools.flatMap((diff) => diff.changes);
  const count = (wanted: string) =>
    changes.reduce((sum, { change, tools }) => sum + (change === wanted ? tools.length : 0), 0);
  const reason = `${counted(count('added'), 'call')} added, ${whole(count('removed'))} removed`;
  return withInferenceNote(unknown(runs, SIDES, toolsDoubt) ?? { passed: false, reason }, runs);
};

const MAX_NAMED_PARTS = 3;

export const samePrompts: Gate = (runs) => {
  const { diffs, doubt } = runs.prompts;
  const parts = [...new Set(diffs.flatMap(({ changes }) => changes.map(partLabel)))];
  if (diffs.length > 0) {
    const more = parts.length > MAX_NAMED_PARTS ? ` and ${whole(parts.length - MAX_NAMED_PARTS)} more` : '';
    return {
      passed: false,
      reason: `changes to ${parts.slice(0, MAX_NAMED_PARTS).join(', ') || 'the agents'}${more}`,
    };
  }
  if (doubt) return { passed: false, reason: `cannot tell, since ${doubt}` };
  return unknown(runs, SIDES, noChatDoubt) ?? { passed: true, reason: 'no change' };
};

function withInferenceNote(verdict: Verdict, runs: Comparison): Verdict {
  const note = verdict.passed ? undefined : inferenceNote(runs);
  return note ? { passed: false, reason: `${verdict.reason}. ${note}` } : verdict;
}

/** An unread call may fail inside a 200 response or on a WebSocket, where we cannot see the failure. */
export const noNewErrors: Gate = (runs) => {
  const [was, is] = [runs.before.summary.totals, runs.after.summary.totals];
  const change = (key: 'errors' | 'failedAgentRuns') => `${whole(was[key])} → ${whole(is[key])}`;
  const agents = was.failedAgentRuns + is.failedAgentRuns > 0 ? `, failed agent runs ${change('failedAgentRuns')}` : '';
  const passed = is.errors <= was.errors && is.failedAgentRuns <= was.failedAgentRuns;
  const doubt = passed ? unknown(runs, AFTER, unreadDoubt, emptyDoubt) : undefined;
  return doubt ?? withInferenceNote({ passed, reason: change('errors') + agents }, runs);
};

/** If the second run has no findings, none is new, even if the baseline's findings are unknown. */
export const noNewFindings: Gate = (runs) => {
  const added = runs.findings.filter(({ before }) => before === 0).map(findingLabel);
  if (added.length === 0) return unknown(runs, AFTER, findingsDoubt) ?? { passed: true, reason: 'none' };
  const doubt = unknown(runs, BEFORE, findingsDoubt);
  return {
    passed: false,
    reason: `${added.join(', ')}${doubt ? `. Whether that is new, the gate ${doubt.reason}` : ''}`,
  };
};

/* Why a run cannot answer a gate's question. Each reason completes the sentence "the run …". */

import { ATTRIBUTE } from '../../telemetry/names.js';
import { counted } from '../format.js';
import type { Run } from '../model/run.js';
import { isInferred, isTurn, roleOf } from '../model/span.js';

export type Doubt = (run: Run) => string | undefined;

const has = (count: number, what: string) => (count > 0 ? `has ${counted(count, 'call')} ${what}` : undefined);

/** A gate never passes on an incomplete run. */
export const gapDoubt: Doubt = ({ completeness }) => completeness.gaps[0];

export const unreadDoubt: Doubt = ({ summary }) => {
  const unread = summary.totals.unread.describeBillable();
  return unread && `has ${unread}`;
};

/** A run with no calls has no errors or findings, but that proves nothing. */
export const emptyDoubt: Doubt = (run) => {
  const { modelCalls, toolCalls } = run.summary.totals;
  return modelCalls + toolCalls > 0 ? undefined : (unreadDoubt(run) ?? 'has no model call and no tool call');
};

/** A sum that leaves out a call could make a gate pass wrongly. */
export const usageDoubt: Doubt = (run) => {
  const { totals } = run.summary;
  const answered =
    totals.cachedCalls > 0 || (totals.inputTokens ?? totals.outputTokens ?? totals.costUsd) !== undefined;
  return (
    unreadDoubt(run) ??
    has(totals.callsWithoutUsage, 'with no usage') ??
    (answered ? undefined : 'has no model call that was answered')
  );
};

export const cutShortDoubt: Doubt = ({ summary }) =>
  has(summary.totals.cutShortCalls, 'whose stream ended before its usage was complete');

export const cachedTokensDoubt: Doubt = ({ summary }) =>
  has(summary.totals.cachedCallsWithoutTokens, 'from cache whose tokens were not saved');

export const costDoubt: Doubt = (run) => {
  const { totals } = run.summary;
  return (
    unreadDoubt(run) ??
    has(totals.unpricedCalls, 'with no known price') ??
    has(totals.partlyPricedCalls, 'priced only in part') ??
    has(totals.cachedCallsWithoutCost, 'from cache with no known price') ??
    usageDoubt(run)
  );
};

/** Findings come from comparing the requests and the usage of the calls that were answered. */
export const findingsDoubt: Doubt = (run) => {
  const { findingsWereOff, lostEvents } = run.completeness;
  if (findingsWereOff) return 'was saved with findings off. Set SPANCHAIN_EXPLAIN=true, or use spanchain run';
  if (lostEvents) return 'lacks events that were over OTEL_SPAN_EVENT_COUNT_LIMIT';
  return usageDoubt(run) ?? has(run.warmCacheHits, 'from a warm cache, which findings do not examine');
};

export const noChatDoubt: Doubt = ({ traces }) =>
  traces.some(({ calls }) => calls.some(({ span }) => roleOf(span) === 'model' && isTurn(span)))
    ? undefined
    : 'has no chat call';

const ASKS_FOR_TOOLS = /\btool[_-](calls?|use)\b/i;

/** With inference on, a tool lacks a span only if it was given to `wrapTool` and did not run. */
export const toolsDoubt: Doubt = ({ summary, traces }) => {
  if (summary.totals.toolCalls > 0 || traces.some(({ calls }) => calls.some(({ span }) => isInferred(span))))
    return undefined;
  const asked = traces.some(({ calls }) =>
    calls.some(
      ({ span }) => roleOf(span) === 'model' && ASKS_FOR_TOOLS.test(String(span.attributes[ATTRIBUTE.finishReasons])),
    ),
  );
  return asked
    ? 'has no span for the tools that its model asked for. Save it with inference on, or wrap them with wrapTool()'
    : undefined;
};

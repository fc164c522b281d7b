/* Explains what a capture could not see. An assertion that depends on it could otherwise pass falsely. */

import { canDelegate } from '../../call/call.js';
import { warmCacheHits } from '../../runs/model/cache-hits.js';
import { isCutShort, isTurn, roleOf } from '../../runs/model/span.js';
import { isUnread, UnreadCalls } from '../../runs/model/unread.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import type { CapturedSpan } from './span-collector.js';
import { lineOf } from './trace-tree.js';

type Spans = readonly CapturedSpan[];

export const modelCallsIn = (spans: Spans): CapturedSpan[] => spans.filter((span) => roleOf(span) === 'model');

/** What the call cost, or for a replayed call what it cost when it was recorded. */
export function spanCost({ attributes }: CapturedSpan): number | undefined {
  return (attributes[ATTRIBUTE.cost] ?? attributes[ATTRIBUTE.replayedCost]) as number | undefined;
}

export function unreadCause(spans: Spans): string | undefined {
  const unread = new UnreadCalls();
  for (const span of spans.filter(isUnread)) unread.add(span);
  const calls = unread.describeBillable();
  return calls && `the capture has ${calls}. To leave a route out, name it in the \`exclude\` option.`;
}

export function runningCause(spans: Spans): string | undefined {
  const open = spans.find(({ stillRunning }) => stillRunning);
  return open && `${lineOf(open)} was still running when the capture ended. Await it inside the function.`;
}

/** Why the tokens of these spans' model calls are not known in full. */
export function whyUsageUnknown(spans: Spans): string | undefined {
  const calls = servedCalls(spans);
  const silent = calls.find((call) => !hasUsage(call) && spanCost(call) === undefined);
  if (silent && (silent.attributes[ATTRIBUTE.outcome] ?? 'ok') === 'ok') {
    return `${lineOf(silent)} reported no usage. An OpenAI stream needs \`stream_options: { include_usage: true }\`.`;
  }
  const cut = silent ?? calls.find(isCutShort);
  return cut && `${lineOf(cut)} was cut short, and reported no usage or only a part of it.`;
}

/** Why the cost of these spans' model calls is not known in full. */
export function whyCostUnknown(spans: Spans): string | undefined {
  const partial = spans.find(({ attributes }) => attributes[ATTRIBUTE.costPartial]);
  if (partial) return `${lineOf(partial)} was cut short, or was charged for something that has no price.`;
  const unpriced = servedCalls(spans).find((call) => hasUsage(call) && spanCost(call) === undefined);
  return unpriced
    ? `${lineOf(unpriced)} has no price. Give its model one in the \`prices\` option.`
    : whyUsageUnknown(spans);
}

/** Why the model calls may have wasted something that no finding reports. */
export function whyFindingsIncomplete(spans: Spans): string | undefined {
  const calls = modelCallsIn(spans);
  const [hit] = warmCacheHits(calls).filter(isTurn);
  if (hit) return `${lineOf(hit)} was answered by a warm cache, which findings do not examine. Use a new cache.`;
  const none = calls.length === 0 ? 'no model call was captured.' : undefined;
  return unreadCause(spans) ?? none ?? whyUsageUnknown(spans);
}

/**
 * The model calls that a provider may have billed. If a call went through two chains, the inner span has the figures.
 */
function servedCalls(spans: Spans): CapturedSpan[] {
  const delegating = delegatingCalls(spans);
  return modelCallsIn(spans).filter((call) => wasServed(call) && !delegating.has(call));
}

/** The model calls that delegate to another model call inside them. */
export function delegatingCalls(spans: Spans): Set<CapturedSpan | undefined> {
  const byId = new Map<string | undefined, CapturedSpan>(spans.map((span) => [span.spanId, span]));
  const operationOf = ({ attributes }: CapturedSpan) => attributes[ATTRIBUTE.operation];
  const callAround = (call: CapturedSpan) => {
    let around = byId.get(call.parentSpanId);
    while (around && operationOf(around) === undefined) around = byId.get(around.parentSpanId);
    return around && !hasUsage(around) && canDelegate(operationOf(around), operationOf(call)) ? around : undefined;
  };
  return new Set(modelCallsIn(spans).map(callAround));
}

function hasUsage({ attributes }: CapturedSpan): boolean {
  const { inputTokens, outputTokens, replayedInputTokens, replayedOutputTokens, searchUnits } = ATTRIBUTE;
  return [inputTokens, outputTokens, replayedInputTokens, replayedOutputTokens, searchUnits].some(
    (name) => name in attributes,
  );
}

function wasServed(call: CapturedSpan): boolean {
  const source = call.attributes[ATTRIBUTE.source] ?? 'provider';
  if (hasUsage(call) || (source === 'provider' && isCutShort(call))) return true;
  return (source === 'provider' || source === 'replay') && call.status !== 'error';
}

import { ATTRIBUTE } from '../telemetry/names.js';
import { dollars, short } from './format.js';
import { isEstimated, numberIn, roleOf, type Span, usageOf } from './model/span.js';
import type { Totals } from './model/totals.js';
import { isUnread, mayBeBilled } from './model/unread.js';

/**
 * The prefix for a figure that is a lower bound, an estimate, or both. Both are shown because an estimate may be too
 * high.
 */
export const markOf = (partial: boolean, estimated = false): string => (partial ? '≥' : '') + (estimated ? '~' : '');

export const costText = (usd: number | undefined, partial: boolean, estimated = false): string =>
  usd === undefined ? '' : markOf(partial, estimated) + dollars(usd);

/** A run with no billable call costs 0. */
export const totalCostText = (totals: Pick<Totals, 'costUsd' | 'costIsPartial' | 'estimatedCalls'>): string =>
  totals.costUsd === undefined && totals.costIsPartial
    ? 'unknown'
    : costText(totals.costUsd ?? 0, totals.costIsPartial, totals.estimatedCalls > 0);

/** The tokens and the cost in a span's row: a model call's own, or an agent's totals. */
export function figuresOf(span: Span): { tokens: string; cost: string } {
  if (isUnread(span)) return { tokens: '', cost: mayBeBilled(span) ? 'unknown' : '' };
  const { attributes } = span;
  const {
    input = numberIn(attributes, ATTRIBUTE.totalInputTokens),
    output = numberIn(attributes, ATTRIBUTE.totalOutputTokens),
    cost = numberIn(attributes, ATTRIBUTE.totalCost),
  } = usageOf(span);
  const some = (key: string) => Boolean(numberIn(attributes, key));
  const unread = some(ATTRIBUTE.totalUnreadCalls) || (span.hasUnreadCalls === true && roleOf(span) === 'agent');
  const partial =
    unread ||
    attributes[ATTRIBUTE.costPartial] === true ||
    some(ATTRIBUTE.totalUnpricedCalls) ||
    some(ATTRIBUTE.totalPartialCalls);
  const tokens = [input, output].flatMap((count) => (count === undefined ? [] : short(count))).join(' → ');
  return {
    tokens: tokens && markOf(unread, isEstimated(span)) + tokens,
    cost: unread && cost === undefined ? 'unknown' : costText(cost, partial, isEstimated(span)),
  };
}

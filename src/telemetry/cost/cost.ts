import type { Attempt, Call, Cost } from '../../call/call.js';
import type { CallSummary } from '../../call/ownership.js';
import { countedUsage, estimateIn, type Report } from '../../call/report.js';
import { guard } from '../../core/diagnostics.js';
import type { Billing, LLMConfig, Usage } from '../../core/model.js';
import { charge } from './charge.js';
import { ownPrice, type Prices } from './own-prices.js';
import { findListing, type PriceQuery } from './price-list.js';

/**
 * Uses the user's prices, else the provider's own bill, else the price list. Undefined if the usage or the price is
 * unknown.
 */
export function costOf(call: Call, config: LLMConfig | undefined, report: Report | undefined, prices?: Prices) {
  const cost = report && guard('pricing', () => priced(call, config, report, prices));
  return cost && Number.isFinite(cost.usd) ? cost : undefined;
}

function priced(call: Call, config: LLMConfig | undefined, report: Report, prices?: Prices): Cost | undefined {
  const { metadata } = report;
  const usage = countedUsage(report) ?? {};
  const { usd, units, requests, unlisted, unknownCounts, model: replyModel }: Billing = metadata?.billing ?? {};
  const answering = report.model || config?.model;
  const bill = usd === undefined ? undefined : { usd, partial: false };
  if (!answering || (usage.inputTokens === undefined && usage.outputTokens === undefined && !units)) return bill;

  const own = (model: string) =>
    prices && ownPrice(prices, model === answering && config?.model ? [model, config.model] : [model]);
  const isOwn = own(answering) !== undefined;
  if (!isOwn && (bill || unlisted === 'mode')) return bill;

  const serviceTier = typeof metadata?.serviceTier === 'string' ? metadata.serviceTier : undefined;
  // A fallback target is priced by its own provider and host.
  const { adapter } = call.attempts.findLast(({ request }) => request.config === config) ?? call;
  const url = adapter.provider === config?.provider ? adapter.http?.url : undefined;
  const ofRequest = (model: string, used: Usage, counted?: Billing['units']): Cost | undefined => {
    const price = own(model);
    if (price) return charge(price, used, counted);
    const listing = findListing(behindArn({ provider: config?.provider, url, model, serviceTier }, replyModel));
    const cost = listing && charge(listing.price, used, counted);
    return cost && (listing.isLowerBound || unknownCounts) ? { usd: cost.usd, partial: true } : cost;
  };
  const cost = total(
    ((!estimateIn(report) && requests) || [{ usage }]).map((each, index) =>
      ofRequest(each.model ?? answering, each.usage, index === 0 ? units : undefined),
    ),
  );
  // Nothing that was used has a rate.
  if (cost?.partial && cost.usd === 0) return undefined;
  return cost && unlisted === 'extra' ? { usd: cost.usd, partial: true } : cost;
}

/**
 * A Bedrock ARN ends in the model's name, unless it is an application inference profile. In that case only the response
 * names the model, and we cannot tell whether the profile is global (at the maker's rates) or regional.
 */
function behindArn(query: PriceQuery, replyModel: string | undefined): PriceQuery {
  if (!query.model.startsWith('arn:')) return query;
  const [, kind, name = ''] = /:([a-z-]+)\/(.+)$/.exec(query.model) ?? [];
  if (kind === 'inference-profile' || kind === 'foundation-model') return { ...query, model: name };
  if (kind !== 'application-inference-profile' || !replyModel) return query;
  return { ...query, provider: undefined, url: undefined, model: replyModel, isRegionUnknown: true };
}

/** The sum of the known costs. It is partial if any cost is unknown or partial. */
function total(costs: readonly (Cost | undefined)[]): Cost | undefined {
  if (costs.length < 2 || costs.every((cost) => !cost)) return costs[0];
  return {
    usd: costs.reduce((sum, cost) => sum + (cost?.usd ?? 0), 0),
    partial: costs.some((cost) => cost?.partial ?? true),
  };
}

const keptCosts = new WeakMap<Attempt, { prices: Prices | undefined; cost: Cost | undefined }>();

/** Memoised once the attempt has ended, because the span and every recorder ask for it. */
export function costOfAttempt(attempt: Attempt, prices: Prices | undefined): Cost | undefined {
  const kept = keptCosts.get(attempt);
  if (kept && kept.prices === prices) return kept.cost;
  const cost = costSoFar(attempt, prices);
  if (attempt.status) keptCosts.set(attempt, { prices, cost });
  return cost;
}

/**
 * An abandoned or broken stream has reported only some of its output, so its cost is partial unless it was estimated.
 */
function costSoFar(attempt: Attempt, prices: Prices | undefined): Cost | undefined {
  const report = attempt.report();
  const cost = costOf(attempt.call, attempt.request.config, report, prices);
  const isCutShort = attempt.status === 'error' ? attempt.firstChunkAt !== undefined : attempt.status !== 'ok';
  return cost && isCutShort && !report?.finishReason && !estimateIn(report) ? { usd: cost.usd, partial: true } : cost;
}

export function costOfAttempts(attempts: readonly Attempt[], prices: Prices | undefined): Cost | undefined {
  return total(attempts.filter(({ mayBeBilled }) => mayBeBilled).map((each) => costOfAttempt(each, prices)));
}

/** What a call would have cost if the cache had not answered it. */
export function savingOf(
  call: Call,
  { source, delegated }: CallSummary,
  config: LLMConfig | undefined,
  response: Report | undefined,
  prices: Prices | undefined,
): number | undefined {
  const isSaved = !delegated && (source === 'cache' || source === 'coalesced');
  return isSaved ? costOf(call, config, response, prices)?.usd : undefined;
}

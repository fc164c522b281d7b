import type { ModelPrice, TieredPrices } from '@pydantic/genai-prices';
import type { Cost } from '../../call/call.js';
import type { Billing, BillingUnit, Usage } from '../../core/model.js';

type Row = readonly [unit: BillingUnit, priceKey: string, per: number, within: readonly BillingUnit[]];

const tokens = (unit: BillingUnit, ...within: BillingUnit[]): Row => [unit, `${unit}_mtok`, 1e6, within];
const times = (unit: BillingUnit): Row => [unit, `${unit}_kcount`, 1000, []];

/** Each unit is listed before the units that include it. A unit with no rate is charged at the rate of those. */
const UNITS: readonly Row[] = [
  tokens('cache_write_1h', 'cache_write', 'input'),
  tokens('cache_write_12h', 'cache_write', 'input'),
  tokens('cache_audio_read', 'cache_read', 'input_audio', 'input'),
  tokens('cache_image_read', 'cache_read', 'input_image', 'input'),
  ...(['cache_write', 'cache_read', 'input_audio', 'input_image', 'input_video'] as const).map((unit) =>
    tokens(unit, 'input'),
  ),
  ...(['output_audio', 'output_image', 'output_video', 'output_reasoning', 'output_citation'] as const).map((unit) =>
    tokens(unit, 'output'),
  ),
  tokens('input'),
  tokens('output'),
  times('web_searches'),
  times('storage_searches'),
  times('rerank_searches'),
  ['input_audio_seconds', 'input_audio_hours', 3600, []],
  ['input_characters', 'input_characters_mcount', 1e6, []],
];

/** These always cost more than an ordinary cache write, so without a rate the cost is only partial. */
const LONG_CACHE_WRITES: readonly BillingUnit[] = ['cache_write_1h', 'cache_write_12h'];

/**
 * The cost of one request. The price list's `calcPrice` gives the same result, but is as slow as all of a call's
 * telemetry.
 */
export function charge(price: ModelPrice, usage: Usage, units?: Billing['units']): Cost {
  const promptTokens = usage.inputTokens ?? 0;
  const left: NonNullable<Billing['units']> = {
    input: usage.inputTokens,
    output: usage.outputTokens,
    cache_read: usage.cacheReadTokens,
    cache_write: usage.cacheCreationTokens,
    cache_write_1h: usage.cacheCreation1hTokens,
    cache_write_12h: usage.cacheCreation12hTokens,
    input_audio: usage.inputAudioTokens,
    output_audio: usage.outputAudioTokens,
    output_reasoning: usage.reasoningTokens,
  };
  Object.assign(left, units);
  const cost = { usd: (rateOf(price.requests_kcount, promptTokens) ?? 0) / 1000, partial: false };
  for (const [unit, priceKey, per, within] of UNITS) {
    const count = left[unit] ?? 0;
    if (!(count > 0)) continue;
    const rate = rateOf(price[priceKey], promptTokens);
    if (rate === undefined) {
      cost.partial ||= within.length === 0 || LONG_CACHE_WRITES.includes(unit);
      continue;
    }
    cost.usd += (count * rate) / per;
    for (const whole of within) left[whole] = (left[whole] ?? 0) - count;
  }
  return cost;
}

/** A long prompt moves all of the request's tokens to a more expensive tier. */
function rateOf(price: number | TieredPrices | undefined, promptTokens: number): number | undefined {
  if (typeof price !== 'object') return price;
  return price.tiers.findLast(({ start }) => promptTokens > start)?.price ?? price.base;
}

export function scaled(rate: number | TieredPrices | undefined, factor: number): number | TieredPrices | undefined {
  if (typeof rate !== 'object') return rate && rate * factor;
  return { base: rate.base * factor, tiers: rate.tiers.map(({ start, price }) => ({ start, price: price * factor })) };
}

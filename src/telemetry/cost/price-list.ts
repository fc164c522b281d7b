import type { ModelPrice } from '@pydantic/genai-prices';
import { LRUCache } from 'lru-cache';
import { factsOf, nameWithSamePrice } from '../../core/models/table.js';
import { scaled } from './charge.js';
import loadPrices from './load-prices.cjs';

/** What decides a call's rates. */
export interface PriceQuery {
  provider: string | undefined;
  url: string | undefined;
  model: string;
  serviceTier: string | undefined;
  /** The request does not show whether it is served at a regional endpoint. */
  isRegionUnknown?: boolean;
}

interface Listing {
  price: ModelPrice;
  /** The region may cost more than `price`. */
  isLowerBound?: boolean;
}

/**
 * Cached, since a lookup is as slow as the rest of a call's telemetry. The TTL is for prices that vary by time of day.
 */
const found = new LRUCache<string, Listing | false>({ max: 1000, ttl: 60_000, ttlResolution: 0 });

/** From the bundled list, else the table of models. Undefined if neither has that model, provider and service tier. */
export function findListing(query: PriceQuery): Listing | undefined {
  const key = `${query.provider}\n${query.url}\n${query.model}\n${query.serviceTier}\n${query.isRegionUnknown}`;
  let listing = found.get(key);
  if (listing === undefined) {
    listing = listingOf(query.provider === 'vercel' ? atItsMaker(query) : query) ?? false;
    found.set(key, listing);
  }
  return listing || undefined;
}

export function listedPrice(query: PriceQuery): ModelPrice | undefined {
  return findListing(query)?.price;
}

/** Vercel's gateway names models `maker/model`, and charges the maker's rates. */
function atItsMaker(query: PriceQuery): PriceQuery {
  const [, provider, model] = /^([^/]+)\/(.+)$/.exec(query.model) ?? [];
  return model ? { ...query, provider, model, url: undefined } : query;
}

/** OpenAI's and Vertex's regional hosts. On Bedrock the region is in the model name, so the list already prices it. */
const REGIONAL_ENDPOINT =
  /^\w+:\/\/(?:[\w-]+\.api\.openai\.com|(?:[\w-]+-aiplatform|aiplatform\.\w+\.rep)\.googleapis\.com)[:/]/;

function listingOf(query: PriceQuery): Listing | undefined {
  const alias = nameWithSamePrice(query.model);
  const global = globalPrice(query) ?? (alias ? globalPrice({ ...query, model: alias }) : undefined);
  if (!global) return undefined;
  const { regionalFactor, cacheWrite12hFactor } = factsOf(query.model);
  const price = { ...global };
  if (cacheWrite12hFactor) price.cache_write_12h_mtok ??= scaled(price.input_mtok, cacheWrite12hFactor);
  if (query.isRegionUnknown) return { price, isLowerBound: regionalFactor !== 1 };
  if (!REGIONAL_ENDPOINT.test(query.url ?? '')) return { price };
  if (regionalFactor === undefined) return { price, isLowerBound: true };
  for (const key of Object.keys(price)) if (key.endsWith('_mtok')) price[key] = scaled(price[key], regionalFactor);
  return { price };
}

const PROVIDER_IDS: Record<string, string> = {
  'azure.ai.openai': 'azure',
  'azure.ai.inference': 'azure',
  x_ai: 'x-ai',
};

/**
 * Proprietary models, with any gateway prefix. We assume the maker's price only for these, since an open model may be
 * free.
 */
const CLOSED_MODEL = /(?<=^|\/)(?:gpt-(?!oss)|o\d|claude-|gemini-|grok-|text-embedding-|whisper-1$|tts-1)[^/]*$/;

/** An unknown host is named after the owner of its wire format, but it may serve any maker's models. */
const FORMAT_OWNERS = ['openai', 'anthropic', 'google'];

/** The providers' names for the service tier with standard rates. Any other tier needs its own rates. */
const STANDARD_TIER = /^(?:(?:service_tier|traffic_type)_)?(?:default|standard|auto|on_demand|unspecified)$/;

function globalPrice({ provider, url, model, serviceTier }: PriceQuery): ModelPrice | undefined {
  const { calcPrice, findProvider } = loadPrices();
  const host = url ? findProvider({ providerApiUrl: url }) : undefined;
  const providerId = (host ?? (provider ? findProvider({ providerId: PROVIDER_IDS[provider] ?? provider }) : undefined))
    ?.id;
  const tier = serviceTier?.toLowerCase();
  const isStandard = !tier || STANDARD_TIER.test(tier) || (providerId === 'groq' && tier === 'flex');
  const priceContext = isStandard ? undefined : { service_tier: tier };
  const closed =
    !providerId || (!host && FORMAT_OWNERS.includes(providerId)) ? CLOSED_MODEL.exec(model)?.[0] : undefined;
  const listing =
    (providerId && calcPrice({}, model, { providerId, priceContext })) ||
    (closed && calcPrice({}, closed, { priceContext }));
  if (listing && Object.keys(listing.model_price).length > 0) {
    const hasTier = listing.model.price_variants?.some(({ when }) => when.service_tier === tier);
    return isStandard || hasTier ? listing.model_price : undefined;
  }
  const { price } = factsOf(model);
  return price && isStandard && (closed || provider?.startsWith(price.maker)) ? price.rates : undefined;
}

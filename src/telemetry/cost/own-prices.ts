import type { ModelPrice } from '@pydantic/genai-prices';
import { knownOptions, nonNegative, optional, record } from '../../core/util/check.js';

/** In US dollars per million tokens. */
export interface Price {
  input: number;
  /** Not needed for an embedding model. */
  output?: number;
  /** Default: `input`. */
  cacheRead?: number;
  /** Default: `input`. */
  cacheCreation?: number;
  /** For a cache write with a long lifetime: one hour at Anthropic, 12 hours at OpenAI. */
  longCacheCreation?: number;
  /** Per thousand calls of the provider's web search tool. */
  webSearch?: number;
  /** Per thousand calls of the provider's file search tool. */
  fileSearch?: number;
  /** Per thousand search units, for a reranker that bills by them, such as Cohere's. */
  rerank?: number;
  /** Per minute of audio, for a transcription that is billed by its length. */
  audioMinute?: number;
  /** Per million characters, for speech that is billed by the length of its text. */
  characters?: number;
}

/** Keyed by the model name in the request or the response. A `*` matches any text. */
export type Prices = Readonly<Record<string, Price>>;

const OPTIONAL_RATES = [
  'output',
  'cacheRead',
  'cacheCreation',
  'longCacheCreation',
  'webSearch',
  'fileSearch',
  'rerank',
  'audioMinute',
  'characters',
] as const;

export function checkPrices(name: string, prices: Prices): Prices {
  for (const [model, price] of Object.entries(record(name, prices))) {
    const owner = `${name}[${JSON.stringify(model)}]`;
    knownOptions(owner, record(owner, price), ['input', ...OPTIONAL_RATES]);
    nonNegative(`${owner}.input`, price.input);
    for (const field of OPTIONAL_RATES) optional(nonNegative, `${owner}.${field}`, price[field]);
  }
  return prices;
}

/**
 * The price of the first model that has one. An exact name beats a pattern, and a longer pattern beats a shorter one.
 */
export function ownPrice(prices: Prices, models: readonly string[]): ModelPrice | undefined {
  const name =
    models.find((model) => Object.hasOwn(prices, model)) ??
    patternsOf(prices).find(([, pattern]) => models.some((model) => pattern.test(model)))?.[0];
  const price = name === undefined ? undefined : prices[name];
  return (
    price && {
      input_mtok: price.input,
      output_mtok: price.output,
      cache_read_mtok: price.cacheRead,
      cache_write_mtok: price.cacheCreation,
      cache_write_1h_mtok: price.longCacheCreation,
      cache_write_12h_mtok: price.longCacheCreation,
      web_searches_kcount: price.webSearch,
      storage_searches_kcount: price.fileSearch,
      rerank_searches_kcount: price.rerank,
      input_audio_hours: price.audioMinute && price.audioMinute * 60,
      input_characters_mcount: price.characters,
    }
  );
}

const compiled = new WeakMap<Prices, [name: string, pattern: RegExp][]>();

function patternsOf(prices: Prices): [name: string, pattern: RegExp][] {
  let patterns = compiled.get(prices);
  if (!patterns) {
    const names = Object.keys(prices).filter((name) => name.includes('*'));
    patterns = names
      .sort((a, b) => b.length - a.length)
      .map((name) => [name, new RegExp(`^${name.replace(/[^\w*]/g, '\\$&').replace(/\*+/g, '.*')}$`)]);
    compiled.set(prices, patterns);
  }
  return patterns;
}

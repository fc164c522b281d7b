/*
 * All that spanchain knows about particular models, beyond the bundled price list. Every entry that matches a name
 * counts, and a later entry overrides an earlier one.
 */
import type { CacheRule, ModelFacts, ModelTableRow, Rates, Source } from './model-facts.js';

const source = (name: string, date: Source['date'] = '2026-12-29'): Source => ({ name, date });

const ANTHROPIC_CATALOG = source('@ai-sdk/anthropic 4.0.119, src/anthropic-model-catalog.ts');
const ANTHROPIC_CACHING = source('platform.claude.com/docs/en/build-with-claude/prompt-caching', '2026-12');
const ANTHROPIC_MIGRATION = source('platform.claude.com/docs/en/models, the migration guides');
const ANTHROPIC_PRICES = source('platform.claude.com/docs/en/about-claude/pricing, as public price tables quote it');
const OPENAI_CATALOG = source('@ai-sdk/openai 4.0.133, src/openai-model-catalog.ts');
const OPENAI_SDK = source('openai 7.79.0');
const OPENAI_CACHING = source('developers.openai.com/api/docs/guides/prompt-caching', '2026-12');
const OPENAI_REGIONS = source('developers.openai.com/api/docs/guides/data-residency');
const OPENAI_PRICES = source('developers.openai.com/api/docs/models; cache and long-prompt rates as others quote them');
const OPENAI_SPEECH = source('developers.openai.com/api/docs/models/tts-1');
const GOOGLE_DOCS = source('ai.google.dev/gemini-api/docs', '2026-12');
const GOOGLE_SDK = source('@google/genai 3.6.1');
const LITELLM = source('github.com/BerriAI/litellm/discussions/50970');
const PRICE_LIST = source('@pydantic/genai-prices 0.1.13, its notes on regional endpoints');
const REPORTS = source("users' public reports of refused requests", '2026-12');
const RERANK_PRICES = source("the makers' pricing pages", '2026-12');

const claudeCache = (minTokens: number): ModelFacts => ({
  cache: { minTokens, lifetimeSeconds: 300, onRequest: true },
});
const automaticCache = (minTokens: number, more?: Partial<CacheRule>): ModelFacts => ({
  cache: { minTokens, lifetimeSeconds: 300, ...more },
});
const priced = (maker: string, rates: Rates): ModelFacts => ({ price: { maker, rates } });

/** Past 272,000 tokens of prompt, OpenAI charges twice for input and one and a half times for output. */
function gptPrice(input: number, cacheRead: number, cacheWrite: number, output: number): ModelFacts {
  const tiered = (base: number, factor: number) => ({ base, tiers: [{ start: 272_000, price: base * factor }] });
  return priced('openai', {
    input_mtok: tiered(input, 2),
    cache_read_mtok: tiered(cacheRead, 2),
    cache_write_mtok: tiered(cacheWrite, 2),
    output_mtok: tiered(output, 1.5),
    web_searches_kcount: 10,
    storage_searches_kcount: 2.5,
  });
}

const FABLE_5_2 = priced('anthropic', {
  input_mtok: 8,
  cache_read_mtok: 0.2,
  cache_write_mtok: 10,
  cache_write_1h_mtok: 16,
  output_mtok: 40,
  web_searches_kcount: 10,
});

const CLAUDE_UP_TO_4_5 = /claude-(?:3|(?:sonnet|opus|haiku)-4(?:[.-][0-5](?!\d)|[-@]\d{8}|$))/;
const CLAUDE_FROM_4_6 = /claude-(?:\w+-4[.-][6-9](?!\d)|[a-z]+-[5-9](?!\d))/;
const CLAUDE_FROM_4_5 = /claude-(?:\w+-4[.-][5-9](?!\d)|[a-z]+-[5-9](?!\d))/;
const CLAUDE_FROM_5_5 = /claude-(?:(?:opus|sonnet)-5[.-][5-9]|(?:fable|mythos)-5[.-][1-9]|[a-z]+-[6-9])(?!\d)/;

// biome-ignore format: one entry a line
const CLAUDE: ModelTableRow[] = [
  [/claude-/, { maxOutputTokens: 64_000, refusedFields: { speed: true } }, ANTHROPIC_CATALOG],
  [/claude-/, { highestTemperature: 1, oneSampler: true }, REPORTS],
  [CLAUDE_UP_TO_4_5, { prefills: true, noInferenceGeo: true }, ANTHROPIC_CATALOG],
  [CLAUDE_FROM_4_6, { maxOutputTokens: 128_000, adaptiveThinking: true }, ANTHROPIC_CATALOG],
  [/claude-(?:3|(?:sonnet|opus)-4(?:-0|-\d{8}|$))/, { noJsonSchema: true }, ANTHROPIC_CATALOG],
  [/claude-3/, { maxOutputTokens: 4096 }, ANTHROPIC_CATALOG],
  [/claude-3-5/, { maxOutputTokens: 8192 }, REPORTS],
  [/claude-opus-4(?:-[01](?!\d)|-\d{8}|$)/, { maxOutputTokens: 32_000 }, ANTHROPIC_CATALOG],
  [/claude-(?:opus-4[.-][7-9]|[a-z]+-[5-9](?!\d))/, { fixedSampling: true }, ANTHROPIC_CATALOG],
  [/claude-(?:opus-(?:4[.-][68]|5)|fable-5[.-]2)(?!\d)/, { refusedFields: {} }, ANTHROPIC_CATALOG],
  [CLAUDE_FROM_5_5, { noForcedTool: true, bindsThinking: true }, ANTHROPIC_MIGRATION],
  [/claude-haiku-5[.-][5-9](?!\d)/, { bindsThinking: true }, ANTHROPIC_MIGRATION],

  [/claude-/, claudeCache(1024), ANTHROPIC_CACHING],
  [/claude-(?:opus-4[.-][56]|haiku-4)/, claudeCache(4096), ANTHROPIC_CACHING],
  [/claude-(?:opus-4[.-]7|3[.-]5-haiku|3-haiku)/, claudeCache(2048), ANTHROPIC_CACHING],
  [/claude-(?:opus-5|fable|mythos-5|(?:sonnet|haiku)-5[.-][5-9](?!\d))/, claudeCache(512), ANTHROPIC_CACHING],

  [CLAUDE_UP_TO_4_5, { regionalFactor: 1 }, PRICE_LIST],
  [CLAUDE_FROM_4_5, { regionalFactor: 1.1 }, PRICE_LIST],
  [/claude-opus-5[.-]6(?!\d)/, { samePriceAs: 'claude-opus-5-5' }, ANTHROPIC_MIGRATION],
  [/claude-sonnet-5[.-]6(?!\d)/, { samePriceAs: 'claude-sonnet-5-5' }, ANTHROPIC_MIGRATION],
  [/claude-mythos-5(?![.-]\d(?!\d))/, { samePriceAs: 'claude-fable-5' }, ANTHROPIC_PRICES],
  [/claude-mythos-5[.-]1(?!\d)/, { samePriceAs: 'claude-fable-5-1' }, ANTHROPIC_PRICES],
  [/claude-(?:fable|mythos)-5[.-]2(?:-\d{8})?$/, FABLE_5_2, ANTHROPIC_PRICES],
];

const GPT_FROM_5_4 = /(?:^|[/.])gpt-(?:5\.[4-9]|[6-9])/;
const GPT_FROM_5_6 = /(?:^|[/.])gpt-(?:5\.[6-9]|[6-9])/;
const GPT_UP_TO_5_3 = /(?:^|[/.:])(?:o\d|(?:chat)?gpt-(?:[34]|5(?:\.[1-3])?(?![.\d]))|text-embedding-(?:3|ada))/;
const NO_ULTRAFAST = { service_tier: 'ultrafast' };

// biome-ignore format: one entry a line
const GPT: ModelTableRow[] = [
  [/(?:^|\/)gpt-4o/, { maxOutputTokens: 16_384 }, REPORTS],
  [/(?:^|\/)gpt-4\.1/, { maxOutputTokens: 32_768 }, REPORTS],
  [/(?:^|\/)(?:o\d|gpt-[5-9])/, { maxOutputTokens: 100_000, fixedSampling: true, completionTokens: true, noStops: true }, OPENAI_SDK],
  [GPT_FROM_5_4, { toolsWithoutReasoning: true }, OPENAI_CATALOG],
  [/(?:^|[/.])gpt-6(?:-astra|\.1-sol|\.[2-9])/, { alwaysReasons: true }, OPENAI_CATALOG],
  [GPT_UP_TO_5_3, { refusedFields: { prompt_cache_options: true, ...NO_ULTRAFAST } }, OPENAI_CATALOG],
  [/(?:^|[/.])gpt-5\.4/, { refusedFields: { prompt_cache_options: true, ...NO_ULTRAFAST } }, OPENAI_CATALOG],
  [/(?:^|[/.])gpt-5\.5/, { refusedFields: { prompt_cache_options: true, prompt_cache_retention: 'in_memory', ...NO_ULTRAFAST } }, OPENAI_CATALOG],
  [/(?:^|[/.])gpt-5\.6/, { refusedFields: { prompt_cache_retention: 'in_memory', ...NO_ULTRAFAST } }, OPENAI_CATALOG],
  [/(?:^|[/.])gpt-[6-9]/, { refusedFields: { prompt_cache_retention: true } }, OPENAI_CATALOG],
  [/(?:^|[/.])gpt-6(?:-luna|-sol|\.1-terra)/, { refusedFields: { prompt_cache_retention: true, ...NO_ULTRAFAST } }, OPENAI_CATALOG],

  [/(?:^|[/.:])(?:gpt-(?:4o|4\.1|5)|o\d)/, automaticCache(1024), OPENAI_CACHING],
  [GPT_FROM_5_6, { ...automaticCache(1024, { lifetimeSeconds: 1800, atMessageEnds: true }), cacheWrite12hFactor: 2.5 }, OPENAI_CACHING],

  [GPT_UP_TO_5_3, { regionalFactor: 1 }, OPENAI_REGIONS],
  [GPT_FROM_5_4, { regionalFactor: 1.1 }, OPENAI_REGIONS],
  [/gpt-6\.2-astra(?:-[\d-]{10})?$/, gptPrice(8, 0.4, 10, 40), OPENAI_PRICES],
  [/gpt-6\.2-sol(?:-[\d-]{10})?$/, gptPrice(2, 0.1, 2.5, 10), OPENAI_PRICES],
  [/gpt-6\.1-terra(?:-[\d-]{10})?$/, gptPrice(1, 0.05, 1.25, 5), OPENAI_PRICES],
  [/(?:^|\/)tts-1(?:-1106)?$/, priced('openai', { input_characters_mcount: 15 }), OPENAI_SPEECH],
  [/(?:^|\/)tts-1-hd(?:-1106)?$/, priced('openai', { input_characters_mcount: 30 }), OPENAI_SPEECH],
  [/gpt-(?:6\.3-astra|daybreak-(?:blue|red)-latest|rosalind-research|[\d.]+-(?:cyber|rosalind|\w+-(?:law|healthcare)))$/, { unpriced: true }, OPENAI_SDK],
];

// biome-ignore format: one entry a line
const GEMINI: ModelTableRow[] = [
  [/gemini-/, { maxOutputTokens: 65_535 }, GOOGLE_DOCS],
  [/gemini-[12]/, { noJsonWithTools: true, regionalFactor: 1 }, GOOGLE_DOCS],
  [/gemini-(?:1|2\.0)/, { maxOutputTokens: 8192 }, GOOGLE_DOCS],
  [/gemini-(?:[3-9]|(?:pro|flash(?:-lite)?)-latest)/, { signsCalls: true, ...automaticCache(4096) }, GOOGLE_DOCS],
  [/gemini-(?:3\.[5-9]|[4-9]|flash(?:-lite)?-latest)/, { needsCallIds: true }, GOOGLE_DOCS],
  [/gemini-2\.5/, automaticCache(2048), GOOGLE_DOCS],

  [/gemini-4-carbon/, { samePriceAs: 'gemini-4-argon' }, LITELLM],
  [/gemini-(?:4-(?:hydrogen|neon)|3\.1-flash-tts-preview|3\.5-transcribe|omni-1\.[12]-flash|robotics-er-(?:1\.6|2)-preview)$/, { unpriced: true }, GOOGLE_SDK],
  [/(?:gemma-4-(?:26b-a4b|31b)-it|nano-banana-(?:pro-preview|2\.1)|lyria-3(?:\.5|-(?:clip|pro)-preview))$/, { unpriced: true }, GOOGLE_SDK],
];

// biome-ignore format: one entry a line
const OTHERS: ModelTableRow[] = [
  [/(?:mi[sx]|code|dev|magis|minis|pix)s?tral/, { noUserAfterTool: true, highestTemperature: 1.5 }, REPORTS],
  [/^rerank-v4(?:\.0)?-pro$/, priced('cohere', { rerank_searches_kcount: 2.5 }), RERANK_PRICES],
  [/^rerank-(?:v4(?:\.0)?-fast|v3\.5|(?:english|multilingual)-v3\.0)$/, priced('cohere', { rerank_searches_kcount: 2 }), RERANK_PRICES],
  [/^rerank-2(?:\.5)?-lite$/, priced('voyage', { input_mtok: 0.02 }), RERANK_PRICES],
  [/^rerank-2(?:\.5)?$/, priced('voyage', { input_mtok: 0.05 }), RERANK_PRICES],
  [/^jina-(?:reranker|colbert)-/, priced('jina', { input_mtok: 0.05 }), RERANK_PRICES],
];

const MODEL_TABLE: readonly ModelTableRow[] = [...CLAUDE, ...GPT, ...GEMINI, ...OTHERS];

const MAX_MEMOIZED = 500;
const remembered = new Map<string, ModelFacts>();

export function factsOf(model: string): Readonly<ModelFacts> {
  let facts = remembered.get(model);
  if (!facts) {
    facts = Object.assign(
      {},
      ...MODEL_TABLE.filter(([models]) => models.test(model)).map(([, own]) => own),
    ) as ModelFacts;
    if (remembered.size >= MAX_MEMOIZED) remembered.clear();
    remembered.set(model, facts);
  }
  return facts;
}

/** The name of a model with the same price, keeping the prefix and the version suffix of `model`. */
export function nameWithSamePrice(model: string): string | undefined {
  const [models, facts] = MODEL_TABLE.findLast(([models, own]) => own.samePriceAs && models.test(model)) ?? [];
  return models && facts?.samePriceAs && model.replace(models, facts.samePriceAs);
}

/* The kinds of fact that the table of models holds. */

/** What a model rejects or requires in a request. `FallbackMiddleware` adapts requests to these rules. */
export interface RequestRules {
  /** The highest `maxTokens` that the model accepts. */
  maxOutputTokens?: number;
  highestTemperature?: number;
  /** It refuses `temperature`, `topP`, `topK` and the penalties. */
  fixedSampling?: boolean;
  /** It rejects a request that has both `topP` and `temperature`. */
  oneSampler?: boolean;
  noStops?: boolean;
  /** In chat completions, it requires `max_completion_tokens` instead of `max_tokens`. */
  completionTokens?: boolean;
  /** In chat completions, it refuses tools unless its reasoning is turned off. */
  toolsWithoutReasoning?: boolean;
  /** Its reasoning cannot be turned off. */
  alwaysReasons?: boolean;
  noForcedTool?: boolean;
  noJsonSchema?: boolean;
  noJsonWithTools?: boolean;
  /** It supports prefill: it continues a final assistant message. */
  prefills?: boolean;
  noUserAfterTool?: boolean;
  /** The first tool call of each turn needs a thought signature. */
  signsCalls?: boolean;
  /** It needs matching ids on a tool call and its result, although its format makes ids optional. */
  needsCallIds?: boolean;
  adaptiveThinking?: boolean;
  /** The request can fail if anything before a resent thinking block has changed. */
  bindsThinking?: boolean;
  /** It does not support restricting inference to one region. */
  noInferenceGeo?: boolean;
  /** Top-level fields that it rejects: with any value (`true`), or only with the given value. */
  refusedFields?: Readonly<Record<string, true | string>>;
}

/** How a model's provider caches prompts. */
export interface CacheRule {
  /** The shortest prefix that is cached. */
  minTokens: number;
  /** The minimum time that an entry lives after its last use. */
  lifetimeSeconds: number;
  /** Nothing is cached unless the request has a marker. */
  onRequest?: boolean;
  /** A prefix is looked up only at the end of a message or at a marker, and cache writes cost extra. */
  atMessageEnds?: boolean;
}

/** In US dollars, under the price list's names, such as `input_mtok`. A tier applies to a prompt longer than `start`. */
export type Rates = Record<string, number | { base: number; tiers: { start: number; price: number }[] }>;

/** Prices that the bundled price list lacks. If the list has a price for the model, the list wins. */
interface PriceFacts {
  /** The rates that the model's maker charges. `maker` is the price list's name for that provider. */
  price?: { maker: string; rates: Rates };
  /** It costs the same as this model, wherever it is served. */
  samePriceAs?: string;
  /** The model is known, but we could not confirm a price for it. */
  unpriced?: boolean;
  /** What tokens cost at a regional endpoint, as a multiple of the global rate. */
  regionalFactor?: number;
  /** What a cache write that is kept for 12 hours costs, as a multiple of the input rate. */
  cacheWrite12hFactor?: number;
}

export interface ModelFacts extends RequestRules, PriceFacts {
  cache?: CacheRule;
}

export interface Source {
  /** A page, or a package and its version. */
  name: string;
  /** The day or the month in which it was read. */
  date: `${number}-${number}${'' | `-${number}`}`;
}

/** `models` is matched against the full model name, including any prefix that a cloud or a gateway added. */
export type ModelTableRow = readonly [models: RegExp, facts: ModelFacts, source: Source];

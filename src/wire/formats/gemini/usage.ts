import type { Billing, Usage } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { less, sum, unitsOf, usageOf } from '../../shared/answer.js';
import { asObject, asObjects, asText, defined, isObject, omit, unlessEmpty } from '../../shared/json.js';
import { unknownCountsIn } from '../../shared/unknown-usage.js';

/** A document's pages are charged as images. */
const MODALITIES = { audio: ['AUDIO'], image: ['IMAGE', 'DOCUMENT'], video: ['VIDEO'] };

function tokensOf(kind: keyof typeof MODALITIES, ...lists: unknown[]): number | undefined {
  const details = lists.flatMap(asObjects).filter(({ modality }) => MODALITIES[kind].includes(modality as string));
  return sum(...details.map(({ tokenCount }) => tokenCount));
}

function audioDetails(tokenCount: number | undefined): JsonObject[] | undefined {
  return tokenCount === undefined ? undefined : [{ modality: 'AUDIO', tokenCount }];
}

export function decodeUsage(wire: unknown): Usage | undefined {
  if (!isObject(wire)) return undefined;
  return usageOf({
    inputTokens: sum(wire.promptTokenCount, wire.toolUsePromptTokenCount),
    outputTokens: sum(wire.candidatesTokenCount, wire.thoughtsTokenCount),
    cacheReadTokens: wire.cachedContentTokenCount,
    reasoningTokens: wire.thoughtsTokenCount,
    inputAudioTokens: tokensOf('audio', wire.promptTokensDetails, wire.toolUsePromptTokensDetails),
    outputAudioTokens: tokensOf('audio', wire.candidatesTokensDetails),
  });
}

/** Vertex names its tiers in `trafficType`. */
export function serviceTierOf(usage: unknown): unknown {
  const { serviceTier, trafficType } = asObject(usage);
  return /^(?:ON_DEMAND|.*UNSPECIFIED)$/.test(asText(trafficType) ?? 'ON_DEMAND') ? serviceTier : trafficType;
}

/** What an answer is grounded in. The price list has a rate only for web searches. */
export interface Grounding {
  webSearches: number;
  hasOtherSources: boolean;
}

/** A stream may report its grounding in several chunks, so this adds to what was known `before`. */
export function groundingOf({ groundingMetadata }: JsonObject, before?: Grounding): Grounding | undefined {
  if (!isObject(groundingMetadata)) return before;
  const { webSearchQueries, imageSearchQueries, retrievalQueries, groundingChunks } = groundingMetadata;
  const count = (queries: unknown) => (Array.isArray(queries) ? new Set(queries.filter(Boolean)).size : 0);
  return {
    webSearches: Math.max(before?.webSearches ?? 0, count(webSearchQueries)),
    hasOtherSources:
      before?.hasOtherSources ||
      count(imageSearchQueries) + count(retrievalQueries) > 0 ||
      asObjects(groundingChunks).some(({ maps }) => maps),
  };
}

const KNOWN_COUNTS = new Set(
  ['prompt', 'initialPrompt', 'toolUsePrompt', 'cachedContent', 'candidates', 'thoughts', 'total'].map(
    (name) => `${name}TokenCount`,
  ),
);

export function decodeBilling(usage: unknown, model: unknown, grounding: Grounding | undefined): Billing | undefined {
  const searches = grounding?.webSearches ?? 0;
  const { promptTokensDetails, toolUsePromptTokensDetails, cacheTokensDetails, candidatesTokensDetails } =
    asObject(usage);
  const units = unitsOf({
    input_image: tokensOf('image', promptTokensDetails, toolUsePromptTokensDetails),
    input_video: tokensOf('video', promptTokensDetails, toolUsePromptTokensDetails),
    cache_audio_read: tokensOf('audio', cacheTokensDetails),
    cache_image_read: tokensOf('image', cacheTokensDetails),
    output_image: tokensOf('image', candidatesTokensDetails),
    output_video: tokensOf('video', candidatesTokensDetails),
    // Before Gemini 3, a grounded prompt is charged once, however many searches it took.
    web_searches: /gemini-[12]\b/.test(String(model)) ? Math.min(searches, 1) : searches,
  });
  return unlessEmpty<Billing>({
    units,
    unlisted: grounding?.hasOtherSources ? 'extra' : undefined,
    unknownCounts: unknownCountsIn(usage, KNOWN_COUNTS),
  });
}

export function encodeUsage(usage: Usage, original: unknown): JsonObject {
  return defined({
    ...omit(asObject(original), 'toolUsePromptTokenCount'),
    promptTokenCount: usage.inputTokens,
    candidatesTokenCount: less(usage.outputTokens, usage.reasoningTokens),
    thoughtsTokenCount: usage.reasoningTokens,
    cachedContentTokenCount: usage.cacheReadTokens,
    totalTokenCount: sum(usage.inputTokens, usage.outputTokens),
    promptTokensDetails: audioDetails(usage.inputAudioTokens),
    candidatesTokensDetails: audioDetails(usage.outputAudioTokens),
  });
}

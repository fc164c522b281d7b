/* The counts match those of `generateContent` under other names, so we rename them and reuse its decoder. */
import type { Billing, Usage } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { less, sum } from '../../shared/answer.js';
import { asObject, asObjects, asText, defined, isObject, omit, unlessEmpty } from '../../shared/json.js';
import { unknownCountsIn } from '../../shared/unknown-usage.js';
import * as gemini from '../gemini/usage.js';

function renamed(usage: JsonObject): JsonObject {
  const details = (list: unknown) =>
    asObjects(list).map(({ modality, tokens }) => ({ modality: asText(modality)?.toUpperCase(), tokenCount: tokens }));
  return {
    promptTokenCount: usage.total_input_tokens,
    toolUsePromptTokenCount: usage.total_tool_use_tokens,
    cachedContentTokenCount: usage.total_cached_tokens,
    candidatesTokenCount: usage.total_output_tokens,
    thoughtsTokenCount: usage.total_thought_tokens,
    promptTokensDetails: details(usage.input_tokens_by_modality),
    toolUsePromptTokensDetails: details(usage.tool_use_tokens_by_modality),
    cacheTokensDetails: details(usage.cached_tokens_by_modality),
    candidatesTokensDetails: details(usage.output_tokens_by_modality),
  };
}

export function decodeUsage(wire: unknown): Usage | undefined {
  return isObject(wire) ? gemini.decodeUsage(renamed(wire)) : undefined;
}

const KNOWN_COUNTS = new Set([
  ...['input', 'tool_use', 'cached', 'output', 'thought'].map((name) => `total_${name}_tokens`),
  ...['total_tokens', 'initial_input_tokens'],
  // Responses have this, though the SDK's types do not. It counts Google's additions to the prompt, which
  // `total_tokens` excludes.
  'raw_prompt_token',
]);

/** These tools are charged only for their tokens. */
const FREE_CALL = /^(?:function|code_execution|url_context|mcp_server_tool|tool_search)_call$/;
const WEB_SEARCH = 'web_search';

/** The name of the tool that a step calls, if that tool may be charged separately. */
export function chargedToolOf(step: JsonObject): string[] {
  const type = asText(step.type) ?? '';
  if (type === 'google_search_call') return [asText(step.search_type) ?? WEB_SEARCH];
  return type.endsWith('_call') && !FREE_CALL.test(type) ? [type] : [];
}

/** The price list has a rate only for web searches, and only the usage says how many of those are billed. */
export function decodeBilling(wire: unknown, model: unknown, chargedTools: string[]): Billing | undefined {
  const usage = asObject(wire);
  const counts = asObjects(usage.grounding_tool_count);
  const searches = sum(...counts.map(({ type, count }) => type === 'google_search' && count));
  const hasOtherSources =
    counts.some(({ type, count }) => type !== 'google_search' && count !== 0) ||
    chargedTools.some((tool) => tool !== WEB_SEARCH || searches === undefined);
  const billing = gemini.decodeBilling(renamed(usage), model, { webSearches: searches ?? 0, hasOtherSources });
  return unlessEmpty({ ...billing, unknownCounts: unknownCountsIn(usage, KNOWN_COUNTS) });
}

export function encodeUsage(usage: Usage, original: unknown): JsonObject {
  const audio = (tokens: number | undefined) => (tokens === undefined ? undefined : [{ modality: 'audio', tokens }]);
  return defined({
    ...omit(asObject(original), 'total_tool_use_tokens', 'tool_use_tokens_by_modality', 'cached_tokens_by_modality'),
    total_input_tokens: usage.inputTokens,
    total_output_tokens: less(usage.outputTokens, usage.reasoningTokens),
    total_thought_tokens: usage.reasoningTokens,
    total_cached_tokens: usage.cacheReadTokens,
    total_tokens: sum(usage.inputTokens, usage.outputTokens),
    input_tokens_by_modality: audio(usage.inputAudioTokens),
    output_tokens_by_modality: audio(usage.outputAudioTokens),
  });
}

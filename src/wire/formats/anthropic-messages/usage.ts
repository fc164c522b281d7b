import type { Billing, Usage } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { less, sum, unitsOf, usageOf } from '../../shared/answer.js';
import { asObject, asObjects, asText, defined, isObject, omit, unlessEmpty } from '../../shared/json.js';
import { unknownCountsIn } from '../../shared/unknown-usage.js';
import { type Refusals, unbilledRefusals } from './refusals.js';

/** The top-level usage excludes compaction, and after a fallback it covers only the last model. */
function requestsIn(wire: JsonObject, ...others: string[]): JsonObject[] {
  const iterations = (...types: unknown[]) => asObjects(wire.iterations).filter(({ type }) => types.includes(type));
  const sampled = iterations('message', 'fallback_message');
  return [...(sampled.length > 0 ? sampled : [wire]), ...iterations(...others)];
}

export function decodeUsage(wire: unknown): Usage | undefined {
  return isObject(wire) ? usageIn(requestsIn(wire, 'compaction'), wire.output_tokens_details) : undefined;
}

const KNOWN_COUNTS = new Set([
  'input_tokens',
  'output_tokens',
  'thinking_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
  'ephemeral_5m_input_tokens',
  'ephemeral_1h_input_tokens',
  'web_search_requests',
  'web_fetch_requests',
  'fallback_credit',
]);
const KNOWN_ITERATIONS: unknown[] = ['message', 'fallback_message', 'compaction', 'advisor_message'];
/** Inference that is restricted to a region has a surcharge. */
const GLOBAL_GEOS = [undefined, 'global', 'not_available'];

export function decodeBilling(wire: unknown, refusals: Refusals): Billing | undefined {
  if (!isObject(wire)) return undefined;
  const requests = requestsIn(wire, 'compaction', 'advisor_message');
  const unbilled = unbilledRefusals(requestsIn(wire), refusals);
  const billedUsage = (request: JsonObject) => (unbilled.requests.has(request) ? {} : (usageIn([request]) ?? {}));
  const mayCostMore =
    !unbilled.isCertain ||
    !GLOBAL_GEOS.includes(asText(wire.inference_geo)) ||
    asObjects(wire.iterations).some(({ type }) => !KNOWN_ITERATIONS.includes(type));
  return unlessEmpty<Billing>({
    units: wire.server_tool_use
      ? unitsOf({ web_searches: asObject(wire.server_tool_use).web_search_requests })
      : undefined,
    requests:
      requests.length > 1 || unbilled.requests.size > 0
        ? requests.map((each) => defined({ model: asText(each.model), usage: billedUsage(each) }))
        : undefined,
    unlisted: (wire.speed ?? 'standard') !== 'standard' ? 'mode' : mayCostMore ? 'extra' : undefined,
    unknownCounts: unknownCountsIn(wire, KNOWN_COUNTS),
  });
}

function usageIn(entries: JsonObject[], outputDetails?: unknown): Usage | undefined {
  const total = (field: string) => sum(...entries.map((entry) => entry[field]));
  const cacheReadTokens = total('cache_read_input_tokens');
  const cacheCreationTokens = total('cache_creation_input_tokens');
  return usageOf({
    inputTokens: sum(total('input_tokens'), cacheReadTokens, cacheCreationTokens),
    outputTokens: total('output_tokens'),
    cacheReadTokens,
    cacheCreationTokens,
    cacheCreation1hTokens: sum(...entries.map((entry) => asObject(entry.cache_creation).ephemeral_1h_input_tokens)),
    reasoningTokens: asObject(outputDetails).thinking_tokens,
  });
}

/** The SDK requires input and output counts, so an unknown count is written as 0. */
export function encodeUsage(usage: Usage, original: unknown): JsonObject {
  const { cacheReadTokens, cacheCreationTokens, cacheCreation1hTokens: forAnHour, reasoningTokens } = usage;
  const briefly = less(cacheCreationTokens, forAnHour) ?? 0;
  return defined({
    ...omit(asObject(original), 'iterations'),
    input_tokens: less(usage.inputTokens, cacheReadTokens, cacheCreationTokens) ?? 0,
    output_tokens: usage.outputTokens ?? 0,
    cache_read_input_tokens: cacheReadTokens ?? null,
    cache_creation_input_tokens: cacheCreationTokens ?? null,
    cache_creation:
      forAnHour === undefined
        ? undefined
        : { ephemeral_5m_input_tokens: briefly, ephemeral_1h_input_tokens: forAnHour },
    output_tokens_details: reasoningTokens === undefined ? undefined : { thinking_tokens: reasoningTokens },
  });
}

/* Which refusals Anthropic bills: platform.claude.com/docs/en/build-with-claude/refusals-and-fallback/pricing */
import type { JsonObject } from '../../format.js';
import { isObject } from '../../shared/json.js';

const FREE: unknown[] = ['cyber', 'cryptanalysis', 'general_harms', null];
const BILLED: unknown[] = ['bio', 'frontier_llm', 'reasoning_extraction'];

/** What a message reports about the models that refused to answer. */
export interface Refusals {
  /** The `trigger` of each `fallback` block, in order. */
  triggers: unknown[];
  /** The message itself, or the delta that ends its stream. */
  stop: JsonObject;
}

/**
 * The `requests` that a model refused before any output, and that are not known to be billed. `isCertain` is false if
 * one of them has an unknown category, and so may be billed after all.
 */
export function unbilledRefusals(requests: JsonObject[], { triggers, stop }: Refusals) {
  const unbilled = { requests: new Set<JsonObject>(), isCertain: true };
  const models = byModel(requests);
  for (const [index, ofModel] of models.entries()) {
    const isLast = index === models.length - 1;
    if ((isLast && stop.stop_reason !== 'refusal') || ofModel.some(({ output_tokens }) => output_tokens)) continue;
    const details = isLast ? stop.stop_details : triggers[index];
    const category = isObject(details) ? (details.category ?? null) : undefined;
    if (BILLED.includes(category)) continue;
    unbilled.isCertain &&= FREE.includes(category);
    for (const request of ofModel) unbilled.requests.add(request);
  }
  return unbilled;
}

/** Groups consecutive requests by model. One model may make several requests, as when it runs a server tool. */
function byModel(requests: JsonObject[]): JsonObject[][] {
  const groups: JsonObject[][] = [];
  for (const [index, request] of requests.entries()) {
    const before = requests[index - 1];
    if (before && before.model === request.model && before.type === request.type) groups.at(-1)?.push(request);
    else groups.push([request]);
  }
  return groups;
}

import type { Billing, LLMResponse } from '../../../core/model.js';
import { readEmbeddedFailure } from '../../failure.js';
import type { Failure, JsonObject, WireFormat, WireRequest } from '../../format.js';
import {
  cacheMissOf,
  FinishReasonMap,
  nowInSeconds,
  type Reported,
  respond,
  unitsOf,
  usageChanged,
} from '../../shared/answer.js';
import { editBlocks, readBlocks } from '../../shared/blocks.js';
import { madeUpId } from '../../shared/events.js';
import { asCount, asObject, asObjects, asText, defined, isObject, unlessEmpty } from '../../shared/json.js';
import { unknownCountsIn } from '../../shared/unknown-usage.js';
import { decodeBilling, decodeUsage, encodeUsage, usageNames } from '../openai-common/common.js';
import { ITEMS, otherOutputIn } from './items.js';

const USAGE = usageNames('input_tokens', 'output_tokens');
const FINISH_REASONS = new FinishReasonMap({ completed: 'stop', max_output_tokens: 'length' });

/** Undefined for a response that failed or is still running. */
function rawFinishReasonOf({ status, incomplete_details }: JsonObject): string | undefined {
  if (status === 'incomplete') return asText(asObject(incomplete_details).reason) ?? status;
  return status === 'completed' || status === 'cancelled' ? status : undefined;
}

/** The hosted tools that are charged separately but have no rate in the price list. */
const UNLISTED_TOOLS = ['image_generation', 'code_interpreter'];
const KNOWN_TOOL_USAGE = new Set(['web_search']);

/**
 * The charges for hosted tool calls. `tool_usage` says how many web searches are billed. Without it, every search
 * counts, but opening or scanning a page that a search found is free.
 */
export function toolChargesOf({ output, tool_usage }: JsonObject): Billing | undefined {
  const calls = asObjects(output).filter(({ type, status }) => type !== 'message' && status !== 'failed');
  if (calls.length === 0 && !tool_usage) return undefined;
  const count = (name: string) =>
    calls.filter(({ type, action }) => type === `${name}_call` && (asObject(action).type ?? 'search') === 'search')
      .length;
  const searches = asCount(asObject(asObject(tool_usage).web_search).num_requests) ?? count('web_search');
  const hasOthers = UNLISTED_TOOLS.some(count) || unknownCountsIn(tool_usage, KNOWN_TOOL_USAGE);
  return unlessEmpty({
    units: unitsOf({ web_searches: searches, storage_searches: count('file_search') }),
    unlisted: hasOthers ? ('extra' as const) : undefined,
  });
}

export function reportedIn(body: JsonObject, hasCalls: boolean, charges = toolChargesOf(body)): Reported {
  const bill = decodeBilling(body.usage, USAGE);
  const word = rawFinishReasonOf(body);
  const { reason: missReason, cache_missed_tokens } = asObject(body.prompt_cache_diagnostics);
  return {
    cacheMiss: missReason ? cacheMissOf(missReason, cache_missed_tokens) : undefined,
    id: body.id,
    model: body.model,
    serviceTier: body.service_tier,
    usage: decodeUsage(body.usage, USAGE),
    billing: bill && charges ? { ...charges, ...bill } : (bill ?? charges),
    finishReason: word === 'completed' && hasCalls ? 'tool_calls' : FINISH_REASONS.read(word),
    finishReasons: word ? [word] : [],
  };
}

export function failureOf(body: JsonObject): Failure | undefined {
  return body.error || body.status === 'failed' ? readEmbeddedFailure({ error: body.error }) : undefined;
}

export const decodeResponse: WireFormat['decodeResponse'] = (body) => {
  if (!isObject(body) || !(Array.isArray(body.output) || body.error)) return undefined;
  const output = readBlocks(asObjects(body.output), ITEMS, otherOutputIn);
  const response = respond(output, reportedIn(body, output.toolCalls.length > 0));
  const failure = failureOf(body);
  return failure ? { response, failure } : { response };
};

export function blankResponse({ body }: WireRequest): JsonObject {
  const head = { id: madeUpId('resp_'), object: 'response', created_at: nowInSeconds(), model: body.model ?? '' };
  return { ...head, status: 'in_progress', error: null, incomplete_details: null, output: [], tools: body.tools ?? [] };
}

/** Some servers repeat the text in `output_text`, which the SDK otherwise works out itself. */
export function withOutput(body: JsonObject, output: JsonObject[]): JsonObject {
  if (typeof body.output_text !== 'string') return { ...body, output };
  return { ...body, output, output_text: readBlocks(output, ITEMS).content ?? '' };
}

function statusFor(reason: string, body: JsonObject): JsonObject {
  const word = FINISH_REASONS.write(reason === 'tool_calls' ? 'stop' : reason);
  if (word === rawFinishReasonOf(body)) return {};
  if (word === 'completed') return { status: word, incomplete_details: null };
  return { status: 'incomplete', incomplete_details: { reason: word } };
}

/** The body with the usage, id and model of `response`, and with the status for `reason` if there is one. */
export function conclude(body: JsonObject, response: LLMResponse, reason: string | undefined): JsonObject {
  const { id, model, usage } = response;
  const recounted = usageChanged(usage, decodeUsage(body.usage, USAGE));
  const details = { input_tokens_details: { cached_tokens: 0 }, output_tokens_details: { reasoning_tokens: 0 } };
  return {
    ...body,
    // Clients of this format assume that the details are present.
    ...defined({ id, model, usage: recounted ? { ...details, ...encodeUsage(usage, USAGE, body.usage) } : undefined }),
    ...(reason !== undefined && statusFor(reason, body)),
  };
}

export function encodeResponse(response: LLMResponse, request: WireRequest, original?: unknown): JsonObject {
  const body = isObject(original) ? original : { ...blankResponse(request), status: 'completed' };
  return conclude(
    withOutput(body, editBlocks(asObjects(body.output), response, ITEMS)),
    response,
    response.finishReason,
  );
}

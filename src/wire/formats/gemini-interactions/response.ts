import type { LLMResponse } from '../../../core/model.js';
import { readEmbeddedFailure } from '../../failure.js';
import type { Failure, JsonObject, WireFormat, WireRequest } from '../../format.js';
import { FinishReasonMap, finishReasonFor, type Reported, respond, usageChanged } from '../../shared/answer.js';
import { editBlocks, readBlocks } from '../../shared/blocks.js';
import { madeUpId } from '../../shared/events.js';
import { asObjects, asText, defined, firstOf, isObject, omit, sameJson } from '../../shared/json.js';
import { otherOutputIn, STEPS, stepsOf } from './steps.js';
import { chargedToolOf, decodeBilling, decodeUsage, encodeUsage } from './usage.js';

const STATUSES = new FinishReasonMap({ completed: 'stop', requires_action: 'tool_calls', incomplete: 'length' });

/** Undefined for an interaction that failed or is still running. */
export function rawFinishReasonOf(status: unknown): string | undefined {
  return status === 'queued' || status === 'in_progress' || status === 'failed' ? undefined : asText(status);
}

export function reportedIn(body: JsonObject, hasCalls: boolean, chargedTools: string[]): Reported {
  const word = rawFinishReasonOf(body.status);
  return {
    id: body.id,
    model: body.model,
    serviceTier: body.service_tier,
    usage: decodeUsage(body.usage),
    billing: decodeBilling(body.usage, body.model, chargedTools),
    finishReason: word === 'completed' && hasCalls ? 'tool_calls' : STATUSES.read(word),
    finishReasons: word ? [word] : [],
  };
}

export function failureOf(body: JsonObject): Failure | undefined {
  if (!body.error && body.status !== 'failed') return undefined;
  const ofStep = asObjects(body.steps).find(({ error }) => error)?.error;
  return readEmbeddedFailure({ error: body.error ?? firstOf(body.errors) ?? ofStep });
}

export const decodeResponse: WireFormat['decodeResponse'] = (body) => {
  if (!isObject(body)) return undefined;
  // An interaction that has not started has no steps.
  if (!(Array.isArray(body.steps ?? body.outputs) || body.error || (body.id && asText(body.status)))) return undefined;
  const [, steps] = stepsOf(body);
  const output = readBlocks(steps, STEPS, otherOutputIn);
  const response = respond(output, reportedIn(body, output.toolCalls.length > 0, steps.flatMap(chargedToolOf)));
  const failure = failureOf(body);
  return failure ? { response, failure } : { response };
};

export function blankInteraction({ body }: WireRequest, { id, model }: Partial<LLMResponse>): JsonObject {
  return { id: id ?? madeUpId('v1_'), object: 'interaction', model: model ?? body.model, status: 'in_progress' };
}

/** Keeps the provider's status if it still means `reason`. A reason with no matching status becomes `incomplete`. */
export function statusFor(reason: string, original: unknown, hadCalls: boolean): string {
  if (original === 'completed' && hadCalls && reason === 'tool_calls') return original;
  const status = STATUSES.write(reason, original);
  return status === reason && status !== original ? 'incomplete' : status;
}

export function encodeResponse(response: LLMResponse, request: WireRequest, original?: unknown): JsonObject {
  let body = isObject(original) ? original : { ...blankInteraction(request, response), steps: [] };
  const [input, output] = stepsOf(body);
  const edited = editBlocks(output, response, STEPS);
  // The SDK recomputes `output_text` from the steps.
  if (!sameJson(edited, output)) body = { ...omit(body, 'outputs', 'output_text'), steps: [...input, ...edited] };
  const { id, model, usage, finishReason, toolCalls } = response;
  const hadCalls = output.some(({ type }) => type === 'function_call');
  const reason = finishReasonFor(finishReason, hadCalls, toolCalls.length > 0);
  const status = isObject(original) && !finishReason ? undefined : statusFor(reason, body.status, hadCalls);
  const recounted = usageChanged(usage, decodeUsage(body.usage)) ? encodeUsage(usage, body.usage) : undefined;
  return { ...body, ...defined({ id, model, status, usage: recounted }) };
}

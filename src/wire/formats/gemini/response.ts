import type { LLMResponse, OtherOutput } from '../../../core/model.js';
import { failureIn } from '../../failure.js';
import type { ChatCodec, JsonObject, WireFormat } from '../../format.js';
import { FinishReasonMap, respond, usageChanged } from '../../shared/answer.js';
import { editBlocks, readBlocks } from '../../shared/blocks.js';
import { madeUpId } from '../../shared/events.js';
import { asCount, asObject, asObjects, asText, defined, isObject, omit } from '../../shared/json.js';
import { modelInUrl } from '../../shared/model-url.js';
import { PARTS } from './parts.js';
import { isStreamMethod } from './request.js';
import { decodeBilling, decodeUsage, encodeUsage, groundingOf, serviceTierOf } from './usage.js';

const FINISH_REASONS = new FinishReasonMap({
  STOP: 'stop',
  MAX_TOKENS: 'length',
  SAFETY: 'content_filter',
  RECITATION: 'content_filter',
  BLOCKLIST: 'content_filter',
  PROHIBITED_CONTENT: 'content_filter',
  SPII: 'content_filter',
  IMAGE_SAFETY: 'content_filter',
  IMAGE_PROHIBITED_CONTENT: 'content_filter',
  IMAGE_RECITATION: 'content_filter',
  MODEL_ARMOR: 'content_filter',
});

/** Gemini says STOP after a tool call too. */
export function finishReasonOf(word: string | undefined, hasCalls: boolean): string | undefined {
  return word === 'STOP' && hasCalls ? 'tool_calls' : FINISH_REASONS.read(word);
}

/** A blocked prompt gets no candidate, only this reason. */
export function blockReasonOf(body: JsonObject): string | undefined {
  return asText(asObject(body.promptFeedback).blockReason);
}

export function partsIn(candidate: JsonObject): JsonObject[] {
  return asObjects(asObject(candidate.content).parts);
}

export function indexOf(candidate: JsonObject): number {
  return asCount(candidate.index) ?? 0;
}

/** The parts that have no neutral type, and all parts of the candidates after the first. */
export function otherOutputIn(body: JsonObject): OtherOutput[] {
  return asObjects(body.candidates).flatMap((candidate) => {
    const choice = indexOf(candidate);
    return partsIn(candidate).flatMap((part): OtherOutput | [] => {
      const type = PARTS.kindOf(part);
      if (!type) return { choice, block: part };
      if (choice === 0) return [];
      return {
        choice,
        block: type === 'tool_call' ? { type: 'function_call', ...PARTS.callOf(part, 0) } : { type, text: part.text },
      };
    });
  });
}

/** Without `alt=sse`, the streaming method answers with a list of its chunks. */
function joinChunks(chunks: JsonObject[]): JsonObject {
  const candidates = new Map<number, { fields: JsonObject; parts: JsonObject[] }>();
  for (const candidate of chunks.flatMap((chunk) => asObjects(chunk.candidates))) {
    const { fields, parts = [] } = candidates.get(indexOf(candidate)) ?? {};
    parts.push(...partsIn(candidate));
    candidates.set(indexOf(candidate), { fields: { ...fields, ...candidate }, parts });
  }
  const joined = [...candidates.values()].map(({ fields, parts }) => withParts(fields, parts));
  const body = chunks.reduce((all, chunk) => Object.assign(all, chunk), {});
  return joined.length > 0 ? { ...body, candidates: joined } : body;
}

export const decodeResponse: WireFormat['decodeResponse'] = (reply) => {
  const body = Array.isArray(reply) ? joinChunks(asObjects(reply)) : asObject(reply);
  if (!(Array.isArray(body.candidates) || body.promptFeedback || body.usageMetadata || body.error)) return undefined;
  const candidates = asObjects(body.candidates);
  const first = asObject(candidates[0]);
  const output = readBlocks(partsIn(first), PARTS);
  output.other = [...(output.other ?? []), ...otherOutputIn(body).filter(({ choice }) => choice)];
  const blocked = blockReasonOf(body);
  const response = respond(output, {
    id: body.responseId,
    model: body.modelVersion,
    serviceTier: serviceTierOf(body.usageMetadata),
    usage: decodeUsage(body.usageMetadata),
    billing: decodeBilling(body.usageMetadata, body.modelVersion, groundingOf(first)),
    finishReason: blocked ? 'content_filter' : finishReasonOf(asText(first.finishReason), output.toolCalls.length > 0),
    finishReasons: blocked ? [blocked] : candidates.flatMap(({ finishReason }) => asText(finishReason) ?? []),
  });
  const failure = failureIn(body);
  return failure ? { response, failure } : { response };
};

/** Many clients read `parts[0]` without checking, so an empty candidate gets an empty text part, as Gemini's own do. */
export function withParts(candidate: JsonObject, parts: JsonObject[]): JsonObject {
  const content = { role: 'model', ...asObject(candidate.content), parts: parts.length > 0 ? parts : [{ text: '' }] };
  return { ...candidate, content };
}

/** Like `withParts`, but also drops the log probabilities, which would reveal the old text. */
export function withEditedParts(candidate: JsonObject, parts: JsonObject[]): JsonObject {
  return withParts(omit(candidate, 'logprobsResult'), parts);
}

/** The body with the given first candidate, and with the finish reason, usage, id and model of `response`. */
export function conclude(body: JsonObject, candidate: JsonObject, response: LLMResponse): JsonObject {
  const { id, model, usage, finishReason = finishReasonOf(asText(candidate.finishReason), false) } = response;
  const recounted = usageChanged(usage, decodeUsage(body.usageMetadata));
  const usageMetadata = recounted ? encodeUsage(usage, body.usageMetadata) : undefined;
  const head = { ...body, ...defined({ responseId: id, modelVersion: model, usageMetadata }) };
  if (blockReasonOf(body) && finishReason === 'content_filter' && partsIn(candidate).length === 0) return head;
  const reason = finishReason === undefined || finishReason === 'tool_calls' ? 'stop' : finishReason;
  const finished = { ...candidate, finishReason: FINISH_REASONS.write(reason, candidate.finishReason) };
  const first = candidate.finishReason || candidate.content ? finished : withParts(finished, []);
  const others = asObjects(body.candidates).slice(1);
  return { ...(blockReasonOf(body) ? omit(head, 'promptFeedback') : head), candidates: [first, ...others] };
}

/** Gemini 3 and later reject a turn whose first call is unsigned. This signature is for calls that no model made. */
export function placeholderSignature(url: URL): string | undefined {
  const generation = Number(/^gemini-(\d+)/.exec(modelInUrl(url) ?? '')?.[1]);
  return generation >= 3 ? 'skip_thought_signature_validator' : undefined;
}

/** Only the first call of a turn is signed, whichever that is after an edit. */
function keepSignature(parts: JsonObject[], originals: JsonObject[], url: URL): JsonObject[] {
  const thoughtSignature = originals.find((part) => part.functionCall)?.thoughtSignature ?? placeholderSignature(url);
  const first = parts.find((part) => part.functionCall);
  return thoughtSignature ? parts.map((part) => (part === first ? { thoughtSignature, ...part } : part)) : parts;
}

export function blankBody(url: URL): JsonObject {
  return defined({ modelVersion: modelInUrl(url), responseId: madeUpId('') });
}

export const encodeResponse: ChatCodec['encodeResponse'] = (response, { url }, original) => {
  const given = Array.isArray(original) ? joinChunks(asObjects(original)) : original;
  const body = isObject(given) ? given : blankBody(url);
  const [first = { index: 0 }] = asObjects(asObject(body).candidates);
  const before = partsIn(first);
  const parts = editBlocks(before, response, PARTS);
  const whole = conclude(
    body,
    parts === before ? first : withEditedParts(first, keepSignature(parts, before, url)),
    response,
  );
  return isStreamMethod(url) && url.searchParams.get('alt') !== 'sse' ? [whole] : whole;
};

const STATUS_NAMES: Record<number, string> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  503: 'UNAVAILABLE',
  504: 'DEADLINE_EXCEEDED',
};

export function encodeError(message: string, status: number, code: string): JsonObject {
  const name = STATUS_NAMES[status] ?? (status >= 500 ? 'INTERNAL' : 'INVALID_ARGUMENT');
  const details = [{ '@type': 'type.googleapis.com/google.rpc.ErrorInfo', reason: code }];
  return { error: { code: status, message, status: name, details } };
}

import type { LLMResponse } from '../../../core/model.js';
import { failureIn } from '../../failure.js';
import type { JsonObject, WireFormat, WireRequest } from '../../format.js';
import { cacheMissOf, FinishReasonMap, finishReasonFor, respond, usageChanged } from '../../shared/answer.js';
import { type BlockCodec, editBlocks, readBlocks } from '../../shared/blocks.js';
import { madeUpId } from '../../shared/events.js';
import { asObject, asObjects, asText, defined, isObject } from '../../shared/json.js';
import { argumentsObject } from '../../shared/tool-arguments.js';
import { modelOf } from './request.js';
import { decodeBilling, decodeUsage, encodeUsage } from './usage.js';

export const STOP_REASONS = new FinishReasonMap({
  end_turn: 'stop',
  stop_sequence: 'stop',
  max_tokens: 'length',
  model_context_window_exceeded: 'length',
  tool_use: 'tool_calls',
  refusal: 'content_filter',
});

export const BLOCKS: BlockCodec = {
  kindOf({ type }) {
    if (type === 'thinking') return 'reasoning';
    if (type === 'tool_use') return 'tool_call';
    return type === 'text' ? type : undefined;
  },
  textOf: (block) => asText(block.text) ?? asText(block.thinking) ?? '',
  callOf: ({ id, name, input }, position) => ({
    id: asText(id) ?? `toolu_${position}`,
    name: asText(name) ?? '',
    arguments: input ?? {},
  }),
  withText(kind, text, original) {
    if (kind === 'reasoning') return { type: 'thinking', signature: '', ...original, thinking: text };
    // The API refuses an empty text block when the app sends the turn back.
    return text === '' ? undefined : { type: 'text', ...original, text };
  },
  withCall: ({ id, name, arguments: input }, original) => ({
    type: 'tool_use',
    ...original,
    id,
    name,
    input: argumentsObject(input),
  }),
};

export function cacheMissIn({ diagnostics }: JsonObject) {
  const { type, cache_missed_input_tokens } = asObject(asObject(diagnostics).cache_miss_reason);
  return diagnostics ? cacheMissOf(type, cache_missed_input_tokens) : undefined;
}

export const decodeResponse: WireFormat['decodeResponse'] = (body) => {
  if (!isObject(body) || !(Array.isArray(body.content) || body.error)) return undefined;
  const word = asText(body.stop_reason);
  const triggers = asObjects(body.content).flatMap(({ type, trigger }) => (type === 'fallback' ? [trigger] : []));
  const response = respond(readBlocks(asObjects(body.content), BLOCKS), {
    id: body.id,
    model: body.model,
    serviceTier: asObject(body.usage).service_tier,
    usage: decodeUsage(body.usage),
    billing: decodeBilling(body.usage, { triggers, stop: body }),
    cacheMiss: cacheMissIn(body),
    finishReason: STOP_REASONS.read(word),
    finishReasons: word ? [word] : [],
  });
  const failure = failureIn(body);
  return failure ? { response, failure } : { response };
};

export function blankMessage(request: WireRequest): JsonObject {
  const head = { id: madeUpId('msg_'), type: 'message', role: 'assistant', model: modelOf(request) ?? '' };
  return { ...head, content: [], stop_reason: null, stop_sequence: null, usage: encodeUsage({}, undefined) };
}

/** Sets the stop reason of a message, or of the delta that ends one, to match its edited output. */
export function withStop(wire: JsonObject, wanted: string | undefined, hadCalls: boolean, hasCalls: boolean) {
  const reason = finishReasonFor(wanted ?? STOP_REASONS.read(asText(wire.stop_reason)), hadCalls, hasCalls);
  const word = STOP_REASONS.write(reason, wire.stop_reason);
  return word === wire.stop_reason ? wire : { ...wire, stop_reason: word, stop_sequence: null };
}

export function encodeResponse(response: LLMResponse, request: WireRequest, original?: unknown): JsonObject {
  const body = isObject(original) ? original : blankMessage(request);
  const blocks = asObjects(body.content);
  const { id, model, usage, finishReason, toolCalls } = response;
  const hadCalls = blocks.some(({ type }) => type === 'tool_use');
  const recounted = usageChanged(usage, decodeUsage(body.usage)) ? encodeUsage(usage, body.usage) : undefined;
  return {
    ...withStop(body, finishReason, hadCalls, toolCalls.length > 0),
    ...defined({ id, model, usage: recounted }),
    content: editBlocks(blocks, response, BLOCKS),
  };
}

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  429: 'rate_limit_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

export function encodeError(message: string, status: number, code: string): JsonObject {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request_error');
  return { type: 'error', error: { type, message, details: { error_code: code } } };
}

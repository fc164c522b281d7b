import type { Billing, LLMResponse, Usage } from '../../../core/model.js';
import { decimal, failureIn } from '../../failure.js';
import type { JsonObject, WireFormat, WireRequest } from '../../format.js';
import {
  FinishReasonMap,
  finishReasonFor,
  less,
  type Reported,
  respond,
  usageChanged,
  usageOf,
} from '../../shared/answer.js';
import { type BlockCodec, editBlocks, readBlocks } from '../../shared/blocks.js';
import { asCount, asObject, asObjects, asText, defined, isObject, omit } from '../../shared/json.js';
import { argumentsText, parseArguments } from '../../shared/tool-arguments.js';

const FINISH_REASONS = new FinishReasonMap({
  'tool-calls': 'tool_calls',
  'content-filter': 'content_filter',
  interrupted: 'incomplete',
});
const UNIFIED = ['stop', 'length', 'content-filter', 'tool-calls', 'error', 'interrupted'];

export const BLOCKS: BlockCodec = {
  kindOf({ type, providerExecuted }) {
    if (type === 'tool-call') return providerExecuted ? undefined : 'tool_call';
    return type === 'text' || type === 'reasoning' ? type : undefined;
  },
  textOf: ({ text }) => asText(text) ?? '',
  callOf: ({ toolCallId, toolName, input }, position) => ({
    id: asText(toolCallId) ?? `call_${position}`,
    name: asText(toolName) ?? '',
    arguments: parseArguments(input),
  }),
  withText: (type, text, original) => (text || original?.providerMetadata ? { ...original, type, text } : undefined),
  withCall: ({ id, name, arguments: input }, original) => ({
    ...original,
    type: 'tool-call',
    toolCallId: id,
    toolName: name,
    input: argumentsText(input, original?.input),
  }),
};

/** Converts a provider-executed tool part to the shape that content capture understands. */
export function otherBlockOf(part: JsonObject): JsonObject {
  const { type, toolCallId: id, toolName: name, input, result } = part;
  if (type === 'tool-call') return { type: 'server_tool_use', id, name, input: parseArguments(input) };
  return type === 'tool-result' ? { type: 'server_tool_result', tool_use_id: id, result } : { type };
}

/** With the user's own key the gateway charges nothing, and the provider bills the gateway's `marketCost`. */
export function billingOf(providerMetadata: unknown): Billing | undefined {
  const { cost, marketCost } = asObject(asObject(providerMetadata).gateway);
  const [charged, listed] = [cost, marketCost].map((value) => asCount(value) ?? decimal(asText(value)));
  const usd = charged || (listed ?? charged);
  return usd === undefined ? undefined : { usd };
}

function decodeUsage(wire: unknown): Usage | undefined {
  const input = asObject(asObject(wire).inputTokens);
  const output = asObject(asObject(wire).outputTokens);
  return usageOf({
    inputTokens: input.total,
    outputTokens: output.total,
    cacheReadTokens: input.cacheRead,
    cacheCreationTokens: input.cacheWrite,
    cacheCreation1hTokens: asObject(asObject(asObject(wire).raw).cache_creation).ephemeral_1h_input_tokens,
    reasoningTokens: output.reasoning,
  });
}

function encodeUsage(usage: Usage): JsonObject {
  const { inputTokens, outputTokens, cacheReadTokens: cacheRead, cacheCreationTokens: cacheWrite } = usage;
  const reasoning = usage.reasoningTokens;
  return {
    inputTokens: defined({
      total: inputTokens,
      noCache: less(inputTokens, cacheRead, cacheWrite),
      cacheRead,
      cacheWrite,
    }),
    outputTokens: defined({ total: outputTokens, text: less(outputTokens, reasoning), reasoning }),
  };
}

/** Reads a whole response, or the part that ends a stream. */
export function reportIn({ finishReason, usage, providerMetadata }: JsonObject): Reported {
  const { unified, raw } = asObject(finishReason);
  const word = asText(raw) ?? asText(unified);
  // The SDK reports `other` for any reason that it does not know, so use the provider's raw reason instead.
  const isVague = unified === 'other' || (unified === 'error' && /malformed_/i.test(word ?? ''));
  const reason = FINISH_REASONS.read(isVague ? word : asText(unified));
  const finishReasons = word ? [word] : [];
  return { usage: decodeUsage(usage), billing: billingOf(providerMetadata), finishReason: reason, finishReasons };
}

/** Sets the finish reason and usage of a whole response, or of the part that ends a stream. */
export function withEnding(wire: JsonObject, reason: string, usage: Usage | undefined): JsonObject {
  const word = FINISH_REASONS.write(reason);
  const restated = { unified: UNIFIED.includes(word) ? word : 'other', raw: reason };
  return {
    ...wire,
    finishReason: reportIn(wire).finishReason === reason ? wire.finishReason : restated,
    usage: usage || !wire.usage ? encodeUsage(usage ?? {}) : wire.usage,
  };
}

export const decodeResponse: WireFormat['decodeResponse'] = (body) => {
  if (!isObject(body) || !(Array.isArray(body.content) || body.error)) return undefined;
  const { other, ...output } = readBlocks(asObjects(body.content), BLOCKS);
  const { id, modelId: model } = asObject(body.response);
  const others = other?.map(({ block }) => ({ block: otherBlockOf(block) }));
  return {
    response: respond({ ...output, other: others }, { id, model, ...reportIn(body) }),
    failure: failureIn(body),
  };
};

export function encodeResponse(response: LLMResponse, _request: WireRequest, original?: unknown): JsonObject {
  const body = asObject(original);
  const blocks = asObjects(body.content);
  const before = reportIn(body);
  const { id, model: modelId, usage, finishReason = before.finishReason, toolCalls } = response;
  const reason = finishReasonFor(finishReason, readBlocks(blocks, BLOCKS).toolCalls.length > 0, toolCalls.length > 0);
  return {
    warnings: [],
    ...withEnding(body, reason, usageChanged(usage, before.usage) ? usage : undefined),
    content: editBlocks(blocks, response, BLOCKS),
    // Drop `body`, because it is the provider's raw response and still has the content that was edited out.
    response: { ...omit(asObject(body.response), 'body'), ...defined({ id, modelId }) },
  };
}

const ERROR_TYPES: Record<number, string> = { 429: 'rate_limit_exceeded' };

/** Avoids the type `authentication_error`, because the SDK would replace our message with its own advice. */
export function encodeError(message: string, status: number, code: string): JsonObject {
  const type = ERROR_TYPES[status] ?? (status >= 500 ? 'internal_server_error' : 'invalid_request_error');
  return { error: { message, type, code } };
}

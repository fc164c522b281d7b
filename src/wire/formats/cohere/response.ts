import type { LLMResponse, Usage } from '../../../core/model.js';
import type { JsonObject, WireFormat, WireRequest } from '../../format.js';
import {
  FinishReasonMap,
  finishReasonFor,
  type Reported,
  respond,
  usageChanged,
  usageOf,
} from '../../shared/answer.js';
import { type BlockCodec, editBlocks, readBlocks } from '../../shared/blocks.js';
import { madeUpId } from '../../shared/events.js';
import { asObject, asObjects, asText, defined, isObject } from '../../shared/json.js';
import { decodeCall, encodeCall } from '../openai-chat/messages.js';

const FINISH_REASONS = new FinishReasonMap({
  COMPLETE: 'stop',
  STOP_SEQUENCE: 'stop',
  MAX_TOKENS: 'length',
  TOOL_CALL: 'tool_calls',
});

/** The message's `content` and `tool_calls`, as one list. */
const BLOCKS: BlockCodec = {
  kindOf(block) {
    if (isObject(block.function)) return 'tool_call';
    return block.type === 'thinking' ? 'reasoning' : block.type === 'text' ? 'text' : undefined;
  },
  textOf: ({ text, thinking }) => asText(text) ?? asText(thinking) ?? '',
  callOf: (block, position) => decodeCall(block, position) ?? { id: '', name: '', arguments: {} },
  withText(kind, text, original) {
    const type = kind === 'text' ? kind : 'thinking';
    return text ? { ...original, type, [type]: text } : undefined;
  },
  withCall: (call, original) => encodeCall(call, original ?? {}),
};

const blocksIn = ({ content, tool_calls }: JsonObject) => [...asObjects(content), ...asObjects(tool_calls)];

/** Prefers `billed_units`, because `tokens` also counts Cohere's own preamble, which is free. */
export function decodeUsage(wire: unknown): Usage | undefined {
  const { billed_units, tokens } = asObject(wire);
  const { input_tokens: inputTokens, output_tokens: outputTokens } = asObject(billed_units ?? tokens);
  return usageOf({ inputTokens, outputTokens });
}

/** Reads a whole response, or the delta that ends a stream. */
export function reportIn({ finish_reason, usage }: JsonObject): Reported {
  const word = asText(finish_reason);
  return { finishReason: FINISH_REASONS.read(word), finishReasons: word ? [word] : [], usage: decodeUsage(usage) };
}

/** Sets the finish reason and usage of a whole response, or of the delta that ends a stream. */
export function withEnding(wire: JsonObject, reason: string, usage: Usage | undefined): JsonObject {
  const counts = { input_tokens: usage?.inputTokens ?? 0, output_tokens: usage?.outputTokens ?? 0 };
  // The SDK rejects an unknown finish reason, and Cohere has none for a content filter.
  const word = FINISH_REASONS.write(reason, wire.finish_reason);
  return {
    ...wire,
    finish_reason: /^[A-Z_]+$/.test(word) ? word : 'COMPLETE',
    usage: usage || !wire.usage ? { billed_units: counts, tokens: counts } : wire.usage,
  };
}

export const decodeResponse: WireFormat['decodeResponse'] = (body) => {
  if (!isObject(body) || !(isObject(body.message) || body.finish_reason)) return undefined;
  return {
    response: respond(readBlocks(blocksIn(asObject(body.message)), BLOCKS), { id: body.id, ...reportIn(body) }),
  };
};

export function encodeResponse(response: LLMResponse, _request: WireRequest, original?: unknown): JsonObject {
  const body = asObject(original);
  const message = asObject(body.message);
  const before = reportIn(body);
  const { id = body.id ?? madeUpId(''), usage, finishReason = before.finishReason, toolCalls } = response;
  const reason = finishReasonFor(finishReason, asObjects(message.tool_calls).length > 0, toolCalls.length > 0);
  const blocks = editBlocks(blocksIn(message), response, BLOCKS);
  const calls = blocks.filter((block) => block.function);
  const content = blocks.filter((block) => !block.function);
  return {
    ...withEnding(body, reason, usageChanged(usage, before.usage) ? usage : undefined),
    id,
    message: defined({ ...message, role: 'assistant', content, tool_calls: calls.length > 0 ? calls : undefined }),
  };
}

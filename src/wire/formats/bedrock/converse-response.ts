import type { LLMResponse, Usage } from '../../../core/model.js';
import type { JsonObject, WireFormat, WireRequest } from '../../format.js';
import {
  FinishReasonMap,
  finishReasonFor,
  less,
  type Reported,
  respond,
  sum,
  usageChanged,
  usageOf,
} from '../../shared/answer.js';
import { type BlockCodec, editBlocks, readBlocks } from '../../shared/blocks.js';
import { asObject, asObjects, asText, defined, isObject } from '../../shared/json.js';
import { argumentsObject } from '../../shared/tool-arguments.js';

export const STOP_REASONS = new FinishReasonMap({
  end_turn: 'stop',
  stop_sequence: 'stop',
  tool_use: 'tool_calls',
  max_tokens: 'length',
  model_context_window_exceeded: 'length',
  content_filtered: 'content_filter',
  guardrail_intervened: 'content_filter',
});

const reasoningIn = (block: JsonObject | undefined) => asObject(block?.reasoningContent).reasoningText;

/** Bedrock runs some tools itself. */
export const isAppTool = (toolUse: unknown) => isObject(toolUse) && toolUse.type !== 'server_tool_use';

const BLOCKS: BlockCodec = {
  kindOf(block) {
    if (isAppTool(block.toolUse)) return 'tool_call';
    if (reasoningIn(block)) return 'reasoning';
    return typeof block.text === 'string' ? 'text' : undefined;
  },
  textOf: (block) => asText(block.text) ?? asText(asObject(reasoningIn(block)).text) ?? '',
  callOf({ toolUse }, position) {
    const { toolUseId, name, input = {} } = asObject(toolUse);
    return { id: asText(toolUseId) ?? `tooluse_${position}`, name: asText(name) ?? '', arguments: input };
  },
  withText(kind, text, original) {
    if (kind === 'reasoning')
      return { reasoningContent: { reasoningText: { ...asObject(reasoningIn(original)), text } } };
    // Bedrock refuses a blank block when the app sends the turn back.
    return text === '' ? undefined : { text };
  },
  withCall: ({ id, name, arguments: input }, original) => ({
    toolUse: { ...asObject(original?.toolUse), toolUseId: id, name, input: argumentsObject(input) },
  }),
};

/** Bedrock's input count excludes the cached tokens. */
function decodeUsage(wire: unknown): Usage | undefined {
  const { inputTokens, outputTokens, cacheReadInputTokens, cacheWriteInputTokens, cacheDetails } = asObject(wire);
  return usageOf({
    inputTokens: sum(inputTokens, cacheReadInputTokens, cacheWriteInputTokens),
    outputTokens,
    cacheReadTokens: cacheReadInputTokens,
    cacheCreationTokens: cacheWriteInputTokens,
    cacheCreation1hTokens: asObjects(cacheDetails).find(({ ttl }) => ttl === '1h')?.inputTokens,
  });
}

/** The SDKs require the first three fields, so an unknown count is written as 0. */
export function encodeUsage({
  inputTokens,
  outputTokens = 0,
  cacheReadTokens,
  cacheCreationTokens,
}: Usage): JsonObject {
  return defined({
    inputTokens: less(inputTokens, cacheReadTokens, cacheCreationTokens) ?? 0,
    outputTokens,
    totalTokens: sum(inputTokens, outputTokens),
    cacheReadInputTokens: cacheReadTokens,
    cacheWriteInputTokens: cacheCreationTokens,
  });
}

/** Reads a whole response, or a stream's `messageStop` and `metadata` merged together. */
export function reportIn({ stopReason, usage, serviceTier, performanceConfig, trace }: JsonObject): Reported {
  const word = asText(stopReason);
  return {
    // A prompt router says which model it chose, by its ARN.
    model: asText(asObject(asObject(trace).promptRouter).invokedModelId)?.replace(/.*\//, ''),
    serviceTier: asObject(serviceTier).type,
    finishReason: STOP_REASONS.read(word),
    finishReasons: word ? [word] : [],
    usage: decodeUsage(usage),
    billing: asObject(performanceConfig).latency === 'optimized' ? { unlisted: 'mode' } : undefined,
  };
}

const messageIn = (body: JsonObject) => asObject(asObject(body.output).message);

export const decodeResponse: WireFormat['decodeResponse'] = (body) => {
  if (!isObject(body) || !(isObject(body.output) || body.stopReason)) return undefined;
  return { response: respond(readBlocks(asObjects(messageIn(body).content), BLOCKS), reportIn(body)) };
};

export function encodeResponse(response: LLMResponse, _request: WireRequest, original?: unknown): JsonObject {
  const body = isObject(original) ? original : { usage: encodeUsage({}), metrics: { latencyMs: 0 } };
  const blocks = asObjects(messageIn(body).content);
  const before = reportIn(body);
  const { usage, finishReason = before.finishReason, toolCalls } = response;
  const reason = finishReasonFor(finishReason, readBlocks(blocks, BLOCKS).toolCalls.length > 0, toolCalls.length > 0);
  return {
    ...body,
    output: { message: { role: 'assistant', ...messageIn(body), content: editBlocks(blocks, response, BLOCKS) } },
    stopReason: STOP_REASONS.write(reason, asObject(original).stopReason),
    usage: usageChanged(usage, before.usage) ? encodeUsage(usage) : body.usage,
  };
}

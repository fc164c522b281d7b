import { ATTRIBUTE } from '../../telemetry/names.js';
import { SCORE_ATTRIBUTES } from './scores.js';
import { CONTEXT_PARTS, type Values } from './span.js';

const USED = new Set<string>([
  ...[ATTRIBUTE.operation, ATTRIBUTE.outcome, ATTRIBUTE.source, ATTRIBUTE.errorType, ATTRIBUTE.mcpMethod],
  ...[ATTRIBUTE.agent, ATTRIBUTE.tool, ATTRIBUTE.toolCallId, ATTRIBUTE.stream, ATTRIBUTE.timeToFirstChunk],
  ...[ATTRIBUTE.requestModel, ATTRIBUTE.responseModel, ATTRIBUTE.responseId],
  ...[ATTRIBUTE.inputTokens, ATTRIBUTE.outputTokens, ATTRIBUTE.cacheReadTokens, ATTRIBUTE.searchUnits],
  ...[ATTRIBUTE.cost, ATTRIBUTE.costPartial, ATTRIBUTE.costSaved],
  ...[ATTRIBUTE.replayedInputTokens, ATTRIBUTE.replayedOutputTokens, ATTRIBUTE.replayedCost, ATTRIBUTE.turn],
  ...[ATTRIBUTE.totalInputTokens, ATTRIBUTE.totalOutputTokens, ATTRIBUTE.totalCost, ATTRIBUTE.totalUnpricedCalls],
  ...[ATTRIBUTE.totalPartialCalls, ATTRIBUTE.totalUnreadCalls, ATTRIBUTE.usageEstimated, ATTRIBUTE.finishReasons],
  ATTRIBUTE.totalModelCalls,
  ...[ATTRIBUTE.savedInputTokens, ATTRIBUTE.savedOutputTokens, ATTRIBUTE.inferred, ATTRIBUTE.toolRequested],
  ...Object.values(SCORE_ATTRIBUTES),
  ...CONTEXT_PARTS.map(({ attribute }) => attribute),
]);

/** Only the attributes that are totalled or printed, so that many spans fit in memory. */
export function usedAttributes(attributes: Values, more: readonly string[] = []): Values {
  const used: Values = {};
  for (const key in attributes) if (USED.has(key) || more.includes(key)) used[key] = attributes[key];
  return used;
}

import type { Attributes } from '@opentelemetry/api';
import type { Call } from '../../call/call.js';
import type { CallSummary } from '../../call/ownership.js';
import { countedUsage, estimateIn } from '../../call/report.js';
import type { LLMConfig, LLMResponse } from '../../core/model.js';
import { costOf, costOfAttempts, savingOf } from '../cost/cost.js';
import type { Prices } from '../cost/own-prices.js';
import { ATTRIBUTE } from '../names.js';
import { addResponse, addUsage, secondsToFirstChunk, set } from './attributes.js';

/**
 * Set under each backend's name too. Otherwise it computes its own cost, without the user's prices or a gateway's bill.
 */
const COST_NAMES = [ATTRIBUTE.cost, ATTRIBUTE.costForLangfuse, ATTRIBUTE.costForDatadog];

/** Adds a model call's result: the response, the tokens, and the money spent or saved. */
export function addModelResult(
  attributes: Attributes,
  call: Call,
  summary: CallSummary,
  config: LLMConfig | undefined,
  response: LLMResponse | undefined,
  prices: Prices | undefined,
): void {
  if (response) addResponse(attributes, response);
  for (const attempt of summary.owned) {
    const report = attempt.report();
    set(attributes, ATTRIBUTE.timeToFirstChunk, secondsToFirstChunk(attempt));
    if (!report) continue;
    addResponse(attributes, report);
    addUsage(attributes, report);
  }
  const isReplayed = summary.source === 'replay' && !summary.delegated;
  const spent = costOfAttempts(summary.owned, prices);
  const replayed = isReplayed ? costOf(call, config, response, prices) : undefined;
  for (const name of COST_NAMES) set(attributes, name, spent?.usd);
  set(attributes, ATTRIBUTE.costSaved, savingOf(call, summary, config, response, prices));
  const isSaved = !summary.delegated && (summary.source === 'cache' || summary.source === 'coalesced');
  const stored = countedUsage(response);
  if ((isSaved || isReplayed) && estimateIn(response)) attributes[ATTRIBUTE.usageEstimated] = true;
  if (isSaved) {
    set(attributes, ATTRIBUTE.savedInputTokens, stored?.inputTokens);
    set(attributes, ATTRIBUTE.savedOutputTokens, stored?.outputTokens);
  }
  if (spent?.partial || replayed?.partial) attributes[ATTRIBUTE.costPartial] = true;
  if (isReplayed) {
    set(attributes, ATTRIBUTE.replayedInputTokens, stored?.inputTokens);
    set(attributes, ATTRIBUTE.replayedOutputTokens, stored?.outputTokens);
    set(attributes, ATTRIBUTE.replayedCost, replayed?.usd);
  }
}

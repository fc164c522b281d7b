/* Classifies an answer by its finish reason: usable, unusable, or a failure. */
import type { LLMConfig, LLMResponse, OtherOutput } from './model.js';
import { parseJson } from './util/text.js';

/** The server failed mid-answer, so a retry may work. This is a pattern because compatible servers use many names. */
const SERVER_FAULT = /(?:^|_)(?:error|timeout|abort|aborted|overloaded)$|^insufficient_system_resource$/i;

/** The model wrote something that the provider itself could not use, or the provider refused to go on. */
const OTHER_FAULT =
  /malformed_|(?:^|_)failed$|^(?:unexpected_tool_call|too_many_tool_calls|missing_thought_signature|pup_limited_disabled)$/i;

/** The provider stopped the answer early. `isUsable` handles `length` separately. */
const STOPPED =
  /^(?:content_filter|load|unload|sensitive|cancelled|incomplete|steered|max_messages|reasoning_deadline_exceeded|language|other|image_other|no_image|escalation|(?:requires_)?continuation|budget_exceeded|finish_reason_unspecified)$/i;

/** Describes the failure if the finish reason indicates one. */
export function failureOfFinish(reason: string | undefined) {
  if (!reason || reason === 'stop' || reason === 'tool_calls') return undefined;
  const retryable = SERVER_FAULT.test(reason);
  if (!retryable && !OTHER_FAULT.test(reason)) return undefined;
  const code = /[A-Za-z_]{1,64}$/.exec(reason)?.[0];
  return { message: `The answer ended with the finish reason ${reason}`, code, retryable };
}

const NEUTRAL = ['stop', 'length', 'tool_calls', 'content_filter'];

/** Maps any provider's finish reason to a small fixed set, so that it can be a metric attribute. */
export function neutralFinish(reason: string): string {
  if (NEUTRAL.includes(reason)) return reason;
  return failureOfFinish(reason) ? 'error' : 'other';
}

/**
 * Whether the app can use the answer, so that it is worth caching. A filtered, refused or interrupted answer is not
 * usable. Text that stops at the request's token limit is usable, unless it stops inside JSON or a tool call.
 */
export function isUsable(response: LLMResponse, config?: LLMConfig): boolean {
  const { finishReason = 'stop', content, toolCalls, metadata } = response;
  const other = (metadata?.otherOutput ?? []) as OtherOutput[];
  if (STOPPED.test(finishReason) || failureOfFinish(finishReason)) return false;
  if (other.some(({ choice, block }) => !choice && block.type === 'refusal')) return false;
  if (finishReason !== 'length') return true;
  if (config?.maxTokens === undefined || !content?.trim() || toolCalls.length > 0) return false;
  const isJson = config.outputType === 'json' || /^\s*(?:```json|\{|\[\s*["{[\d])/.test(content);
  return !isJson || typeof parseJson(content) !== 'string';
}

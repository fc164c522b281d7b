import type { LLMResponse } from '../../../core/model.js';
import type { JsonObject, WireFormat, WireRequest } from '../../format.js';
import { finishReasonFor, nowInSeconds, type Output, usageChanged } from '../../shared/answer.js';
import { replaceInOrder } from '../../shared/blocks.js';
import { madeUpId } from '../../shared/events.js';
import { asObject, asObjects, asText, defined, isObject, sameJson } from '../../shared/json.js';
import { decodeChoices } from '../openai-common/choices.js';
import { COMPLETION_USAGE, decodeUsage, encodeUsage, FINISH_REASONS, modelOf } from '../openai-common/common.js';
import { decodeCall, encodeCall } from './messages.js';
import { otherOutputIn } from './other-output.js';

/** Mistral's reasoning models send a list of parts instead of a string. */
export function contentOf({ content }: JsonObject): string | null {
  if (!Array.isArray(content)) return typeof content === 'string' ? content : null;
  return asObjects(content).reduce((text, part) => text + (asText(part.text) ?? ''), '');
}

export function contentWith({ content }: JsonObject, text: string | null): unknown {
  if (!Array.isArray(content)) return text;
  return [...asObjects(content).filter((part) => part.text === undefined), ...(text ? [{ type: 'text', text }] : [])];
}

export function reasoningOf(message: JsonObject): string | undefined {
  return asText(message.reasoning_content) ?? asText(message.reasoning) ?? thinkingOf(message);
}

function thinkingOf({ content }: JsonObject): string | undefined {
  if (!Array.isArray(content)) return undefined;
  return asText(contentOf({ content: asObjects(content).flatMap(({ thinking }) => thinking) }));
}

/** A copy of a message or a delta with new reasoning, in every field that this server uses for reasoning. */
export function withReasoning(message: JsonObject, text: string | undefined): JsonObject {
  const copy = { ...message };
  if (thinkingOf(message)) {
    const parts = asObjects(message.content);
    const thinking = text ? [{ ...parts.find((part) => part.thinking), thinking: [{ type: 'text', text }] }] : [];
    return { ...copy, content: [...thinking, ...parts.filter((part) => !part.thinking)] };
  }
  if (asText(message.reasoning)) copy.reasoning = text;
  if (asText(message.reasoning_content) || !asText(message.reasoning)) copy.reasoning_content = text;
  if (Array.isArray(message.reasoning_details)) {
    // OpenRouter repeats the text here, beside the signatures.
    let unwritten = text ?? '';
    copy.reasoning_details = asObjects(message.reasoning_details).map((detail) => {
      const field = ['text', 'summary'].find((name) => asText(detail[name]));
      if (!field) return detail;
      const edited = { ...detail, [field]: unwritten };
      unwritten = '';
      return edited;
    });
  }
  return defined(copy);
}

function outputOf(choice: JsonObject): Output {
  const message = asObject(choice.message);
  const toolCalls = asObjects(message.tool_calls).flatMap((call, position) => decodeCall(call, position) ?? []);
  return { content: contentOf(message), reasoning: reasoningOf(message), toolCalls };
}

export const decodeResponse: WireFormat['decodeResponse'] = (body) =>
  decodeChoices(body, (choice) => Object.assign(outputOf(choice), { other: otherOutputIn(asObject(body)) }));

function encodeChoice(response: LLMResponse, original: JsonObject): JsonObject {
  const before = outputOf(original);
  const choice = { ...original };
  let message = { ...asObject(original.message) };
  if (response.content !== before.content) {
    message.content = contentWith(message, response.content);
    // Log probabilities would reveal the old text, token by token.
    if (choice.logprobs) choice.logprobs = null;
  }
  if ((response.reasoning || undefined) !== before.reasoning) message = withReasoning(message, response.reasoning);
  const oldCalls = asObjects(message.tool_calls);
  if (!sameJson(response.toolCalls, before.toolCalls)) {
    const originalOf = (id: string) => oldCalls.find((call, position) => decodeCall(call, position)?.id === id);
    const edited = response.toolCalls.map((call) => encodeCall(call, originalOf(call.id) ?? {}));
    const calls = replaceInOrder(oldCalls, (call) => isObject(call.function), edited);
    message = defined({ ...message, tool_calls: calls.length > 0 ? calls : undefined });
  }
  const wanted = response.finishReason ?? FINISH_REASONS.read(asText(original.finish_reason));
  const reason = finishReasonFor(wanted, oldCalls.length > 0, asObjects(message.tool_calls).length > 0);
  return { ...choice, message, finish_reason: FINISH_REASONS.write(reason, original.finish_reason) };
}

export function encodeResponse(response: LLMResponse, request: WireRequest, original?: unknown): JsonObject {
  const body = isObject(original)
    ? original
    : { id: madeUpId('chatcmpl-'), object: 'chat.completion', created: nowInSeconds(), model: modelOf(request) ?? '' };
  const blank = { index: 0, message: { role: 'assistant', content: null, refusal: null }, logprobs: null };
  const [first = blank, ...others] = asObjects(body.choices);
  const { id, model, usage } = response;
  const recounted = usageChanged(usage, decodeUsage(body.usage, COMPLETION_USAGE));
  return {
    ...body,
    ...defined({ id, model, usage: recounted ? encodeUsage(usage, COMPLETION_USAGE, body.usage) : undefined }),
    choices: [encodeChoice(response, first), ...others],
  };
}

import type { LLMResponse } from '../../../core/model.js';
import { failureIn } from '../../failure.js';
import type { JsonObject, WireFormat, WireRequest } from '../../format.js';
import { type Output, type Reported, respond, usageChanged, usageOf } from '../../shared/answer.js';
import { asObject, asObjects, asText, defined, isObject } from '../../shared/json.js';
import { decodeCall, encodeCall } from './messages.js';

/** Reads a whole response or one line, from chat or generate. `position` is the number of earlier tool calls. */
export function outputIn(body: JsonObject, position = 0): Output {
  const { content = body.response, thinking = body.thinking, tool_calls } = asObject(body.message);
  const toolCalls = asObjects(tool_calls).map((call, index) => decodeCall(call, position + index));
  return { content: asText(content) ?? null, reasoning: asText(thinking), toolCalls };
}

/** Ollama has no finish reason for tool calls, and leaves out a count of 0. */
export function reportIn(body: JsonObject, hasCalls: boolean): Reported {
  const { model, done, done_reason, prompt_eval_count: inputTokens, eval_count: outputTokens } = body;
  if (!done) return { model };
  const word = asText(done_reason) ?? 'stop';
  const usage = usageOf({ inputTokens, outputTokens });
  return {
    model,
    finishReason: word === 'stop' && hasCalls ? 'tool_calls' : word,
    finishReasons: [word],
    usage: usage && { inputTokens: 0, outputTokens: 0, ...usage },
  };
}

export const decodeResponse: WireFormat['decodeResponse'] = (body) => {
  if (!isObject(body) || !(body.done || body.error)) return undefined;
  const output = outputIn(body);
  return { response: respond(output, reportIn(body, output.toolCalls.length > 0)), failure: failureIn(body) };
};

export function blankLine({ body }: WireRequest): JsonObject {
  return { model: body.model, created_at: new Date().toISOString(), message: { role: 'assistant' }, done: false };
}

/** `calls` are already in wire format. */
export function withOutput(
  line: JsonObject,
  content: string,
  thinking: string | undefined,
  calls: JsonObject[],
): JsonObject {
  const message = { role: 'assistant', ...asObject(line.message), content, thinking: thinking || undefined };
  // Log probabilities would reveal the old text, token by token.
  const logprobs = content === (outputIn(line).content ?? '') ? line.logprobs : undefined;
  return defined({
    ...line,
    logprobs,
    message: defined({ ...message, tool_calls: calls.length > 0 ? calls : undefined }),
  });
}

export function withEnding(line: JsonObject, { model, finishReason, usage }: LLMResponse): JsonObject {
  const counts = usageChanged(usage, reportIn(line, false).usage) && {
    prompt_eval_count: usage.inputTokens,
    eval_count: usage.outputTokens,
  };
  const done_reason = finishReason === 'tool_calls' ? 'stop' : (finishReason ?? line.done_reason ?? 'stop');
  return defined({ ...line, model: model ?? line.model, done: true, done_reason, ...counts });
}

export function encodeResponse(response: LLMResponse, request: WireRequest, original?: unknown): JsonObject {
  const body = isObject(original) ? original : blankLine(request);
  const before = asObjects(asObject(body.message).tool_calls);
  const originalOf = (id: string) => before.find((call, position) => decodeCall(call, position).id === id);
  const calls = response.toolCalls.map((call) => encodeCall(call, originalOf(call.id)));
  return withEnding(withOutput(body, response.content ?? '', response.reasoning, calls), response);
}

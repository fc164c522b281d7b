import { type AnyMiddleware, authorOf } from './middleware.js';
import type { LLMResponse, LLMResponseInit, OutputEvent, StreamEvent, ToolCall } from './model.js';
import { invalid } from './util/check.js';

/** Fills in the defaults. A response that is already complete is returned unchanged. */
export function completeResponse(given: unknown, author?: AnyMiddleware): LLMResponse {
  if (typeof given !== 'object' || given === null) {
    throw invalid(`The response of ${authorOf(author)}`, "an object such as { content: 'Hello' }", given);
  }
  const { content, toolCalls, metadata } = given as LLMResponseInit;
  if (content !== undefined && metadata && toolCalls?.every(isWhole)) return given as LLMResponse;
  // Not a spread: on Node 20, adding keys to a spread copy is slow.
  return Object.assign({}, given, {
    content: content ?? null,
    toolCalls:
      toolCalls?.map((call) => ({ ...call, id: call.id ?? newId('call'), arguments: call.arguments ?? {} })) ?? [],
    metadata: metadata ?? {},
  });
}

function isWhole(call: Partial<ToolCall>): boolean {
  return call.id !== undefined && call.arguments !== undefined;
}

export function newId(prefix: string): string {
  return `${prefix}_${crypto.randomUUID().replaceAll('-', '')}`;
}

/** Converts a complete response's output to stream events. */
export function outputEventsOf({ reasoning, content, toolCalls }: LLMResponse): OutputEvent[] {
  const events: OutputEvent[] = [];
  if (reasoning) events.push({ type: 'reasoning', text: reasoning });
  if (content) events.push({ type: 'text', text: content });
  for (const { id, name, arguments: given } of toolCalls) {
    events.push({
      type: 'tool_call',
      id,
      name,
      argumentsDelta: typeof given === 'string' ? given : JSON.stringify(given),
    });
  }
  return events;
}

export function streamEventsOf(response: LLMResponse): StreamEvent[] {
  return [...outputEventsOf(response), { type: 'done', response }];
}

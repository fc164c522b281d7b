/* What a call was asked and what it answered, in the shapes of the GenAI conventions. Nothing is redacted or cut yet. */
import type { Call } from '../../call/call.js';
import type { LLMResponse } from '../../core/model.js';
import type { AgentContext, CallContext, Ending, ToolContext } from '../../core/types.js';
import type { ContentField } from '../names.js';
import { Said } from './bounded-json.js';
import { messageShape, outputShapes, partShapes, toolShape } from './shapes.js';

/** A tool's arguments and its result are each a list of one value. */
export type Content = Partial<Record<ContentField, unknown[]>>;

/** Writes a value as redacted JSON. */
type AsText = (value: unknown) => string;

export function requestContent(call: Call, ctx: CallContext, asText: AsText): Content {
  const { subject } = call;
  if (subject.kind === 'tool') return { arguments: toolContent((ctx as ToolContext).args).arguments };
  if (subject.kind === 'agent') {
    const input = (ctx as AgentContext).args?.[0];
    const isConversation = Array.isArray(input) && input.every((each) => typeof each?.role === 'string');
    if (!isConversation) return { input: agentMessage('user', input, asText) };
    return { input: input.flatMap(({ role, content, parts }) => agentMessage(role, content ?? parts, asText)) };
  }

  const { messages, tools = [] } = call.adapterFor(ctx).prompt(ctx, Infinity);
  const firstTurn = subject.separateInstructions ? messages.findIndex(({ role }) => role !== 'system') : 0;
  const instructions = messages.slice(0, firstTurn < 0 ? messages.length : firstTurn);
  return {
    instructions: instructions.flatMap(({ content }) => partShapes(content)),
    input: messages.slice(instructions.length).map(messageShape),
    tools: tools.map(toolShape),
  };
}

export function resultContent(call: Call, ending: Ending<unknown>, asText: AsText): Content {
  const { kind } = call.subject;
  const result = ending.status === 'ok' ? ending.response : undefined;
  const unfinished = ending.status === 'ok' ? undefined : ending.status;
  if (kind === 'tool') return { result: toolContent([], result).result };
  if (kind === 'agent') {
    const answer = agentMessage('assistant', call.outputSoFar?.().content ?? result, asText);
    return { output: answer.map((message) => ({ ...message, finish_reason: unfinished ?? 'stop' })) };
  }
  const response = unfinished ? call.outputSoFar?.() : (result as LLMResponse);
  return { output: response ? outputShapes(response, unfinished) : [] };
}

/** What follows an object among the arguments is a framework's context, which may hold anything. */
export function toolContent(args: unknown[], result?: unknown): Content {
  const input = args.length <= 1 || typeof args[0] === 'object' ? args[0] : args;
  const listOf = (value: unknown) => (value === undefined ? [] : [new Said(value, true)]);
  return { arguments: listOf(input), result: listOf(result) };
}

/** For an agent's first argument, or its result. An instance of a class is left out: a request, say, has credentials in it. */
function agentMessage(role: string, value: unknown, asText: AsText): object[] {
  const text = typeof value === 'string' ? new Said(value) : isPlainData(value) && asText(new Said(value, true));
  return text ? [{ role, parts: [{ type: 'text', content: text }] }] : [];
}

/** Whether it is lists, plain objects and primitives as far as anyone would look. */
function isPlainData(value: unknown, depth = 3): boolean {
  if (typeof value !== 'object' || value === null) return value !== undefined || depth < 3;
  const isPlain =
    Array.isArray(value) || Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;
  if (!isPlain) return value instanceof Date || value instanceof AbortSignal;
  return (
    depth === 0 ||
    Object.values(value)
      .slice(0, 100)
      .every((each) => isPlainData(each, depth - 1))
  );
}

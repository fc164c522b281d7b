/* A call's input and output in the shapes of the GenAI conventions, before redaction and truncation. */
import type { Call } from '../../call/call.js';
import type { LLMResponse } from '../../core/model.js';
import type { AgentContext, CallContext, Ending, ToolContext } from '../../core/types.js';
import { type ContentField, STORED_PART } from '../names.js';
import { data, Redactable } from './bounded-json.js';
import { messageShape, outputShapes, partShapes, toolShape } from './shapes.js';

/** A tool's arguments and its result are each a list of one value. */
export type Content = Partial<Record<ContentField, unknown[]>>;

const STORED_FIELDS = ['conversation', 'prompt', 'cachedContent'];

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

  const { messages, tools = [], settings } = call.adapterFor(ctx).prompt(ctx, Infinity);
  const firstTurn = subject.separateInstructions ? messages.findIndex(({ role }) => role !== 'system') : 0;
  const instructions = messages.slice(0, firstTurn < 0 ? messages.length : firstTurn);
  return {
    instructions: [...storedContent(settings), ...instructions.flatMap(({ content }) => partShapes(content))],
    input: messages.slice(instructions.length).map(messageShape),
    tools: tools.map(toolShape),
  };
}

/** A part that names the content that the provider adds from its own storage, so that the prompt does not look complete. */
function storedContent(settings: Record<string, unknown> = {}): object[] {
  const named = STORED_FIELDS.flatMap((field) => (settings[field] ? [[field, settings[field]]] : []));
  return named.length > 0 ? [{ type: STORED_PART, reference: data(Object.fromEntries(named)) }] : [];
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

/**
 * If the first argument is an object, later ones are a framework's context, which may hold anything and is left out.
 */
export function toolContent(args: unknown[], result?: unknown): Content {
  const input = args.length <= 1 || typeof args[0] === 'object' ? args[0] : args;
  const listOf = (value: unknown) => (value === undefined ? [] : [data(value)]);
  return { arguments: listOf(input), result: listOf(result) };
}

/**
 * Captures an agent's first argument or its result. Class instances are left out, since a request, say, holds
 * credentials.
 */
function agentMessage(role: string, value: unknown, asText: AsText): object[] {
  const text = typeof value === 'string' ? new Redactable(value) : isPlainData(value) && asText(data(value));
  return text ? [{ role, parts: [{ type: 'text', content: text }] }] : [];
}

/** Whether the value contains only arrays, plain objects and primitives, down to `depth` levels. */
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

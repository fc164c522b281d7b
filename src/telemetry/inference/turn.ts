/* What a request and its reply show of an agent's loop. */

import { crc32 } from 'node:zlib';
import type { Prompt } from '../../call/adapter.js';
import type { LLMResponse, Message, OtherOutput, Part, ToolCall } from '../../core/model.js';
import { parseJson } from '../../core/util/text.js';
import { errorFlagOf } from '../content/shapes.js';
import { withoutTimestamps } from '../timestamps.js';

export interface ToolResult {
  readonly id: string;
  readonly name: string | undefined;
  readonly content: unknown;
  readonly isError: boolean;
  /** The index of its message. */
  readonly at: number;
}

/** One request. Only its hashes are kept once the call has started. */
export interface Turn {
  /** Also true if the request uses a stored prompt or cache, whose tools we cannot see. */
  readonly offersTools: boolean;
  /** The provider has the earlier messages, and the request only the new ones. */
  readonly isPartial: boolean;
  readonly previousResponseId: string | undefined;
  /** The id of a conversation that the provider stores. */
  readonly conversationId: string | undefined;
  /** One hash per message, excluding the system prompt and a prefilled answer. */
  readonly hashes: readonly number[];
  readonly roles: readonly ('user' | 'assistant' | 'results')[];
  /**
   * A hash of the system prompt (inline or stored) and the user id. It can distinguish users who send the same
   * messages.
   */
  readonly speaker: number;
  /** The model's earlier tool calls, each with the index of its message. */
  readonly calls: readonly { readonly call: ToolCall; readonly at: number }[];
  /** Empty unless the request brings results that the model has not answered yet. */
  readonly results: readonly ToolResult[];
}

export function turnOf({ messages, tools = [], settings = {}, isPartial = false }: Prompt): Turn {
  const turns = messages.filter(({ role }) => role !== 'system');
  if (isPrefill(turns.at(-1))) turns.pop();
  const calls: { call: ToolCall; at: number }[] = [];
  const results: ToolResult[] = [];
  const roles = turns.map((message, at) => {
    const before = results.length;
    for (const part of partsOf(message)) {
      const call = part.type === 'tool_call' ? part : part.type === 'other' && otherCallIn(part.providerData);
      if (call) calls.push({ call, at });
      else results.push(...resultIn(part, at, calls));
    }
    return results.length > before ? 'results' : message.role === 'assistant' ? 'assistant' : 'user';
  });
  const system = messages.flatMap((message) => (message.role === 'system' ? partsOf(message).map(textOf) : []));
  const user = settings.user ?? settings.safety_identifier ?? Object(settings.metadata).user_id;
  const stored = Object(settings.prompt).id ? settings.prompt : settings.cachedContent;
  return {
    offersTools: tools.length > 0 || Boolean(stored),
    isPartial,
    previousResponseId: asText(settings.previous_response_id ?? settings.previous_interaction_id),
    conversationId: asText(settings.conversation) ?? asText(Object(settings.conversation).id),
    hashes: turns.map(({ role, content }) => hashOf(content, role.length)),
    roles,
    speaker: crc32(`${user} ${valuesIn(stored)} ${withoutTimestamps(system.join())}`),
    calls,
    results: roles.lastIndexOf('results') > roles.lastIndexOf('assistant') ? results : [],
  };
}

/** A request may end with the first words of the answer, for the model to continue. */
const isPrefill = (last: Message | undefined) =>
  last?.role === 'assistant' && partsOf(last).every(({ type }) => type === 'text');

/** The tools that a reply asks the app to run. */
export function toolCallsOf({ toolCalls, metadata }: LLMResponse): ToolCall[] {
  const others = ((metadata?.otherOutput ?? []) as OtherOutput[]).filter(({ choice }) => !choice);
  const blocks = others.map(({ block }) => block);
  // A tool that the provider ran itself has its output in the same response.
  const isAnswered = ({ id }: ToolCall) => blocks.some((block) => block.call_id === id && isOtherResult(block));
  return [...toolCalls, ...blocks.flatMap((block) => otherCallIn(block) ?? []).filter((call) => !isAnswered(call))];
}

/** It does not depend on the order of the arguments' keys, which an app may change as it sends the call back. */
export function signatureOf({ name, arguments: value }: ToolCall): string {
  return `${name} ${valuesIn(value).reduce((sum, hash) => (sum + hash) >>> 0, 0)}`;
}

/** The first 64 values are enough to distinguish calls. */
const MAX_VALUES = 64;
const MAX_DEPTH = 6;

/** Hashes each string, number and boolean in plain data. Getters are skipped, so that no app code runs. */
export function valuesIn(value: unknown, hashes: number[] = [], depth = 0): number[] {
  if (hashes.length >= MAX_VALUES || depth > MAX_DEPTH) return hashes;
  if (['string', 'number', 'boolean'].includes(typeof value)) hashes.push(crc32(String(value)));
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return hashes;
  for (const key of Object.keys(value).slice(0, MAX_VALUES).sort()) {
    valuesIn(Object.getOwnPropertyDescriptor(value, key)?.value, hashes, depth + 1);
  }
  return hashes;
}

const asText = (value: unknown) => (typeof value === 'string' ? value : undefined);
const partsOf = ({ content }: Pick<Message, 'content'>): Part[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);

function textOf(part: Part): string {
  if (part.type === 'text') return part.text;
  if (part.type === 'tool_call') return signatureOf(part);
  return part.type === 'blob' ? part.data : part.type === 'uri' ? part.uri : part.type === 'file' ? part.fileId : '';
}

/** Ignores ids, reasoning and cache markers, which an app may drop or move between requests. */
function hashOf(content: Message['content'], seed: number): number {
  return partsOf({ content }).reduce(
    (hash, part) => (part.type === 'tool_result' ? hashOf(part.content, hash) : crc32(textOf(part), hash)),
    seed,
  );
}

type Block = Record<string, unknown> | undefined;

/** The Responses API has separate item types for custom tools, shells, patches and computer use. */
function otherCallIn(block: Block): ToolCall | undefined {
  const { type, call_id: id, name, input, action, operation } = block ?? {};
  if (typeof id !== 'string' || !asText(type)?.endsWith('_call')) return undefined;
  return { id, name: asText(name) ?? String(type).replace(/_call$/, ''), arguments: input ?? action ?? operation };
}

const isOtherResult = (block: Block) => typeof block?.call_id === 'string' && /_call_output$/.test(String(block.type));

function resultIn(part: Part, at: number, calls: Turn['calls']): ToolResult[] {
  const { providerData } = part;
  const isOther = part.type === 'other' && isOtherResult(providerData);
  if (part.type !== 'tool_result' && !isOther) return [];
  const { id, name, content } =
    part.type === 'tool_result'
      ? part
      : { id: String(providerData?.call_id), name: undefined, content: providerData?.output };
  return [
    {
      id,
      name: name ?? calls.findLast(({ call }) => call.id === id)?.call.name,
      content,
      at,
      get isError() {
        return saysError(content, providerData ?? {});
      },
    },
  ];
}

/** Checks the provider's error flag, or else the usual ways in which apps, Gemini and MCP write an error. */
function saysError(content: unknown, providerData: Record<string, unknown>): boolean {
  const flag = errorFlagOf(providerData);
  if (flag !== undefined) return flag;
  const text = (Array.isArray(content) ? asText(content[0]?.text) : asText(content))?.trimStart() ?? '';
  if (!text.startsWith('{')) return /^\w*error:/i.test(text.slice(0, 100));
  const { error, isError } = Object(/"(?:error|isError)"/.test(text) && parseJson(text));
  return Boolean(error) || isError === true;
}

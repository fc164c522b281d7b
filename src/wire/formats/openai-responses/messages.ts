/** Each item of the input is one neutral message. */
import type { Message, Part } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObjects, asText, defined, omit } from '../../shared/json.js';
import { FORM, formOf, leftoversOf, otherPart, partsOf, textOf, withLeftovers } from '../../shared/leftovers.js';
import { argumentsText, nonCanonicalText, parseArguments } from '../../shared/tool-arguments.js';
import { decodeContent, encodeContent } from './parts.js';

const isContent = (value: unknown) => typeof value === 'string' || Array.isArray(value);

function decodeMessage(wire: JsonObject, wireRole: string): Message {
  const role = wireRole === 'developer' ? 'system' : wireRole;
  const rest = wireRole === 'developer' ? omit(wire, 'content') : omit(wire, 'content', 'role');
  const form = wireRole === 'system' ? 'inline' : undefined;
  return withLeftovers({ role, content: decodeContent(wire.content, role) }, { ...rest, [FORM]: form });
}

function decodeItem(wire: JsonObject): Message {
  const { type, role, call_id: id, name } = wire;
  if ((type ?? 'message') === 'message' && typeof role === 'string' && isContent(wire.content)) {
    return decodeMessage(wire, role);
  }
  if (type === 'function_call' && typeof id === 'string' && typeof name === 'string') {
    const value = parseArguments(wire.arguments);
    const rest = { ...omit(wire, 'type', 'call_id', 'name'), arguments: nonCanonicalText(wire.arguments, value) };
    return { role: 'assistant', content: [withLeftovers({ type: 'tool_call', id, name, arguments: value }, rest)] };
  }
  if (type === 'function_call_output' && typeof id === 'string' && isContent(wire.output)) {
    const result: Part = { type: 'tool_result', id, content: decodeContent(wire.output, 'tool') };
    return { role: 'tool', content: [withLeftovers(result, omit(wire, 'type', 'call_id', 'output'))] };
  }
  if (type === 'reasoning' && Array.isArray(wire.summary)) {
    const content = asObjects(wire.summary).map(
      (part): Part => withLeftovers({ type: 'reasoning', text: asText(part.text) ?? '' }, omit(part, 'type', 'text')),
    );
    return withLeftovers({ role: 'assistant', content }, omit(wire, 'summary'));
  }
  const speaker = asText(type)?.endsWith('_output') ? 'tool' : type === 'mcp_approval_response' ? 'user' : 'assistant';
  return { role: speaker, content: [otherPart({ ...wire, [FORM]: 'item' })] };
}

export function decodeMessages({ instructions, input }: JsonObject): Message[] {
  const messages = typeof input === 'string' ? [{ role: 'user', content: input }] : asObjects(input).map(decodeItem);
  const content = asText(instructions);
  return content ? [{ role: 'system', content }, ...messages] : messages;
}

/** The item for a part that cannot be inside a message. */
function itemOf(part: Part): JsonObject | undefined {
  const rest = leftoversOf(part);
  if (part.type === 'tool_call') {
    const text = argumentsText(part.arguments, rest.arguments);
    return { ...rest, type: 'function_call', call_id: part.id, name: part.name, arguments: text };
  }
  if (part.type === 'tool_result') {
    return { ...rest, type: 'function_call_output', call_id: part.id, output: encodeContent(part.content, 'tool') };
  }
  return formOf(part) === 'item' ? rest : undefined;
}

function encodeMessage(message: Message): JsonObject[] {
  const rest = leftoversOf(message);
  const { content } = message;
  if (rest.type === 'reasoning') {
    const thoughts = partsOf(content).filter((part) => part.type === 'reasoning');
    return [
      { ...rest, summary: thoughts.map((part) => ({ ...leftoversOf(part), type: 'summary_text', text: part.text })) },
    ];
  }
  const spoken = message.role === 'tool' ? 'user' : message.role;
  const role = spoken === 'system' && rest.role === 'developer' ? 'developer' : spoken;
  if (typeof content === 'string' || content.length === 0) return [{ ...rest, role, content }];
  const items = content.flatMap<JsonObject>((part) => itemOf(part) ?? []);
  const parts = content.filter((part) => part.type !== 'reasoning' && !itemOf(part));
  if (parts.length === 0) return items;
  const said = { ...rest, role, content: encodeContent(parts, spoken) };
  // Text goes before an assistant's tool calls, but after tool results.
  return spoken === 'assistant' ? [said, ...items] : [...items, said];
}

/** Leading system messages that are only text become `instructions`, unless the app had them in the input. */
export function encodeMessages(body: JsonObject, messages: Message[]): JsonObject {
  const isPlain = (message: Message, role: string) =>
    message.role === role && !message.providerData && typeof message.content === 'string';
  const firstTurn = messages.findIndex((message) => !isPlain(message, 'system'));
  const leading = firstTurn < 0 ? messages : messages.slice(0, firstTurn);
  const turns = messages.slice(leading.length);
  const noInstructions = asText(body.instructions) ? undefined : body.instructions;
  const instructions = leading.length > 0 ? leading.map(({ content }) => textOf(content)).join('\n\n') : noInstructions;
  const [only] = turns;
  let input: unknown = turns.flatMap(encodeMessage);
  if (typeof body.input === 'string' && turns.length === 1 && only && isPlain(only, 'user')) input = only.content;
  if (!only && !body.input) input = body.input;
  return defined({ ...body, instructions, input });
}

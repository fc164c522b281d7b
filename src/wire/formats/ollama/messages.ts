import type { Message, Part, ToolCall } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObject, asObjects, asText, defined, omit, unlessEmpty } from '../../shared/json.js';
import { FORM, formOf, leftoversOf, partsOf, textOf, toolNamesIn, withLeftovers } from '../../shared/leftovers.js';
import { argumentsObject } from '../../shared/tool-arguments.js';

/** Older servers give a call no id, so we make one from its position. */
export function decodeCall({ id, function: called }: JsonObject, position: number): ToolCall {
  const { name, arguments: input = {} } = asObject(called);
  return { id: asText(id) ?? `call_${position}`, name: asText(name) ?? '', arguments: input };
}

export function encodeCall({ id, name, arguments: input }: ToolCall, original: JsonObject = { id }): JsonObject {
  const called = { ...asObject(original.function), name, arguments: argumentsObject(input) };
  return { ...original, ...(original.id !== undefined && { id }), function: called };
}

/** Marks a call or a result that had no id on the wire, so that it is sent without one. */
const UNNAMED = { [FORM]: 'unnamed' };

export function decodeMessages(body: JsonObject): Message[] {
  const unanswered: ToolCall[] = [];
  let count = 0;

  function callPart(wire: JsonObject): Part {
    const call = decodeCall(wire, count++);
    const called = unlessEmpty(omit(asObject(wire.function), 'name', 'arguments'));
    unanswered.push(call);
    return withLeftovers(
      { type: 'tool_call', ...call },
      { ...omit(wire, 'id'), function: called, ...(!wire.id && UNNAMED) },
    );
  }

  function resultPart({ tool_call_id: given, tool_name: name }: JsonObject, content: Message['content']): Part {
    const index = unanswered.findIndex((call) => (given ? call.id === given : !name || call.name === name));
    const id = asText(given) ?? unanswered[index]?.id ?? `call_${count++}`;
    if (index >= 0) unanswered.splice(index, 1);
    return withLeftovers(defined({ type: 'tool_result', id, name: asText(name), content }), given ? {} : UNNAMED);
  }

  return asObjects(body.messages).map((wire) => {
    const { role = 'user', content, thinking, images, tool_calls, ...rest } = wire;
    const text = asText(content) ?? '';
    const parts: Part[] = [
      ...(asText(thinking) ? [{ type: 'reasoning', text: String(thinking) } as const] : []),
      ...partsOf(text),
      ...[images ?? []].flat().map((data) => ({ type: 'blob', modality: 'image', data: String(data) }) as const),
      ...asObjects(tool_calls).map(callPart),
    ];
    const said = parts.every(({ type }) => type === 'text') ? text : parts;
    if (role !== 'tool') return withLeftovers({ role: String(role), content: said }, rest);
    return withLeftovers({ role, content: [resultPart(wire, said)] }, omit(rest, 'tool_call_id', 'tool_name'));
  });
}

/** Ollama accepts text and images. Links are sent as text. */
function encodeContent(content: Message['content']): JsonObject {
  const parts = partsOf(content);
  const list = <T>(items: T[]) => (items.length > 0 ? items : undefined);
  const calls = parts.flatMap((part) =>
    part.type === 'tool_call' ? encodeCall(part, { ...leftoversOf(part), ...(!formOf(part) && { id: part.id }) }) : [],
  );
  return defined({
    content: textOf(parts.map((part) => (part.type === 'uri' ? { type: 'text', text: part.uri } : part))),
    thinking: list(parts.flatMap((part) => (part.type === 'reasoning' ? part.text : [])))?.join(''),
    images: list(parts.flatMap((part) => (part.type === 'blob' ? part.data : []))),
    tool_calls: list(calls),
  });
}

/** One neutral message can become several, because each tool result is a separate message. */
export function encodeMessages(messages: Message[]): JsonObject[] {
  const names = toolNamesIn(messages);
  return messages.flatMap((message) => {
    const rest = leftoversOf(message);
    const parts = partsOf(message.content);
    const results = parts
      .filter((part) => part.type === 'tool_result')
      .map(({ id, name, content, ...part }) => {
        const named = formOf(part) ? { tool_name: name } : { tool_name: name ?? names.get(id), tool_call_id: id };
        return defined({ ...rest, role: 'tool', ...encodeContent(content), ...named });
      });
    if (results.length > 0 && results.length === parts.length) return results;
    return [...results, { ...rest, role: message.role, ...encodeContent(message.content) }];
  });
}

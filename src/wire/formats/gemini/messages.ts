import type { Message, ToolCall } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObjects, defined, isObject, omit } from '../../shared/json.js';
import { FORM, formOf, leftoversOf, loneText, neutralRole, partsOf, withLeftovers } from '../../shared/leftovers.js';
import { decodeParts, encodePart, listOf } from './parts.js';

export function instructionField(body: JsonObject): string {
  return body.system_instruction === undefined ? 'systemInstruction' : 'system_instruction';
}

function decodeContent(role: string, { parts, ...rest }: JsonObject, unanswered: ToolCall[] = []): Message {
  const decoded = decodeParts(parts, unanswered);
  return withLeftovers({ role: neutralRole(role, decoded), content: loneText(decoded) ?? decoded }, rest);
}

function decodeTurn(wire: JsonObject, unanswered: ToolCall[]): Message {
  if (wire.role === undefined) return decodeContent('user', { ...wire, [FORM]: 'no-role' }, unanswered);
  if (wire.role === 'model') return decodeContent('assistant', omit(wire, 'role'), unanswered);
  return decodeContent('user', wire.role === 'user' ? omit(wire, 'role') : wire, unanswered);
}

export function decodeMessages(body: JsonObject): Message[] {
  let unanswered: ToolCall[] = [];
  const turns = listOf(body.contents).map((wire, position, all) => {
    // The SDK keeps each chunk of a streamed answer as a separate turn, so consecutive model turns are one answer.
    if (wire.role === 'model' && all[position - 1]?.role !== 'model') unanswered = [];
    return decodeTurn(wire, unanswered);
  });
  // The encoder merges consecutive tool messages into one turn. These were separate turns, so keep them apart.
  for (const [position, turn] of turns.entries()) {
    if (turn.role === 'tool' && turns[position - 1]?.role === 'tool') turn.role = 'user';
  }
  const instruction = body[instructionField(body)];
  return isObject(instruction) ? [decodeContent('system', instruction), ...turns] : turns;
}

export function encodeMessages(body: JsonObject, messages: Message[]): JsonObject {
  const callNames = new Map<string, string>();
  const encode = ({ content }: Message) =>
    content === '' ? [{ text: '' }] : partsOf(content).flatMap((part) => encodePart(part, callNames));
  let instruction: JsonObject | undefined;
  const contents: (JsonObject & { parts: JsonObject[] })[] = [];
  messages.forEach((message, position) => {
    const rest = leftoversOf(message);
    if (message.role === 'system') {
      instruction = { ...instruction, ...rest, parts: [...asObjects(instruction?.parts), ...encode(message)] };
    } else if (message.role === 'tool' && messages[position - 1]?.role === 'tool') {
      // All results for one turn's calls must be sent in one turn.
      contents.at(-1)?.parts.push(...encode(message));
    } else {
      const userRole = formOf(message) === 'no-role' ? undefined : (rest.role ?? 'user');
      const role = message.role === 'assistant' ? 'model' : userRole;
      contents.push(defined({ ...rest, role, parts: encode(message) }));
    }
  });
  return defined({ ...body, [instructionField(body)]: instruction, contents });
}

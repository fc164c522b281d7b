import type { Part, ToolCall } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import type { BlockCodec } from '../../shared/blocks.js';
import { asObject, asObjects, asText, defined, isObject, omit, unlessEmpty } from '../../shared/json.js';
import {
  FORM,
  formOf,
  leftoversOf,
  nestedLeftovers,
  otherPart,
  textOf,
  withLeftovers,
} from '../../shared/leftovers.js';
import { mimeTypeOf, modalityOf } from '../../shared/media.js';
import { argumentsObject, parseArguments } from '../../shared/tool-arguments.js';

/** Most Gemini calls have no id. We make up an id from the position, and never send it. */
export const MADE_UP_ID = 'gemini-call-';

function idOf(wire: JsonObject, position: number): string {
  return asText(wire.id) ?? `${MADE_UP_ID}${position}`;
}

function idField(id: string): JsonObject {
  return id.startsWith(MADE_UP_ID) ? {} : { id };
}

/** The API accepts a single object in place of a list, and its own examples send that. */
export function listOf(value: unknown): JsonObject[] {
  return isObject(value) ? [value] : asObjects(value);
}

export const PARTS: BlockCodec = {
  kindOf(part) {
    if (typeof part.text === 'string') return part.thought === true ? 'reasoning' : 'text';
    // Vertex can stream arguments as values at JSON paths, which do not add up to JSON text.
    const { name, willContinue } = asObject(part.functionCall);
    return typeof name === 'string' && !willContinue ? 'tool_call' : undefined;
  },
  textOf: (part) => asText(part.text) ?? '',
  callOf(part, position) {
    const call = asObject(part.functionCall);
    return { id: idOf(call, position), name: asText(call.name) ?? '', arguments: call.args ?? {} };
  },
  withText(kind, text, original = {}) {
    if (text === '' && !unlessEmpty(omit(original, 'text', 'thought'))) return undefined;
    return { ...original, text, ...(kind === 'reasoning' && { thought: true }) };
  },
  withCall({ id, name, arguments: args }, original = {}) {
    const rest = omit(asObject(original.functionCall), 'id');
    const sent = rest.name && rest.args === undefined ? unlessEmpty(argumentsObject(args)) : argumentsObject(args);
    return { ...original, functionCall: defined({ ...rest, ...idField(id), name, args: sent }) };
  },
};

function decodeMedia(wire: JsonObject): Part {
  const { data, mimeType } = asObject(wire.inlineData);
  if (typeof data === 'string' && typeof mimeType === 'string') {
    const rest = nestedLeftovers(wire, 'inlineData', 'data', 'mimeType');
    return withLeftovers({ type: 'blob', modality: modalityOf(mimeType), mimeType, data }, rest);
  }
  const file = asObject(wire.fileData);
  if (typeof file.fileUri !== 'string') return otherPart(wire);
  const fileType = asText(file.mimeType);
  const link: Part = {
    type: 'uri',
    uri: file.fileUri,
    ...(fileType && { modality: modalityOf(fileType), mimeType: fileType }),
  };
  return withLeftovers(link, nestedLeftovers(wire, 'fileData', 'fileUri', ...(fileType ? ['mimeType'] : [])));
}

/** `unanswered` holds the latest calls that have no result yet, and is updated. A result with no id is matched by name. */
export function decodeParts(parts: unknown, unanswered: ToolCall[]): Part[] {
  let calls = unanswered.length;
  let results = 0;
  return listOf(parts).map((wire): Part => {
    const type = PARTS.kindOf(wire);
    if (type === 'text') return withLeftovers({ type, text: PARTS.textOf(wire) }, omit(wire, 'text'));
    if (type === 'reasoning') return withLeftovers({ type, text: PARTS.textOf(wire) }, omit(wire, 'text', 'thought'));
    if (type === 'tool_call') {
      const form = asObject(wire.functionCall).args === undefined ? 'no-args' : undefined;
      const rest = nestedLeftovers(wire, 'functionCall', 'id', 'name', 'args');
      const call = PARTS.callOf(wire, calls++);
      if (call.id.startsWith(MADE_UP_ID)) unanswered.push(call);
      return withLeftovers({ type, ...call }, { ...rest, [FORM]: form });
    }
    const result = asObject(wire.functionResponse);
    if (typeof result.name !== 'string' || !isObject(result.response)) return decodeMedia(wire);
    const byPosition = idOf(result, results++);
    const index = result.id === undefined ? unanswered.findIndex(({ name }) => name === result.name) : -1;
    const [call] = index < 0 ? [] : unanswered.splice(index, 1);
    return withLeftovers(
      { type: 'tool_result', id: call?.id ?? byPosition, name: result.name, content: JSON.stringify(result.response) },
      nestedLeftovers(wire, 'functionResponse', 'id', 'name', 'response'),
    );
  });
}

/** Records each call's name in `callNames`, because Gemini matches a result to its call by name. */
export function encodePart(part: Part, callNames: Map<string, string>): JsonObject[] {
  const rest = leftoversOf(part);
  const nested = (field: string, fields: JsonObject) => ({
    ...rest,
    [field]: { ...asObject(rest[field]), ...defined(fields) },
  });
  switch (part.type) {
    case 'text':
      return [{ ...rest, text: part.text }];
    case 'reasoning':
      return [{ ...rest, text: part.text, thought: true }];
    case 'tool_call': {
      callNames.set(part.id, part.name);
      const args = argumentsObject(part.arguments);
      const sent = formOf(part) === 'no-args' ? unlessEmpty(args) : args;
      return [nested('functionCall', { ...idField(part.id), name: part.name, args: sent })];
    }
    case 'tool_result': {
      const output = textOf(part.content);
      const parsed = output === '' ? output : parseArguments(output);
      const name = part.name ?? callNames.get(part.id) ?? part.id;
      const media = typeof part.content === 'string' ? [] : part.content.filter(({ type }) => type !== 'text');
      return [
        nested('functionResponse', { ...idField(part.id), name, response: isObject(parsed) ? parsed : { output } }),
        ...media.flatMap((inner) => encodePart(inner, callNames)),
      ];
    }
    case 'blob':
      return [nested('inlineData', { mimeType: mimeTypeOf(part), data: part.data })];
    case 'uri':
      return [nested('fileData', { mimeType: part.mimeType, fileUri: part.uri })];
    case 'file':
      return [nested('fileData', { fileUri: part.fileId })];
    default:
      return [rest];
  }
}

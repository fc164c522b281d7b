import type { Message, Part } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObject, asObjects, asText, defined, isObject, omit } from '../../shared/json.js';
import {
  FORM,
  formOf,
  leftoversOf,
  nestedLeftovers,
  neutralRole,
  otherPart,
  partsOf,
  withLeftovers,
} from '../../shared/leftovers.js';
import { isImage, mimeTypeOf } from '../../shared/media.js';
import { argumentsObject } from '../../shared/tool-arguments.js';

function decodeMedia(wire: JsonObject, modality: string): Part {
  const { type, data, media_type: mimeType, url: uri, file_id: fileId } = asObject(wire.source);
  const rest = (...keys: string[]) => nestedLeftovers(omit(wire, 'type'), 'source', 'type', ...keys);
  if (type === 'base64' && typeof data === 'string' && typeof mimeType === 'string') {
    return withLeftovers({ type: 'blob', modality, mimeType, data }, rest('data', 'media_type'));
  }
  if (type === 'url' && typeof uri === 'string') return withLeftovers({ type: 'uri', modality, uri }, rest('url'));
  if (type !== 'file' || typeof fileId !== 'string') return otherPart(wire);
  return withLeftovers({ type: 'file', modality, fileId }, rest('file_id'));
}

function decodeBlock(wire: JsonObject): Part {
  const { type, text, thinking, id, name, input, tool_use_id: callId } = wire;
  const rest = (...keys: string[]) => omit(wire, 'type', ...keys);
  if (type === 'text' && typeof text === 'string') return withLeftovers({ type, text }, rest('text'));
  if (type === 'thinking' && typeof thinking === 'string' && wire.signature !== undefined) {
    return withLeftovers({ type: 'reasoning', text: thinking }, rest('thinking'));
  }
  if (type === 'tool_use' && typeof id === 'string' && typeof name === 'string' && isObject(input)) {
    return withLeftovers({ type: 'tool_call', id, name, arguments: input }, rest('id', 'name', 'input'));
  }
  if (type === 'tool_result' && typeof callId === 'string') {
    const [content, leftovers] = splitContent(rest('tool_use_id'));
    return withLeftovers({ type, id: callId, content }, leftovers);
  }
  return type === 'image' || type === 'document' ? decodeMedia(wire, type) : otherPart(wire);
}

function decodeContent(content: unknown): Message['content'] {
  return typeof content === 'string' ? content : asObjects(content).map(decodeBlock);
}

/** Empty-list or null content stays in the leftovers, to distinguish it from absent content. */
function splitContent(wire: JsonObject): [Message['content'], JsonObject] {
  const content = decodeContent(wire.content);
  return [content, Array.isArray(content) && content.length === 0 ? wire : omit(wire, 'content')];
}

function encodeBlock(part: Part): JsonObject[] {
  const rest = leftoversOf(part);
  const media = (image: boolean, source: JsonObject) => [
    { ...rest, type: image ? 'image' : 'document', source: { ...asObject(rest.source), ...source } },
  ];
  switch (part.type) {
    case 'text':
      return [{ ...rest, type: 'text', text: part.text }];
    case 'reasoning':
      // The API refuses thinking that it did not sign.
      return rest.signature === undefined ? [] : [{ ...rest, type: 'thinking', thinking: part.text }];
    case 'tool_call':
      return [{ ...rest, type: 'tool_use', id: part.id, name: part.name, input: argumentsObject(part.arguments) }];
    case 'tool_result':
      return [{ ...rest, type: 'tool_result', tool_use_id: part.id, ...contentField(part.content) }];
    case 'blob':
      return media(isImage(part), { type: 'base64', media_type: mimeTypeOf(part), data: part.data });
    case 'uri':
      return media(isImage(part), { type: 'url', url: part.uri });
    case 'file':
      return media(part.modality === 'image', { type: 'file', file_id: part.fileId });
    default:
      return [rest];
  }
}

function encodeContent(content: Message['content']): string | JsonObject[] {
  return typeof content === 'string' ? content : content.flatMap(encodeBlock);
}

function contentField(content: Message['content']): JsonObject {
  return Array.isArray(content) && content.length === 0 ? {} : { content: encodeContent(content) };
}

export function decodeMessages(body: JsonObject): Message[] {
  const messages = asObjects(body.messages).map((wire): Message => {
    const role = asText(wire.role) ?? 'user';
    const [content, rest] = splitContent(omit(wire, 'role'));
    return withLeftovers(
      { role: neutralRole(role, content), content },
      role === 'system' ? { ...rest, [FORM]: 'inline' } : rest,
    );
  });
  const content = decodeContent(body.system);
  return content.length > 0 ? [{ role: 'system', content }, ...messages] : messages;
}

function encodeSystem(instructions: Message[], original: unknown): unknown {
  const [first, second] = instructions;
  if (!first) return decodeContent(original).length === 0 ? original : undefined;
  return encodeContent(second ? instructions.flatMap(({ content }) => partsOf(content)) : first.content);
}

/** System messages move to the `system` field, unless the app itself put them among the turns. */
export function encodeMessages(body: JsonObject, messages: Message[]): JsonObject {
  const isInstruction = (message: Message) => message.role === 'system' && formOf(message) !== 'inline';
  const turns = messages
    .filter((message) => !isInstruction(message))
    .map((message) => ({
      ...leftoversOf(message),
      role: message.role === 'tool' ? 'user' : message.role,
      ...contentField(message.content),
    }));
  return defined({ ...body, system: encodeSystem(messages.filter(isInstruction), body.system), messages: turns });
}

/** A Converse block is an object with a single field, whose name is the block's kind. */
import type { Message, Part } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObject, asObjects, asText, defined, isObject, omit } from '../../shared/json.js';
import { FORM, formOf, leftoversOf, neutralRole, otherPart, partsOf, withLeftovers } from '../../shared/leftovers.js';
import { mimeTypeOf } from '../../shared/media.js';
import { argumentsObject, parseArguments } from '../../shared/tool-arguments.js';

const MEDIA = ['image', 'video', 'audio', 'document'];

/** The formats whose media type is not simply `<kind>/<format>`. */
const MEDIA_TYPES: Record<string, string> = {
  pdf: 'application/pdf',
  txt: 'text/plain',
  md: 'text/markdown',
  csv: 'text/csv',
  html: 'text/html',
};

function decodeMedia(modality: string, wire: JsonObject): Part | undefined {
  const { format, source, ...rest } = wire;
  const { bytes: data } = asObject(source);
  if (typeof data !== 'string' || typeof format !== 'string') return undefined;
  return withLeftovers(
    { type: 'blob', modality, mimeType: MEDIA_TYPES[format] ?? `${modality}/${format}`, data },
    rest,
  );
}

function decodeBlock(wire: JsonObject): Part {
  const [[kind, value] = [], ...more] = Object.entries(wire);
  const { toolUseId: id, ...inner } = asObject(value);
  if (more.length > 0) return otherPart(wire);
  if (kind === 'text' && typeof value === 'string') return { type: 'text', text: value };
  if (kind === 'json') return { type: 'text', text: JSON.stringify(value), providerData: { [FORM]: 'json' } };
  const { text, ...signed } = asObject(inner.reasoningText);
  if (kind === 'reasoningContent' && typeof text === 'string')
    return withLeftovers({ type: 'reasoning', text }, signed);
  if (kind === 'toolUse' && typeof id === 'string' && typeof inner.name === 'string' && isObject(inner.input)) {
    return withLeftovers(
      { type: 'tool_call', id, name: inner.name, arguments: inner.input },
      omit(inner, 'name', 'input'),
    );
  }
  if (kind === 'toolResult' && typeof id === 'string') {
    const content = asObjects(inner.content).map(decodeBlock);
    return withLeftovers({ type: 'tool_result', id, content }, omit(inner, 'content'));
  }
  return (kind && MEDIA.includes(kind) && decodeMedia(kind, inner)) || otherPart(wire);
}

function encodeBlock(part: Part): JsonObject {
  const rest = leftoversOf(part);
  switch (part.type) {
    case 'text': {
      const json = formOf(part) === 'json' ? parseArguments(part.text) : part.text;
      return typeof json === 'string' ? { text: part.text } : { json };
    }
    case 'reasoning':
      return { reasoningContent: { reasoningText: { ...rest, text: part.text } } };
    case 'tool_call':
      return { toolUse: { ...rest, toolUseId: part.id, name: part.name, input: argumentsObject(part.arguments) } };
    case 'tool_result':
      return { toolResult: { ...rest, toolUseId: part.id, content: encodeContent(part.content) } };
    case 'blob': {
      const type = mimeTypeOf(part);
      const format = Object.keys(MEDIA_TYPES).find((name) => MEDIA_TYPES[name] === type) ?? type.split('/')[1];
      const name = part.modality === 'document' ? 'document' : undefined;
      return { [part.modality]: defined({ name, ...rest, format, source: { bytes: part.data } }) };
    }
    // Converse supports only S3 links, so other links are sent as text.
    case 'uri':
      return { text: part.uri };
    case 'file':
      return { text: part.fileId };
    default:
      return rest;
  }
}

const encodeContent = (content: Message['content']) => partsOf(content).map(encodeBlock);

export function decodeMessages(body: JsonObject): Message[] {
  const turns = asObjects(body.messages).map((wire): Message => {
    const content = asObjects(wire.content).map(decodeBlock);
    const rest = { ...omit(wire, 'role', 'content'), [FORM]: wire.role === 'system' ? 'inline' : undefined };
    return withLeftovers({ role: neutralRole(asText(wire.role) ?? 'user', content), content }, rest);
  });
  const content = asObjects(body.system).map(decodeBlock);
  return content.length > 0 ? [{ role: 'system', content }, ...turns] : turns;
}

/** Converse rejects two consecutive turns with the same role, so they are merged. */
export function encodeMessages(body: JsonObject, messages: Message[]): JsonObject {
  const isInstruction = (message: Message) => message.role === 'system' && formOf(message) !== 'inline';
  const turns: { role: string; content: JsonObject[] }[] = [];
  for (const message of messages.filter((each) => !isInstruction(each))) {
    const role = message.role === 'tool' ? 'user' : message.role;
    const content = encodeContent(message.content);
    const last = turns.at(-1);
    if (last?.role === role) last.content.push(...content);
    else turns.push({ ...leftoversOf(message), role, content });
  }
  const system = messages.filter(isInstruction).flatMap(({ content }) => encodeContent(content));
  const none = asObjects(body.system).length > 0 ? undefined : body.system;
  return defined({ ...body, system: system.length > 0 ? system : none, messages: turns });
}

import type { Message, Part } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObject, asObjects, asText, isObject, omit } from '../../shared/json.js';
import {
  FORM,
  formOf,
  leftoversOf,
  nestedLeftovers,
  otherPart,
  partsOf,
  textOf,
  toolNamesIn,
  withLeftovers,
} from '../../shared/leftovers.js';
import { decodeDataUrl, encodeDataUrl, mimeTypeOf, modalityOf } from '../../shared/media.js';
import { parseArguments } from '../../shared/tool-arguments.js';

/** What the encoder must know beyond the part. */
interface EncodeContext {
  toolNames: Map<string, string>;
  /** From version 4 of the protocol on, a file's data says whether it is bytes or a URL. */
  tagsFiles: boolean;
}

function decodeFile(wire: JsonObject): Part {
  const { type, data, url } = isObject(wire.data) ? wire.data : { type: undefined, data: wire.data, url: undefined };
  const source = type === 'url' ? url : data;
  const mimeType = asText(wire.mediaType);
  if (typeof source !== 'string' || !mimeType) return otherPart(wire);
  const rest = omit(wire, 'type', 'data', 'mediaType');
  const modality = modalityOf(`${mimeType}/`);
  const blob = decodeDataUrl(source, modality);
  if (blob) return blob.mimeType === mimeType ? withLeftovers(blob, { ...rest, [FORM]: 'url' }) : otherPart(wire);
  if (type === 'url' || source.includes(':'))
    return withLeftovers({ type: 'uri', modality, mimeType, uri: source }, rest);
  return withLeftovers({ type: 'blob', modality, mimeType, data: source }, rest);
}

function decodeResult(wire: JsonObject, id: string, name: string): Part {
  const { type, value } = asObject(wire.output);
  if (value === undefined) return otherPart(wire);
  const parts = type === 'content' ? asObjects(value).map(decodePart) : undefined;
  const content =
    parts ?? (typeof value === 'string' && !String(type).endsWith('json') ? value : JSON.stringify(value));
  const rest = omit(wire, 'type', 'toolCallId', 'toolName');
  return withLeftovers({ type: 'tool_result', id, name, content }, nestedLeftovers(rest, 'output', 'value'));
}

function decodePart(wire: JsonObject): Part {
  const { type, text, toolCallId: id, toolName: name } = wire;
  if ((type === 'text' || type === 'reasoning') && typeof text === 'string') {
    return withLeftovers({ type, text }, omit(wire, 'type', 'text'));
  }
  if (type === 'file') return decodeFile(wire);
  if (typeof id !== 'string' || typeof name !== 'string') return otherPart(wire);
  if (type === 'tool-result') return decodeResult(wire, id, name);
  if (type !== 'tool-call') return otherPart(wire);
  const rest = omit(wire, 'type', 'toolCallId', 'toolName', 'input');
  return withLeftovers({ type: 'tool_call', id, name, arguments: wire.input }, rest);
}

export function decodeMessages({ prompt }: JsonObject): Message[] {
  return asObjects(prompt).map(({ role, content, ...rest }) =>
    withLeftovers(
      {
        role: asText(role) ?? 'user',
        content: typeof content === 'string' ? content : asObjects(content).map(decodePart),
      },
      rest,
    ),
  );
}

/** A result that was JSON stays JSON, as long as it still parses. */
function encodeOutput(content: Message['content'], original: JsonObject, context: EncodeContext): JsonObject {
  if (typeof content !== 'string') {
    return { ...original, type: 'content', value: content.map((part) => encodePart(part, context)) };
  }
  const type = asText(original.type) ?? 'text';
  if (type.endsWith('json')) {
    try {
      return { ...original, value: JSON.parse(content) };
    } catch {
      // It is no longer valid JSON, so send it as text.
    }
  }
  return { ...original, type: type.startsWith('error') ? 'error-text' : 'text', value: content };
}

function encodePart(part: Part, context: EncodeContext): JsonObject {
  const rest = leftoversOf(part);
  const file = (mediaType: string, type: 'data' | 'url', source: string) => ({
    ...rest,
    type: 'file',
    mediaType,
    data: context.tagsFiles ? { type, [type]: source } : source,
  });
  switch (part.type) {
    case 'text':
    case 'reasoning':
      return { ...rest, type: part.type, text: part.text };
    case 'tool_call': {
      const input = part.arguments === '' ? '' : parseArguments(part.arguments);
      return { ...rest, type: 'tool-call', toolCallId: part.id, toolName: part.name, input };
    }
    case 'tool_result': {
      const toolName = part.name ?? context.toolNames.get(part.id) ?? 'unknown';
      const output = encodeOutput(part.content, asObject(rest.output), context);
      return { ...rest, type: 'tool-result', toolCallId: part.id, toolName, output };
    }
    case 'blob':
      return formOf(part) === 'url'
        ? file(mimeTypeOf(part), 'url', encodeDataUrl(part))
        : file(mimeTypeOf(part), 'data', part.data);
    case 'uri':
      return file(part.mimeType ?? `${part.modality ?? 'image'}/*`, 'url', part.uri);
    case 'file':
      return { type: 'text', text: part.fileId };
    default:
      return rest;
  }
}

/** A system message's content is a string, and any other message's is a list. */
export function encodeMessages(messages: Message[], tagsFiles: boolean): JsonObject[] {
  const context = { toolNames: toolNamesIn(messages), tagsFiles };
  return messages.map((message) => ({
    ...leftoversOf(message),
    role: message.role,
    content:
      message.role === 'system'
        ? textOf(message.content)
        : partsOf(message.content).map((part) => encodePart(part, context)),
  }));
}

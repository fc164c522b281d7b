import type { Message, Part, ToolCall } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObject, asObjects, asText, defined, isObject, omit, unlessEmpty } from '../../shared/json.js';
import {
  FORM,
  formOf,
  leftoversOf,
  loneText,
  nestedLeftovers,
  otherPart,
  partsOf,
  textOf,
  withLeftovers,
} from '../../shared/leftovers.js';
import { decodeDataUrl, encodeDataUrl, isImage, mimeTypeOf } from '../../shared/media.js';
import { argumentsText, nonCanonicalText, parseArguments } from '../../shared/tool-arguments.js';

function decodePart(wire: JsonObject): Part {
  const rest = omit(wire, 'type');
  if (wire.type === 'text' && typeof wire.text === 'string') {
    return withLeftovers({ type: 'text', text: wire.text }, omit(rest, 'text'));
  }
  const uri = asText(asObject(wire.image_url).url);
  if (wire.type === 'image_url' && uri) {
    const image: Part = decodeDataUrl(uri, 'image') ?? { type: 'uri', modality: 'image', uri };
    return withLeftovers(image, nestedLeftovers(rest, 'image_url', 'url'));
  }
  const { data, format } = asObject(wire.input_audio);
  if (wire.type === 'input_audio' && typeof data === 'string' && (format === 'wav' || format === 'mp3')) {
    const audio: Part = {
      type: 'blob',
      modality: 'audio',
      mimeType: format === 'mp3' ? 'audio/mpeg' : 'audio/wav',
      data,
    };
    return withLeftovers(audio, nestedLeftovers(rest, 'input_audio', 'data', 'format'));
  }
  if (wire.type !== 'file') return otherPart(wire);
  const { file_id: fileId, file_data } = asObject(wire.file);
  if (typeof fileId === 'string')
    return withLeftovers({ type: 'file', fileId }, nestedLeftovers(rest, 'file', 'file_id'));
  const blob = decodeDataUrl(file_data, 'document');
  if (!blob) return otherPart(wire);
  const form = asObject(wire.file).filename === undefined ? 'unnamed' : undefined;
  return withLeftovers(blob, { ...nestedLeftovers(rest, 'file', 'file_data'), [FORM]: form });
}

function encodePart(part: Part): JsonObject[] {
  const rest = leftoversOf(part);
  const nested = (type: string, fields: JsonObject) => [
    { ...rest, type, [type]: { ...fields, ...asObject(rest[type]) } },
  ];
  switch (part.type) {
    case 'text':
      return [{ ...rest, type: 'text', text: part.text }];
    case 'uri':
      // The format supports only image links, so other links are sent as text.
      return isImage(part) ? nested('image_url', { url: part.uri }) : [{ type: 'text', text: part.uri }];
    case 'file':
      return nested('file', { file_id: part.fileId });
    case 'blob': {
      if (isImage(part)) return nested('image_url', { url: encodeDataUrl(part) });
      if (part.modality === 'audio') {
        return nested('input_audio', { data: part.data, format: /mpeg|mp3/.test(mimeTypeOf(part)) ? 'mp3' : 'wav' });
      }
      const filename = formOf(part) === 'unnamed' ? undefined : 'document.pdf';
      return nested('file', defined({ file_data: encodeDataUrl(part), filename }));
    }
    case 'other':
      return formOf(part) === 'call' ? [] : [rest];
    default:
      return [];
  }
}

/** Returns undefined for a call that is not a function call, such as a custom tool's. */
export function decodeCall(wire: JsonObject, position: number): ToolCall | undefined {
  if (!isObject(wire.function)) return undefined;
  const { name, arguments: text } = wire.function;
  return { id: asText(wire.id) ?? `call_${position}`, name: asText(name) ?? '', arguments: parseArguments(text) };
}

export function encodeCall(call: ToolCall, original: JsonObject): JsonObject {
  const called = asObject(original.function);
  const text = argumentsText(call.arguments, called.arguments);
  return { type: 'function', ...original, id: call.id, function: { ...called, name: call.name, arguments: text } };
}

function decodeCallPart(wire: JsonObject, position: number): Part {
  const call = decodeCall(wire, position);
  if (!call || wire.type !== 'function' || wire.id !== call.id) return otherPart({ ...wire, [FORM]: 'call' });
  const called = omit(asObject(wire.function), 'name');
  const rest = unlessEmpty({ ...called, arguments: nonCanonicalText(called.arguments, call.arguments) });
  return withLeftovers({ type: 'tool_call', ...call }, { ...omit(wire, 'id', 'type'), function: rest });
}

function encodeCallPart(part: Part): JsonObject[] {
  if (part.type === 'tool_call') return [encodeCall(part, leftoversOf(part))];
  return part.type === 'other' && formOf(part) === 'call' ? [leftoversOf(part)] : [];
}

export function decodeMessage(wire: JsonObject): Message {
  const { role, content } = wire;
  // A fast path for the most common messages, because `delete` is slow.
  if ((role === 'user' || role === 'assistant') && typeof content === 'string' && Object.keys(wire).length === 2) {
    return { role, content };
  }
  const rest = { ...wire };
  const message: Message = { role: wire.role === 'developer' ? 'system' : (asText(wire.role) ?? 'user'), content: [] };
  if (wire.role !== 'developer') delete rest.role;
  if (typeof wire.name === 'string') {
    message.name = wire.name;
    delete rest.name;
  }
  const calls = asObjects(wire.tool_calls).map(decodeCallPart);
  if (typeof wire.content === 'string') message.content = wire.content;
  else message.content = asObjects(wire.content).map(decodePart);
  if (message.content.length > 0 || (wire.content === '' && calls.length === 0)) delete rest.content;
  if (calls.length > 0) {
    if (Array.isArray(wire.content) && loneText(partsOf(message.content)) !== undefined) rest[FORM] = 'list';
    message.content = [...partsOf(message.content), ...calls];
    delete rest.tool_calls;
  } else if (wire.role === 'tool' && typeof wire.tool_call_id === 'string') {
    message.content = [{ type: 'tool_result', id: wire.tool_call_id, content: message.content }];
    delete rest.tool_call_id;
  }
  return withLeftovers(message, rest);
}

/** Omits `content` for an empty list. What the app sent for "no content", such as null, is in the leftovers. */
function contentField(content: Message['content']): JsonObject {
  const encoded = typeof content === 'string' ? content : content.flatMap(encodePart);
  return Array.isArray(encoded) && encoded.length === 0 ? {} : { content: encoded };
}

/** One neutral message can become several, because each tool result is a separate message. */
export function encodeMessage(message: Message): JsonObject[] {
  const rest = leftoversOf(message);
  const role = message.role === 'system' && rest.role === 'developer' ? 'developer' : message.role;
  const head = { ...rest, role, ...defined({ name: message.name }) };
  if (typeof message.content === 'string') return [{ ...head, content: message.content }];

  const results = message.content
    .filter((part) => part.type === 'tool_result')
    .map((part) => ({
      ...(role === 'tool' && head),
      role: 'tool',
      tool_call_id: part.id,
      ...contentField(part.content),
    }));
  const calls = message.content.flatMap(encodeCallPart);
  const said = message.content.filter((part) => encodePart(part).length > 0);
  if (calls.length > 0) {
    const asList = formOf(message) === 'list' || loneText(said) === undefined;
    return [...results, { ...head, ...contentField(asList ? said : textOf(said)), tool_calls: calls }];
  }
  if (results.length === 0) return [{ ...head, ...contentField(said) }];
  return said.length === 0 ? results : [...results, { role: role === 'tool' ? 'user' : role, ...contentField(said) }];
}

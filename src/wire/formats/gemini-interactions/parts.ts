/** Converts content, and the steps that correspond to a single part of a message. */
import type { Message, Part } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObjects, asText, defined, isObject, omit } from '../../shared/json.js';
import { FORM, formOf, leftoversOf, otherPart, withLeftovers } from '../../shared/leftovers.js';
import { mimeTypeOf, modalityOf } from '../../shared/media.js';
import { argumentsObject, parseArguments } from '../../shared/tool-arguments.js';

const MEDIA = new Set<unknown>(['image', 'audio', 'video', 'document']);

export const isContent = ({ type }: JsonObject): boolean => type === 'text' || MEDIA.has(type);

function decodeMedia(wire: JsonObject, modality: string): Part {
  const mimeType = asText(wire.mime_type);
  const rest = (field: string) => omit(wire, 'type', field, ...(mimeType ? ['mime_type'] : []));
  const [data, uri] = [asText(wire.data), asText(wire.uri)];
  if (data) {
    const form = mimeType ? undefined : 'untyped';
    return withLeftovers(defined({ type: 'blob', modality, mimeType, data } as const), {
      ...rest('data'),
      [FORM]: form,
    });
  }
  return uri ? withLeftovers(defined({ type: 'uri', modality, mimeType, uri } as const), rest('uri')) : otherPart(wire);
}

/** A result is text, a list of content, or any other JSON. Middleware gets other JSON as text. */
function decodeResult(wire: JsonObject, id: string): Part {
  const { result } = wire;
  const name = asText(wire.name);
  const rest = omit(wire, 'type', 'call_id', 'result', ...(name ? ['name'] : []));
  const isList = Array.isArray(result) && result.every((each) => isObject(each) && asText(each.type));
  const isJson = !isList && typeof result !== 'string';
  const content = isList ? result.map(decodePart) : isJson ? JSON.stringify(result) : String(result);
  const part = defined({ type: 'tool_result', id, name, content } as const);
  return withLeftovers(part, { ...rest, [FORM]: isJson ? 'json' : undefined });
}

export function decodePart(wire: JsonObject): Part {
  const { type, text, id, name, call_id } = wire;
  if (type === 'text' && typeof text === 'string') return withLeftovers({ type, text }, omit(wire, 'type', 'text'));
  if (MEDIA.has(type)) return decodeMedia(wire, String(type));
  if (type === 'function_call' && typeof id === 'string' && typeof name === 'string') {
    const rest = omit(wire, 'type', 'id', 'name', 'arguments');
    return withLeftovers({ type: 'tool_call', id, name, arguments: wire.arguments ?? {} }, rest);
  }
  const isResult = type === 'function_result' && typeof call_id === 'string' && wire.result !== undefined;
  return isResult ? decodeResult(wire, call_id) : otherPart(wire);
}

export function decodeParts(content: unknown): Part[] {
  return asObjects(content).map(decodePart);
}

function encodePart(part: Part): JsonObject | undefined {
  const rest = leftoversOf(part);
  switch (part.type) {
    case 'text':
      return { ...rest, type: 'text', text: part.text };
    case 'blob': {
      const mime_type = formOf(part) === 'untyped' ? part.mimeType : mimeTypeOf(part);
      return { ...rest, ...defined({ type: part.modality, data: part.data, mime_type }) };
    }
    case 'uri': {
      const type = part.modality ?? modalityOf(part.mimeType ?? 'image/');
      return { ...rest, ...defined({ type, uri: part.uri, mime_type: part.mimeType }) };
    }
    case 'file':
      return { ...rest, type: part.modality ?? 'document', uri: part.fileId };
    case 'tool_call':
      return {
        ...rest,
        type: 'function_call',
        id: part.id,
        name: part.name,
        arguments: argumentsObject(part.arguments),
      };
    case 'tool_result': {
      const { id, name, content } = part;
      const text = typeof content === 'string' ? content : undefined;
      const json = text && formOf(part) === 'json' ? parseArguments(text) : undefined;
      const result = json !== undefined ? json : (text ?? encodeParts(content));
      return { ...rest, ...defined({ type: 'function_result', call_id: id, name, result }) };
    }
    case 'other':
      return rest;
    default:
      return undefined;
  }
}

/** Reasoning is left out, because the API accepts only thoughts that it has signed. */
export function encodeParts(content: Message['content']): JsonObject[] {
  if (typeof content === 'string') return [{ type: 'text', text: content }];
  return content.flatMap<JsonObject>((part) => encodePart(part) ?? []);
}

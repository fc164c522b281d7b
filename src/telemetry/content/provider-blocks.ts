/* Content that has no neutral type: attachments, hosted tools' calls and results, documents and anything unknown. */
import { createHash } from 'node:crypto';
import type { OtherOutput } from '../../core/model.js';
import { parseKeepingSource } from '../../core/util/json-source.js';
import { parseJson } from '../../core/util/text.js';
import { data, Redactable } from './bounded-json.js';

type Block = OtherOutput['block'];

/** Cache markers and encrypted reasoning. */
const HAS_NOTHING_TO_READ = /^(?:undefined|cachePoint|redacted_thinking|reasoningContent|thought)$/;
const SECRET_FIELD = /^(?:thought_?)?signature$|^encrypted_|^authorization(?:_token)?$|^api_?key$/i;
const URL_FIELD = /ur[il]$|^source$/i;

/** Shows whether two attachments are the same, without their bytes. */
export const shortHash = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 8);

export function blobShape(modality: unknown, mime_type: unknown, encoded: unknown, fields: Block = {}): object {
  const hash = typeof encoded === 'string' ? shortHash(encoded) : undefined;
  const filename = fields.filename ?? Object(fields.file).filename ?? fields.title;
  return { type: 'blob', modality, mime_type, filename: data(filename), hash };
}

/** Converts a provider-specific block. Providers name their call and result types similarly. */
export function blockShape(block: Block): object | [] {
  const { $form, cache_control, type: given, id, call_id, tool_use_id, name, partial_json, ...fields } = block;
  const rest = withoutSecretFields(fields) as Block;
  const type = String(given ?? Object.keys(rest)[0]);
  if (type === 'text' || type === 'reasoning') {
    return typeof rest.text === 'string' ? { type, content: new Redactable(rest.text) } : [];
  }
  if (type === 'refusal') return { type, content: new Redactable(rest.refusal) };
  if (type === 'inlineData') {
    const { mimeType, data: encoded } = rest.inlineData as Block;
    return blobShape(String(mimeType).split('/')[0], mimeType, encoded);
  }
  if (/^(?:image|audio|video|document)$/.test(type) && rest.mime_type) {
    return blobShape(type, rest.mime_type, rest.data);
  }
  if (type === 'custom') return blockShape({ type: 'custom_tool_call', call_id: id, ...(rest.custom as Block) });
  if (type.endsWith('_call_output')) return { type: 'tool_call_response', id: call_id, response: data(rest.output) };
  if (type === 'function_call' || (type.endsWith('_call') && call_id)) {
    const input = typeof rest.arguments === 'string' ? parseJson(rest.arguments, parseKeepingSource) : rest.arguments;
    return {
      type: 'tool_call',
      id: call_id ?? id,
      name: name ?? type,
      arguments: data(input ?? rest.input ?? rest.action ?? rest.operation),
    };
  }
  if (typeof partial_json === 'string') rest.input = parseJson(partial_json, parseKeepingSource);
  const details = data({ type, ...rest });
  if (/_call$|_tool_use$|^executableCode$/.test(type)) {
    return { type: 'server_tool_call', id, name: name ?? type.replace(/_call$/, ''), server_tool_call: details };
  }
  if (/_tool_result$|^codeExecutionResult$/.test(type) || (type.endsWith('_result') && call_id)) {
    return { type: 'server_tool_call_response', id: tool_use_id ?? call_id, server_tool_call_response: details };
  }
  if (HAS_NOTHING_TO_READ.test(type)) return [];
  const entries = Object.entries({ ...rest, id, name }).map(([key, value]) => [key, data(value)]);
  return { type, ...Object.fromEntries(entries) };
}

/** A hosted tool's settings. An MCP server's address and headers may be credentials, so they are left out. */
export function hostedSettings({ $form, type, name, cache_control, ...settings }: Block): Redactable | undefined {
  const safe = (value: unknown): unknown => {
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map(safe);
    const kept = Object.entries(value).filter(
      ([key]) => !/ur[il]|endpoint|auth|header|token$|key|secret|password|credential|^env/i.test(key),
    );
    return Object.fromEntries(kept.map(([key, field]) => [key, safe(field)]));
  };
  const kept = safe(settings) as Block;
  return Object.keys(kept).length > 0 ? data(kept) : undefined;
}

/** Removes signatures, ciphertext and credentials, and replaces a URL's query with `?…`. */
function withoutSecretFields(value: unknown, key = ''): unknown {
  // What the model wrote stays exact.
  if (key === 'input' || key === 'arguments' || key === 'action') return value;
  if (typeof value === 'string') {
    const isUrl = URL_FIELD.test(key) && /^\w+:\/\/\S+$/.test(value);
    return isUrl ? withoutSecrets(value) + (value.includes('?') ? '?…' : '') : value;
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => withoutSecretFields(item, key));
  // A schema may have a property with such a name, but its value is not a string.
  const kept = Object.entries(value).filter(
    ([name, field]) => name !== 'cache_control' && !(typeof field === 'string' && SECRET_FIELD.test(name)),
  );
  return Object.fromEntries(kept.map(([name, field]) => [name, withoutSecretFields(field, name)]));
}

/** Removes a URL's query and user info, which is where keys and signatures go. */
export function withoutSecrets(url: string): string {
  return url.replace(/\?.*/s, '').replace(/\/\/[^/]*@/, '//');
}

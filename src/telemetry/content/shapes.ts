/* Messages, their parts and tools, in the shapes of the GenAI conventions. */
import { createHash } from 'node:crypto';
import type { LLMResponse, Message, OtherOutput, Part, ToolDefinition } from '../../core/model.js';
import { parseKeepingSource } from '../../core/util/json-source.js';
import { parseJson } from '../../core/util/text.js';
import { Redactable } from './bounded-json.js';

type Block = OtherOutput['block'];

const data = (value: unknown) => (value === undefined ? undefined : new Redactable(value, true));

export function messageShape({ role, content, name }: Message): object {
  return { role, name: role === 'tool' ? undefined : data(name), parts: partShapes(content) };
}

/** One message per alternative answer. `unfinished` is the finish reason to use if the answer has none. */
export function outputShapes(response: LLMResponse, unfinished?: string): object[] {
  const { reasoning, content, toolCalls, finishReason, metadata } = response;
  const other = (metadata?.otherOutput ?? []) as OtherOutput[];
  const reasons = (metadata?.finishReasons ?? []) as string[];
  const otherParts = (index: number) =>
    other.flatMap(({ choice = 0, block }) => (choice === index ? blockShape(block) : []));
  const parts = [
    ...partShapes(reasoning ? [{ type: 'reasoning', text: reasoning }] : []),
    ...otherParts(0),
    ...partShapes(content || []),
    ...partShapes(toolCalls.map((call) => ({ type: 'tool_call', ...call }))),
  ];
  if (parts.length === 0 && !finishReason) return [];
  const finish_reason = finishReason ?? unfinished ?? (toolCalls.length > 0 ? 'tool_calls' : 'stop');
  const alternatives = [...new Set(other.flatMap(({ choice }) => choice || []))].sort((a, b) => a - b);
  return [
    { role: 'assistant', parts, finish_reason },
    ...alternatives.map((index) => ({
      role: 'assistant',
      parts: otherParts(index),
      finish_reason: reasons[index]?.toLowerCase() ?? finish_reason,
    })),
  ];
}

export function toolShape({ name, description, parameters, providerData }: ToolDefinition): object {
  // Other fields of a provider-hosted tool are left out, because they may hold an MCP server's credentials.
  if (providerData?.$form === 'hosted') return { type: providerData.type ?? name, name };
  return { type: 'function', name, description: data(description), parameters: data(parameters) };
}

export function partShapes(content: string | Part[]): object[] {
  return typeof content === 'string'
    ? [{ type: 'text', content: new Redactable(content) }]
    : content.flatMap(partShape);
}

function partShape(part: Part): object | [] {
  switch (part.type) {
    case 'text':
    case 'reasoning':
      return { type: part.type, content: new Redactable(part.text) };
    case 'tool_call':
      return { type: 'tool_call', id: part.id, name: part.name, arguments: data(part.arguments) };
    case 'tool_result': {
      const response = typeof part.content === 'string' ? data(part.content) : partShapes(part.content);
      return {
        type: 'tool_call_response',
        id: part.id,
        response,
        is_error: errorFlagOf(part.providerData) || undefined,
      };
    }
    case 'blob':
      return blobShape(part.modality, part.mimeType, part.data, part.providerData);
    case 'uri':
      if (part.uri.startsWith('data:')) return blobShape(part.modality, part.mimeType, part.uri, part.providerData);
      return { type: 'uri', modality: part.modality, uri: new Redactable(withoutSecrets(part.uri)) };
    case 'file':
      return { type: 'file', modality: part.modality, file_id: part.fileId };
    default:
      return blockShape(part.providerData ?? {});
  }
}

/** The bytes are left out. The start of their hash shows whether two attachments are the same. */
function blobShape(modality: unknown, mime_type: unknown, encoded: unknown, fields: Block = {}): object {
  const hash = typeof encoded === 'string' ? createHash('sha256').update(encoded).digest('hex').slice(0, 8) : undefined;
  const filename = fields.filename ?? Object(fields.file).filename ?? fields.title;
  return { type: 'blob', modality, mime_type, filename: data(filename), hash };
}

/**
 * Whether a tool result is an error, according to Anthropic's, Bedrock's or the AI SDK's field. Undefined if none is
 * set.
 */
export function errorFlagOf({ is_error, status, output }: Record<string, unknown> = {}): boolean | undefined {
  if (is_error !== undefined) return is_error === true;
  return status === 'error' || status === 'failed' || /^error/.test(Object(output).type) || undefined;
}

/** Converts a provider-specific block. Providers name their call and result types similarly. */
function blockShape(block: Block): object | [] {
  const { $form, type: given, id, call_id, tool_use_id, name, partial_json, ...rest } = block;
  const type = String(given ?? Object.keys(rest).find((key) => key !== 'thoughtSignature'));
  if (type === 'text' || type === 'reasoning')
    return typeof rest.text === 'string' ? partShape({ type, text: rest.text }) : [];
  if (type === 'refusal') return { type, content: new Redactable(rest.refusal) };
  if (type === 'inlineData') {
    const { mimeType, data } = rest.inlineData as Block;
    return blobShape(String(mimeType).split('/')[0], mimeType, data);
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
  const isResult = /_tool_result$|^codeExecutionResult$/.test(type) || (type.endsWith('_result') && call_id);
  if (isResult)
    return { type: 'server_tool_call_response', id: tool_use_id ?? call_id, server_tool_call_response: details };
  if (HAS_NOTHING_TO_READ.test(type)) return [];
  const fields = Object.entries(readable({ ...rest, id, name }) as Block).map(([key, value]) => [key, data(value)]);
  return { type, ...Object.fromEntries(fields) };
}

/** Cache markers, encrypted reasoning, and references to what the provider stores. */
const HAS_NOTHING_TO_READ = /^(?:undefined|cachePoint|redacted_thinking|reasoningContent|thought|item_reference)$/;
const UNREADABLE_FIELD = /^cache_control$|signature$|^encrypted|authorization|token$|api_?key|^headers$/i;

/** A block of any other type, such as a text document or a search result, without markers, ciphertext or credentials. */
function readable(value: unknown): unknown {
  if (typeof value === 'string') return /^\w+:\/\/\S+$/.test(value) ? withoutSecrets(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(readable);
  const fields = Object.entries(value).filter(([key]) => !UNREADABLE_FIELD.test(key));
  return Object.fromEntries(fields.map(([key, field]) => [key, readable(field)]));
}

/** Removes a URL's query and user info, which is where keys and signatures go. */
export function withoutSecrets(url: string): string {
  return url.replace(/\?.*/s, '').replace(/\/\/[^/]*@/, '//');
}

/* Messages, their parts and tools, in the shapes of the GenAI conventions. */
import type { LLMResponse, Message, OtherOutput, Part, ToolDefinition } from '../../core/model.js';
import { parseKeepingSource } from '../../core/util/json-source.js';
import { parseJson } from '../../core/util/text.js';
import { Redactable } from './bounded-json.js';

type Block = OtherOutput['block'];

const data = (value: unknown) => (value === undefined ? undefined : new Redactable(value, true));

export function messageShape({ role, content }: Message): object {
  return { role, parts: partShapes(content) };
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
      return { type: 'blob', modality: part.modality, mime_type: part.mimeType };
    case 'uri':
      if (part.uri.startsWith('data:')) return { type: 'blob', modality: part.modality, mime_type: part.mimeType };
      return { type: 'uri', modality: part.modality, uri: new Redactable(withoutSecrets(part.uri)) };
    case 'file':
      return { type: 'file', modality: part.modality, file_id: part.fileId };
    default:
      return blockShape(part.providerData ?? {});
  }
}

/**
 * Whether a tool result is an error, according to Anthropic's, Bedrock's or the AI SDK's field. Undefined if none is
 * set.
 */
export function errorFlagOf({ is_error, status, output }: Record<string, unknown> = {}): boolean | undefined {
  if (is_error !== undefined) return is_error === true;
  return status === 'error' || status === 'failed' || /^error/.test(Object(output).type) || undefined;
}

/**
 * Converts a provider-specific block. Providers name their call and result types similarly. Unknown types are left out.
 */
function blockShape(block: Block): object | [] {
  const { $form, type: given, id, call_id, tool_use_id, name, partial_json, ...rest } = block;
  const type = String(given ?? Object.keys(rest).find((key) => key !== 'thoughtSignature'));
  if (type === 'text' || type === 'reasoning')
    return typeof rest.text === 'string' ? partShape({ type, text: rest.text }) : [];
  if (type === 'refusal') return { type, content: new Redactable(rest.refusal) };
  if (type === 'inlineData') {
    const { mimeType } = rest.inlineData as Block;
    return { type: 'blob', modality: String(mimeType).split('/')[0], mime_type: mimeType };
  }
  if (/^(?:image|audio|video|document)$/.test(type) && rest.mime_type) {
    return { type: 'blob', modality: type, mime_type: rest.mime_type };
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
  return isResult
    ? { type: 'server_tool_call_response', id: tool_use_id ?? call_id, server_tool_call_response: details }
    : [];
}

/** Removes a URL's query and user info, which is where keys and signatures go. */
export function withoutSecrets(url: string): string {
  return url.replace(/\?.*/s, '').replace(/\/\/[^/]*@/, '//');
}

/* Messages, their parts and tools, in the shapes of the GenAI conventions. */
import type { LLMResponse, Message, OtherOutput, Part, ToolDefinition } from '../../core/model.js';
import { data, Redactable } from './bounded-json.js';
import { blobShape, blockShape, hostedSettings, shortHash, withoutSecrets } from './provider-blocks.js';

export function messageShape({ role, content, name }: Message): object {
  const parts = partShapes(content);
  // A cache marker next to tool results must not change who is speaking.
  const hasOnlyResults = parts.length > 0 && parts.every((part) => 'response' in part);
  const speaker = role === 'user' && hasOnlyResults ? 'tool' : role;
  return { role: speaker, name: speaker === 'tool' ? undefined : data(name), parts };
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
    ...inWireOrder(
      content ?? '',
      other.filter(({ choice }) => !choice),
    ),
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

/** An answer's text, split where the provider sent other blocks, such as a web search. */
function inWireOrder(text: string, other: readonly OtherOutput[]): object[] {
  const parts: object[] = [];
  let done = 0;
  for (const { block, textBefore = 0 } of other) {
    const shapes = [blockShape(block)].flat();
    if (shapes.length === 0) continue;
    parts.push(...partShapes(text.slice(done, textBefore) || []), ...shapes);
    done = Math.max(done, textBefore);
  }
  return [...parts, ...partShapes(text.slice(done) || [])];
}

export function toolShape({ name, description, parameters, providerData }: ToolDefinition): object {
  if (providerData?.$form === 'hosted')
    return { type: providerData.type ?? name, name, settings: hostedSettings(providerData) };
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
      return {
        type: 'uri',
        modality: part.modality,
        uri: new Redactable(withoutSecrets(part.uri)),
        hash: part.uri.includes('?') ? shortHash(part.uri) : undefined,
      };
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

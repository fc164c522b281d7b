/* Reads one message or tool, in the shapes of the GenAI conventions, OpenAI, Anthropic, Bedrock or the AI SDK. */
import { CUT_MARK, OMITTED_PART, STORED_PART } from '../../telemetry/names.js';
import { type Fields, fieldsOf, isJsonStructure, itemsOf, type JsonText, plainText, stringOf } from './json-text.js';
import type { Message, Part, Tool } from './types.js';

/** Where a text was cut to fit a size limit, or -1. */
export const cutAt = (text: string): number => text.search(CUT_MARK);

export const gapMessage = (text: string): Message => ({ role: 'gap', parts: [{ type: 'gap', text }] });

const ROLES = new Map(Object.entries({ human: 'user', ai: 'assistant', model: 'assistant' }));

export function messageOf(json: JsonText, defaultRole: string): Message {
  const fields = fieldsOf(json);
  if (stringOf(fields.type) === OMITTED_PART) return { role: 'gap', parts: partsOf(json) };
  const content = fields.parts ?? fields.content;
  if (!(content ?? fields.role ?? fields.tool_calls ?? fields.finish_reason)) {
    return { role: defaultRole, parts: partsOf(json) };
  }
  const given = stringOf(fields.role)?.toLowerCase() || defaultRole;
  const role = ROLES.get(given) ?? given;
  let parts = partsOf(content);
  if (role === 'tool' && !parts.some(({ type }) => type === 'result' || type === 'gap')) {
    parts = [resultOf(fields, content)];
  }
  if (fields.refusal) parts.push(textPart('refusal', plainText(fields.refusal)));
  for (const call of itemsOf(fields.tool_calls) ?? []) parts.push(callOf(fieldsOf(call)));
  if (parts.length > 0 && parts.every(({ type }) => type === 'gap')) return { role: 'gap', parts };
  const stopped = stoppedBy(stringOf(fields.finish_reason));
  const name = role === 'tool' ? undefined : stringOf(fields.name);
  return { role, parts, ...(name && { name }), ...(stopped && { stopped }) };
}

/** Undefined for an answer that ended normally. */
export function stoppedBy(reason: string | undefined): string | undefined {
  if (!reason || /^(?:stop|end_turn|stop_sequence|completed?|tool[_-](?:calls?|use)|function_call)$/i.test(reason)) {
    return undefined;
  }
  if (/^(?:length|max_(?:output_)?tokens)$/i.test(reason)) return 'The answer was cut off at the length limit.';
  if (/filter|safety|guardrail/i.test(reason)) return 'The answer was stopped by a content filter.';
  if (reason === 'refusal') return 'The model refused to answer.';
  if (reason === 'cancelled') return 'The call was cancelled before the answer had ended.';
  if (reason === 'error') return 'The call failed before the answer had ended.';
  return `The answer ended with the reason "${reason}".`;
}

const partsOf = (content: JsonText | undefined): Part[] =>
  content === undefined ? [] : (itemsOf(content) ?? [content]).map(partOf);

export const textPart = (type: Part['type'], text: string): Part =>
  cutAt(text) < 0 ? { type, text } : { type, text, isCut: true };

const MEDIA = /^(?:blob|uri|file|document|media|(?:input_)?(?:image|audio|video|file)(?:_url|-data|-url)?)$/;

function partOf(json: JsonText): Part {
  if (!json.startsWith('{')) return textPart('text', plainText(json));
  const fields = fieldsOf(json);
  // Bedrock and Gemini name a block by its only key.
  const type = stringOf(fields.type) ?? Object.keys(fields)[0] ?? '';
  const text = fields.content ?? fields.text ?? fields.thinking ?? fields.refusal;
  if (/^(?:input_|output_)?text$/.test(type)) return textPart('text', plainText(text));
  const document = /^(?:document|search_result)$/.test(type)
    ? documentText({ ...fieldsOf(fields.document), ...fields })
    : undefined;
  if (document !== undefined) return textPart('document', document);
  if (MEDIA.test(type)) return { type: 'media', text: describeMedia(type, fields) };
  switch (type) {
    case 'reasoning':
    case 'thinking':
      return textPart('reasoning', plainText(text));
    case 'refusal':
      return textPart('refusal', plainText(text));
    case 'item_reference':
    case STORED_PART:
      return {
        type: 'reference',
        text: `Content that the provider stores, so the request only names it: ${plainText(fields.reference ?? fields.id)}`,
      };
    case OMITTED_PART:
      return { type: 'gap', text: plainText(text).replace(/^\[(.*)\]$/s, '$1.') };
    case 'tool_call':
    case 'tool-call':
    case 'tool_use':
    case 'server_tool_call':
      return callOf(fields);
    case 'toolUse':
    case 'functionCall':
      return callOf(fieldsOf(fields[type]));
    case 'tool_call_response':
    case 'tool-result':
    case 'tool_result':
    case 'server_tool_call_response':
      return resultOf(fields, fields.response ?? fields.result ?? fields.output ?? fields.content ?? fields[type]);
    case 'toolResult':
    case 'functionResponse': {
      const result = fieldsOf(fields[type]);
      return resultOf(result, result.content ?? result.response);
    }
    default:
      return textPart('other', json);
  }
}

/** The text of a document or search result, after its title and source. Undefined for a file. */
function documentText({ name, title = name, context, source, content }: Fields): string | undefined {
  const inner = fieldsOf(source);
  const blocks = content ?? inner.content;
  const text =
    stringOf(inner.type === '"text"' ? inner.data : inner.text) ??
    (blocks && (blocksText(blocks) ?? plainText(blocks)));
  return text === undefined
    ? undefined
    : [...[title, source, context].flatMap((each) => stringOf(each) ?? []), text].join('\n');
}

function describeMedia(type: string, fields: Fields): string {
  const inner = fieldsOf(fields[type]);
  const source = fieldsOf(fields.source ?? inner.source);
  const all = { ...fieldsOf(source.s3Location), ...source, ...inner, ...fields };
  const mimeType = stringOf(all.mime_type ?? all.mimeType ?? all.mediaType ?? all.media_type);
  const kind = /image|audio|video/.exec(`${all.modality} ${type} ${mimeType}`)?.[0];
  const place = stringOf(all.uri ?? all.url ?? all.file_id ?? all.filename ?? all.image_url);
  const hash = stringOf(all.hash);
  const details = [mimeType, place?.startsWith('data:') ? undefined : place, hash && `hash ${hash}`]
    .filter(Boolean)
    .join(', ');
  const name = kind === 'image' ? 'An image' : kind === 'audio' ? 'Audio' : kind ? 'A video' : 'A file';
  return details ? `${name} (${details})` : name;
}

function named(part: Part, fields: Fields): Part {
  const id = plainText(fields.tool_call_id ?? fields.toolCallId ?? fields.tool_use_id ?? fields.toolUseId ?? fields.id);
  const name = stringOf(fields.name ?? fields.toolName);
  return { ...part, ...(id && { id }), ...(name && { name }) };
}

function callOf(given: Fields): Part {
  const fields = { ...given, ...fieldsOf(given.function) };
  return named(
    textPart('call', plainText(fields.arguments ?? fields.input ?? fields.args ?? fields.server_tool_call)),
    fields,
  );
}

export function resultOf(fields: Fields, given: JsonText | undefined): Part {
  const wrapper = fieldsOf(given);
  const keys = Object.keys(wrapper).sort().join();
  const isAiSdk = fields.type === '"tool-result"' && keys === 'type,value';
  const isMcp = /^content(?:,isError)?$/.test(keys) && blocksText(wrapper.content) !== undefined;
  const value = isAiSdk ? wrapper.value : isMcp ? wrapper.content : given;
  const isError =
    (fields.is_error ?? fields.isError ?? (isMcp && wrapper.isError)) === 'true' ||
    fields.status === '"error"' ||
    (isAiSdk && plainText(wrapper.type).startsWith('error'));
  const part = named(textPart('result', blocksText(value) ?? plainText(value)), fields);
  return isError ? { ...part, isError } : part;
}

const BLOCK_FIELD =
  /^(?:type|text|content|cache_control|modality|mime_type|mimeType|mediaType|data|source|uri|file_id|image_url|filename|hash)$/;

const DOCUMENT_FIELD = /^(?:type|title|source|context|content|citations|cache_control)$/;

/** Undefined unless the value is a list of content blocks. A tool's own rows may look much like those, and must lose no field. */
function blocksText(json: JsonText | undefined): string | undefined {
  const texts: string[] = [];
  for (const item of itemsOf(json) ?? []) {
    const fields = fieldsOf(item);
    const keys = Object.keys(fields);
    if (keys.length === 0) return undefined;
    const { type, text } = partOf(item);
    if (!keys.every((key) => (type === 'document' ? DOCUMENT_FIELD : BLOCK_FIELD).test(key))) return undefined;
    const hasText = 'text' in fields || 'content' in fields;
    if (type === 'document') texts.push(text);
    else if (
      type === 'text' &&
      keys.filter((key) => key !== 'type' && key !== 'cache_control').length === 1 &&
      hasText
    ) {
      texts.push(text);
    } else if ((type === 'media' || type === 'gap') && hasText === (type === 'gap')) texts.push(`[${text}]`);
    else return undefined;
  }
  return texts.length > 0 ? texts.join('\n') : undefined;
}

/** Returns a sentence if the item is only a placeholder for omitted tools. */
export function toolOf(json: JsonText): Tool | string {
  // The AI SDK has a list of strings, each of which holds JSON.
  const inner = stringOf(json);
  if (inner !== undefined) return isJsonStructure(inner) ? toolOf(inner.trim()) : { name: inner };
  const given = fieldsOf(json);
  if (stringOf(given.type) === OMITTED_PART) return partOf(json).text;
  const fields = { ...given, ...fieldsOf(given.function) };
  const schema = fields.parameters ?? fields.input_schema ?? fields.inputSchema ?? fields.settings;
  // All of OpenAI's MCP servers have the same name.
  const label = stringOf(fieldsOf(fields.settings).server_label);
  return {
    name: plainText(fields.name ?? fields.type) + (label ? ` ${label}` : ''),
    description: stringOf(fields.description),
    schema: schema && plainText(schema),
  };
}

/** A whole message as plain text, to copy or to compare. */
export const messageText = ({ parts }: Message): string =>
  parts.map(({ type, name, text }) => (type === 'call' ? `${name ?? 'tool'}(${text})` : text)).join('\n');

export const toolText = ({ description, schema }: Tool): string => [description, schema].filter(Boolean).join('\n');

export const isSystem = ({ role }: Message): boolean => role === 'system' || role === 'developer';

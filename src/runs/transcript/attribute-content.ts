/* Finds the content of a span that has it in attributes or events, and gives it the form of `Span.content`. */
import { ATTRIBUTE, OMITTED_PART } from '../../telemetry/names.js';
import type { Span, SpanContent, SpanEvent, Values } from '../model/span.js';
import { fieldsOf, isJson, isJsonStructure, itemsOf, type JsonText } from './json-text.js';

const SOURCES = {
  instructions: [ATTRIBUTE.systemInstructions],
  input: [ATTRIBUTE.inputMessages, 'ai.prompt.messages', 'gen_ai.prompt'],
  output: [ATTRIBUTE.outputMessages, 'gen_ai.completion'],
  tools: [ATTRIBUTE.toolDefinitions, 'ai.prompt.tools'],
};

/** OpenLLMetry and OpenInference spread lists over attributes, as in `gen_ai.prompt.0.role`. */
const NUMBERED = {
  input: /^(?:gen_ai\.prompt|llm\.input_messages)\.(\d+)\.(?:message\.)?(.+)/,
  output: /^(?:gen_ai\.completion|llm\.output_messages)\.(\d+)\.(?:message\.)?(.+)/,
  tools: /^(?:llm\.request\.functions|llm\.tools)\.(\d+)\.(?:tool\.)?(.+)/,
};
const CALL_FIELD = /^tool_calls\.(\d+)\.(?:tool_call\.)?(?:function\.)?(id|name|arguments)$/;
const BLOCK_FIELD = /^contents\.(\d+)\.message_content\.(?:image\.image\.)?(type|text|url)$/;

const AI_SDK_ANSWER = ['ai.response.reasoning', 'ai.response.text', 'ai.response.object', 'ai.response.toolCalls'];
const MESSAGE_EVENT = /^gen_ai\.(system|user|assistant|tool)\.message$/;
const CHOICE_EVENT = 'gen_ai.choice';
/** These events hold the same attributes that a span may have. */
const ATTRIBUTE_EVENT = /^gen_ai\.(?:content\.(?:prompt|completion)|client\.inference\.operation\.details)$/;

const NAMES = new Set<string>([
  ...Object.values(SOURCES).flat(),
  ...AI_SDK_ANSWER,
  ATTRIBUTE.toolArguments,
  ATTRIBUTE.toolResult,
]);

/** Whether the transcript shows this attribute, so that a table of attributes can leave it out. */
export const isContentAttribute = (key: string): boolean =>
  NAMES.has(key) || Object.values(NUMBERED).some((pattern) => pattern.test(key));

/** The same for an event. */
export const isContentEvent = ({ name }: SpanEvent): boolean =>
  name === CHOICE_EVENT || MESSAGE_EVENT.test(name) || ATTRIBUTE_EVENT.test(name);

export function attributeContent({ attributes: own, events }: Span): SpanContent {
  const more = events.filter(({ name }) => ATTRIBUTE_EVENT.test(name)).map((event) => event.attributes);
  const attributes: Values = more.length > 0 ? Object.assign({}, ...more, own) : own;
  const listed = (keys: string[]) => listOf(keys.map((key) => attributes[key]).find((value) => value !== undefined));
  const single = (value: unknown) => (value === undefined ? undefined : [jsonOf(value)]);
  return {
    instructions: listed(SOURCES.instructions),
    input: listed(SOURCES.input) ?? numbered(attributes, NUMBERED.input) ?? eventMessages(events),
    output:
      listed(SOURCES.output) ??
      numbered(attributes, NUMBERED.output) ??
      eventChoices(events) ??
      aiSdkAnswer(attributes),
    tools: listed(SOURCES.tools) ?? numbered(attributes, NUMBERED.tools),
    arguments: single(attributes[ATTRIBUTE.toolArguments]),
    result: single(attributes[ATTRIBUTE.toolResult]),
  };
}

/** A value may be JSON in a string, plain text, or structured. */
const jsonOf = (value: unknown): JsonText =>
  typeof value === 'string' && isJson(value) ? value.trim() : JSON.stringify(value);

const objectJson = (fields: Record<string, JsonText | undefined>): JsonText =>
  `{${Object.entries(fields)
    .flatMap(([key, json]) => (json === undefined ? [] : `${JSON.stringify(key)}:${json}`))
    .join()}}`;

const BROKEN_OFF = JSON.stringify({
  type: OMITTED_PART,
  content: '[The rest was cut off by a limit on attribute size]',
});

function listOf(value: unknown): JsonText[] | undefined {
  if (value === undefined) return undefined;
  if (Array.isArray(value)) return value.map(jsonOf);
  if (typeof value === 'string' && /^\s*\[\s*\{\s*"/.test(value) && !isJson(value)) {
    const whole = (itemsOf(value.trim()) ?? []).filter(isJson);
    const rest = value.slice(whole.reduce((from, item) => value.indexOf(item, from) + item.length, 0));
    return [...whole, JSON.stringify({ role: 'unknown', content: rest.replace(/^[\s,[]+/, '') }), BROKEN_OFF];
  }
  const json = jsonOf(value);
  return itemsOf(json) ?? [json];
}

/** A message's content may be a list of blocks written as JSON. It may just as well be JSON that the user sent as text. */
function contentJson(value: unknown): JsonText | undefined {
  if (typeof value !== 'string' || !isJsonStructure(value)) return JSON.stringify(value);
  const isBlock = (item: JsonText) => {
    const fields = fieldsOf(item);
    const keys = Object.keys(fields).join();
    return (
      /^"(?:text|image|image_url|tool_use|tool_result)"$/.test(fields.type ?? '') ||
      /^(?:text|toolUse|toolResult)$/.test(keys)
    );
  };
  const items = itemsOf(value.trim()) ?? [];
  return items.length > 0 && items.every(isBlock) ? value.trim() : JSON.stringify(value);
}

function numbered(attributes: Values, pattern: RegExp): JsonText[] | undefined {
  type Lists = Record<string, Values>;
  const items: Record<string, { fields: Values; calls: Lists; blocks: Lists }> = {};
  for (const key in attributes) {
    const [, index, field = ''] = pattern.exec(key) ?? [];
    if (index === undefined) continue;
    items[index] ??= { fields: Object.create(null), calls: {}, blocks: {} };
    const { fields, calls, blocks } = items[index];
    const [, at, name] = CALL_FIELD.exec(field) ?? BLOCK_FIELD.exec(field) ?? [];
    const list = field.startsWith('tool_calls') ? calls : blocks;
    if (at && name) list[at] = { ...list[at], [name]: attributes[key] };
    else fields[field] = attributes[key];
  }
  const list = Object.values(items).map(({ fields, calls, blocks }) => {
    if (fields.json_schema !== undefined) return jsonOf(fields.json_schema);
    return objectJson({
      ...Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, JSON.stringify(value)])),
      content: contentJson(fields.content) ?? JSON.stringify(Object.values(blocks)),
      tool_calls: JSON.stringify(Object.values(calls)),
    });
  });
  return list.length > 0 ? list : undefined;
}

/** An event has its fields as attributes, or as JSON in one attribute. */
function eventFields(attributes: Values): Record<string, JsonText | undefined> {
  const { content, message, tool_calls, id, finish_reason } = attributes;
  const body = attributes['gen_ai.event.content'];
  if (body !== undefined) {
    const fields = fieldsOf(jsonOf(body));
    return { ...fields, ...fieldsOf(fields.message) };
  }
  const inner = message === undefined ? {} : fieldsOf(jsonOf(message));
  const isMessage = 'role' in inner || 'content' in inner || 'tool_calls' in inner;
  return {
    id: JSON.stringify(id),
    finish_reason: JSON.stringify(finish_reason),
    tool_calls: tool_calls === undefined ? undefined : jsonOf(tool_calls),
    ...(isMessage ? inner : { content: contentJson(content ?? message) }),
  };
}

function eventMessages(events: readonly SpanEvent[]): JsonText[] | undefined {
  const list = events.flatMap(({ name, attributes }) => {
    const role = MESSAGE_EVENT.exec(name)?.[1];
    return role ? objectJson({ ...eventFields(attributes), role: `"${role}"` }) : [];
  });
  return list.length > 0 ? list : undefined;
}

function eventChoices(events: readonly SpanEvent[]): JsonText[] | undefined {
  const choices = events.filter(({ name }) => name === CHOICE_EVENT);
  const list = choices.map(({ attributes }) => objectJson({ ...eventFields(attributes), role: '"assistant"' }));
  return list.length > 0 ? list : undefined;
}

function aiSdkAnswer(attributes: Values): JsonText[] | undefined {
  const [reasoning, text, object, calls] = AI_SDK_ANSWER.map((key) => attributes[key]);
  if ((reasoning ?? text ?? object ?? calls) === undefined) return undefined;
  const parts = [
    { type: 'reasoning', content: reasoning },
    { type: 'text', content: text || object },
  ].filter(({ content }) => content);
  return [
    objectJson({
      parts: JSON.stringify(parts),
      tool_calls: calls === undefined ? undefined : jsonOf(calls),
      finish_reason: JSON.stringify(attributes['ai.response.finishReason']),
    }),
  ];
}

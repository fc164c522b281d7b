/* The translation rules that chat completions and Responses have in common. */
import type { Part } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObject, asObjects, asText, defined, isObject } from '../../shared/json.js';
import type { Intent, PlainRequest } from '../../translate/plain.js';
import { textPart } from '../../translate/rules.js';
import { portable } from '../../translate/schemas.js';

export const HANDLED_FIELDS = [
  'tool_choice',
  'parallel_tool_calls',
  'stream',
  'stream_options',
  'store',
  'metadata',
  'user',
  'service_tier',
  'safety_identifier',
  'prompt_cache_key',
  'prompt_cache_retention',
  'prompt_cache_options',
];

export const isFromOpenAI = ({ from }: PlainRequest) => from.startsWith('openai');
export const bearer = (apiKey: string) => ({ authorization: `Bearer ${apiKey}` });

function openaiChoice(choice: unknown): Intent {
  if (!isObject(choice)) return choice === 'none' || choice === 'required' ? { toolChoice: choice } : {};
  const nameOf = (tool: JsonObject) => asText(asObject(tool.function).name ?? tool.name) ?? '';
  if (choice.type !== 'allowed_tools') return { toolChoice: { name: nameOf(choice) } };
  const { mode, tools } = asObject(choice.allowed_tools ?? choice);
  return { ...openaiChoice(mode), allowedTools: asObjects(tools).map(nameOf) };
}

export function openaiIntent({ tool_choice, parallel_tool_calls }: JsonObject, format: JsonObject): Intent {
  const { schema, name, strict, description } = asObject(format.json_schema ?? format);
  const json = {
    schema: isObject(schema) ? { ...defined({ description }), ...schema } : undefined,
    name: asText(name),
    strict: strict === true,
  };
  const isJson = format.type === 'json_object' || format.type === 'json_schema';
  return { ...openaiChoice(tool_choice), oneCallAtATime: parallel_tool_calls === false, ...(isJson && { json }) };
}

export function refusalAsText(part: Part): Part[] {
  const refusal = part.type === 'other' && asText(part.providerData?.refusal);
  return [refusal ? textPart(refusal) : part];
}

/** A schema stays strict only if the app wrote it for OpenAI's strict mode. */
export function schemaForOpenAI(plain: PlainRequest): JsonObject | undefined {
  const { schema, name = 'answer', strict = false } = plain.json ?? {};
  if (schema && !isFromOpenAI(plain)) plain.dropped.add('strict');
  return schema && { name, schema: portable(schema), strict };
}

import type { LLMConfig } from '../../../core/model.js';
import type { ChatCodec, JsonObject, RequestFacts, WireRequest } from '../../format.js';
import { decodeTool, encodeTool } from '../../shared/flat-tools.js';
import { asObject, asObjects, asText, defined, isObject, unlessEmpty } from '../../shared/json.js';
import {
  decodeFlatConfig,
  encodeFlatConfig,
  type FlatConfig,
  otherSettings,
  readSettings,
  type SettingNames,
  writeSettings,
} from '../../shared/settings.js';
import { encodeMessages } from './messages.js';

const LAYOUT: FlatConfig = {
  names: [['model', 'model']],
  messageFields: ['system_instruction', 'input'],
  requiredFields: ['model'],
  decodeTool,
  encodeTool,
};

/** The fields of `generation_config`. */
const SETTINGS: SettingNames = [
  ['maxTokens', 'max_output_tokens'],
  ['temperature', 'temperature'],
  ['topP', 'top_p'],
  ['seed', 'seed'],
  ['stopSequences', 'stop_sequences'],
];

function outputTypeOf({ response_format, response_modalities, response_mime_type }: JsonObject) {
  const formats = asObjects([response_format].flat());
  const kinds = [response_modalities, response_mime_type, ...formats.map((each) => each.mime_type ?? each.type)].flat();
  const has = (prefix: string) => kinds.some((kind) => asText(kind)?.startsWith(prefix));
  if (has('image')) return 'image';
  if (has('audio')) return 'speech';
  // A JSON Schema may be given instead of a format.
  if (has('application/json') || has('object') || has('array')) return 'json';
  return has('text') ? 'text' : undefined;
}

function readConfig(body: JsonObject): LLMConfig {
  const config = { ...readSettings(body, LAYOUT.names), ...readSettings(asObject(body.generation_config), SETTINGS) };
  const outputType = outputTypeOf(body);
  if (outputType) config.outputType = outputType;
  return config;
}

export function describe({ body }: WireRequest): RequestFacts | undefined {
  const continues = asText(body.previous_interaction_id) ?? asText(body.continuation_token);
  const hasInput = typeof body.input === 'string' || Array.isArray(body.input) || isObject(body.input);
  if (!asText(body.model) || body.agent || !(hasInput || continues)) return undefined;
  const facts: RequestFacts = { config: readConfig(body), stream: body.stream === true };
  if (continues || body.environment || body.background === true) facts.stateful = true;
  if (body.background === true) facts.background = true;
  return facts;
}

export function decodeConfig({ body }: WireRequest): LLMConfig {
  const others = unlessEmpty(otherSettings(asObject(body.generation_config), SETTINGS));
  return decodeFlatConfig({ ...body, generation_config: others }, readConfig(body), LAYOUT);
}

function encodeConfig(body: JsonObject, config: LLMConfig): JsonObject {
  const wire = encodeFlatConfig(body, config, LAYOUT);
  const original = body.generation_config;
  const settings = { ...asObject(wire.generation_config), ...writeSettings(config, SETTINGS, asObject(original)) };
  if (asObjects(body.tools).length > 0 && !wire.tools) delete settings.tool_choice;
  return defined({ ...wire, generation_config: isObject(original) ? settings : unlessEmpty(settings) });
}

export const encodeRequest: ChatCodec['encodeRequest'] = ({ url, body }, { messages, config }) => {
  const configured = config ? encodeConfig(body, config) : body;
  return { url, body: messages ? encodeMessages(configured, messages) : configured };
};

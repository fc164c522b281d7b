import type { LLMConfig } from '../../../core/model.js';
import type { ChatCodec, JsonObject, RequestFacts, WireRequest } from '../../format.js';
import { asObject, asText, defined, unlessEmpty } from '../../shared/json.js';
import {
  decodeFlatConfig,
  encodeFlatConfig,
  type FlatConfig,
  otherSettings,
  readSettings,
  type SettingNames,
  writeSettings,
} from '../../shared/settings.js';
import { decodeTool, encodeTool } from '../openai-chat/request.js';
import { encodeMessages } from './messages.js';

const OPTIONS: SettingNames = [
  ['maxTokens', 'num_predict'],
  ['temperature', 'temperature'],
  ['topP', 'top_p'],
  ['topK', 'top_k'],
  ['seed', 'seed'],
  ['stopSequences', 'stop'],
  ['frequencyPenalty', 'frequency_penalty'],
  ['presencePenalty', 'presence_penalty'],
];

const LAYOUT: FlatConfig = {
  names: [['model', 'model']],
  messageFields: ['messages'],
  requiredFields: ['model'],
  decodeTool,
  encodeTool,
};

function readConfig(body: JsonObject): LLMConfig {
  const config = { model: asText(body.model), ...readSettings(asObject(body.options), OPTIONS) };
  return body.format ? { ...config, outputType: 'json' } : config;
}

/** A web app's own routes can have the same paths and fields, so we require some other sign that this is Ollama. */
function isOllama({ url, body, knownHost, header }: WireRequest): boolean {
  const hasOwnField = 'keep_alive' in body || 'think' in body || Object.keys(asObject(body.options)).some(isOwnOption);
  return knownHost || url.port === '11434' || /ollama/i.test(url.hostname + header('user-agent')) || hasOwnField;
}

const isOwnOption = (name: string) => /^(?:num_|repeat_|mirostat)/.test(name);

/** A request without its `input` only loads the model. */
export function describe(request: WireRequest, input: 'messages' | 'prompt' | 'input'): RequestFacts | undefined {
  const { body } = request;
  if (!asText(body.model) || !body[input] || !isOllama(request)) return undefined;
  return { config: readConfig(body), stream: input !== 'input' && body.stream !== false };
}

export function decodeConfig({ body }: WireRequest): LLMConfig {
  const options = unlessEmpty(otherSettings(asObject(body.options), OPTIONS));
  return decodeFlatConfig({ ...body, options }, readConfig(body), LAYOUT);
}

export const encodeRequest: ChatCodec['encodeRequest'] = ({ url, body: original }, { messages, config }) => {
  const body = config ? encodeFlatConfig(original, config, LAYOUT) : { ...original };
  if (config) body.options = unlessEmpty({ ...asObject(body.options), ...writeSettings(config, OPTIONS, {}) });
  if (messages) body.messages = encodeMessages(messages);
  return { url, body: defined(body) };
};

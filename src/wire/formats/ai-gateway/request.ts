import type { LLMConfig, ToolDefinition } from '../../../core/model.js';
import type { ChatCodec, JsonObject, RequestFacts, WireRequest } from '../../format.js';
import { asObject, defined, omit } from '../../shared/json.js';
import { hostedTool, isHosted, leftoversOf, splitFunction, withLeftovers } from '../../shared/leftovers.js';
import { decodeFlatConfig, encodeFlatConfig, type FlatConfig, readSettings } from '../../shared/settings.js';
import { encodeMessages } from './messages.js';

const MODEL_HEADER = 'ai-language-model-id';

const LAYOUT: FlatConfig = {
  names: [
    ['maxTokens', 'maxOutputTokens'],
    ['temperature', 'temperature'],
    ['topP', 'topP'],
    ['topK', 'topK'],
    ['seed', 'seed'],
    ['stopSequences', 'stopSequences'],
    ['frequencyPenalty', 'frequencyPenalty'],
    ['presencePenalty', 'presencePenalty'],
  ],
  messageFields: ['prompt'],
  requiredFields: [],
  decodeTool(wire) {
    if (wire.type !== 'function') return hostedTool(wire, wire.name);
    return withLeftovers(...splitFunction(omit(wire, 'type'), 'inputSchema'));
  },
  encodeTool(tool: ToolDefinition) {
    if (isHosted(tool)) return leftoversOf(tool);
    const { name, description, parameters: inputSchema = { type: 'object' } } = tool;
    return { ...leftoversOf(tool), ...defined({ type: 'function', name, description, inputSchema }) };
  },
};

export const modelOf = ({ header }: WireRequest) => header(MODEL_HEADER);

const byokIn = (body: JsonObject) => asObject(asObject(body.providerOptions).gateway).byok;

function withByok(body: JsonObject, byok: unknown): JsonObject {
  const options = asObject(body.providerOptions);
  return { ...body, providerOptions: { ...options, gateway: defined({ ...asObject(options.gateway), byok }) } };
}

/** `byok` holds the user's own provider keys. `headers` is dropped, since it repeats the request's HTTP headers. */
export function splitSecrets(whole: JsonObject): { body: JsonObject; secrets: [string, string][] } {
  const byok = byokIn(whole);
  const body = omit(whole, 'headers');
  return { body: byok ? withByok(body, undefined) : body, secrets: valuesIn(byok).map((value) => ['byok key', value]) };
}

function valuesIn(value: unknown): string[] {
  if (value instanceof Object) return Object.values(value).flatMap(valuesIn);
  return value === undefined ? [] : [String(value)];
}

function readConfig(request: WireRequest): LLMConfig {
  const config = { model: modelOf(request), ...readSettings(request.body, LAYOUT.names) };
  const { type } = asObject(request.body.responseFormat);
  return type === 'json' || type === 'text' ? { ...config, outputType: type } : config;
}

export function describe(request: WireRequest): RequestFacts | undefined {
  const { body, header } = request;
  if (!modelOf(request) || !Array.isArray(body.prompt)) return undefined;
  const { previousResponseId, conversation } = asObject(asObject(body.providerOptions).openai);
  const facts = { config: readConfig(request), stream: header('ai-language-model-streaming') === 'true' };
  return previousResponseId || conversation ? { ...facts, stateful: true } : facts;
}

export function decodeConfig(request: WireRequest): LLMConfig {
  return decodeFlatConfig(splitSecrets(request.body).body, readConfig(request), LAYOUT);
}

function encodeConfig(original: JsonObject, config: LLMConfig): JsonObject {
  const body = defined({ headers: original.headers, ...encodeFlatConfig(original, config, LAYOUT) });
  const byok = byokIn(body) ?? byokIn(original);
  return byok ? withByok(body, byok) : body;
}

export const encodeRequest: ChatCodec['encodeRequest'] = ({ url, body: original, header }, { messages, config }) => {
  const body = config ? encodeConfig(original, config) : { ...original };
  if (messages) body.prompt = encodeMessages(messages, Number(header('ai-language-model-specification-version')) >= 4);
  return { url, body, ...(config?.model && { headers: { [MODEL_HEADER]: config.model } }) };
};

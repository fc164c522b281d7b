import type { LLMConfig, ToolDefinition } from '../../../core/model.js';
import type { ChatCodec, JsonObject, RequestFacts, WireRequest } from '../../format.js';
import { providerOf } from '../../providers.js';
import { asObject, defined, isObject, omit, unlessEmpty } from '../../shared/json.js';
import { hostedTool, isHosted, leftoversOf, splitFunction, withLeftovers } from '../../shared/leftovers.js';
import {
  decodeFlatConfig,
  encodeFlatConfig,
  type FlatConfig,
  readSettings,
  type SettingNames,
} from '../../shared/settings.js';
import { modelOf, outputTypeOf, SAMPLING, urlForModel } from '../openai-common/common.js';
import { encodeMessage } from './messages.js';

export function decodeTool(wire: JsonObject): ToolDefinition {
  if (wire.type !== 'function' || !isObject(wire.function)) {
    return hostedTool(wire, asObject(wire.custom).name ?? wire.type);
  }
  const [tool, rest] = splitFunction(wire.function, 'parameters');
  return withLeftovers(tool, { ...omit(wire, 'type'), function: unlessEmpty(rest) });
}

export function encodeTool(tool: ToolDefinition): JsonObject {
  const rest = leftoversOf(tool);
  if (isHosted(tool)) return rest;
  const { name, description, parameters } = tool;
  const declared = { ...asObject(rest.function), ...defined({ name, description, parameters }) };
  return { ...rest, type: 'function', function: declared };
}

function layoutWith(maxTokensName: string, seedName = 'seed'): FlatConfig {
  const names: SettingNames = [
    ...SAMPLING.filter(([setting]) => setting !== 'seed'),
    ['seed', seedName],
    ['maxTokens', maxTokensName],
  ];
  return { names, messageFields: ['messages'], requiredFields: ['model'], decodeTool, encodeTool };
}

const CURRENT = layoutWith('max_completion_tokens');
const LEGACY = layoutWith('max_tokens');
const MISTRAL = layoutWith('max_tokens', 'random_seed');

/** The field names to use, if the request reveals which ones its server expects. */
function layoutIn({ body, header }: WireRequest): FlatConfig | undefined {
  if (typeof body.max_completion_tokens === 'number') return CURRENT;
  if (body.random_seed !== undefined || header('user-agent')?.includes('mistral')) return MISTRAL;
  return typeof body.max_tokens === 'number' ? LEGACY : undefined;
}

function readConfig(request: WireRequest): LLMConfig {
  const { body } = request;
  const config = readSettings(body, (layoutIn(request) ?? LEGACY).names);
  const model = modelOf(request);
  const speaks = Array.isArray(body.modalities) && body.modalities.includes('audio');
  const outputType = speaks ? 'speech' : outputTypeOf(body.response_format);
  if (model) config.model = model;
  if (outputType) config.outputType = outputType;
  return config;
}

export function describe(request: WireRequest): RequestFacts | undefined {
  // No model is required: the path is specific enough, and a server with only one model does not need its name.
  if (!Array.isArray(request.body.messages)) return undefined;
  return { config: readConfig(request), stream: request.body.stream === true };
}

export function decodeConfig(request: WireRequest): LLMConfig {
  return decodeFlatConfig(request.body, readConfig(request), layoutIn(request) ?? LEGACY);
}

export const encodeRequest: ChatCodec['encodeRequest'] = (request, { messages, config }) => {
  let { body } = request;
  if (config) {
    const isOpenAI = providerOf(request.url)?.endsWith('openai');
    // OpenAI's reasoning models reject `max_tokens`, but many compatible servers know only that name.
    const layout = layoutIn(request) ?? (isOpenAI ? CURRENT : LEGACY);
    const sent = { ...config };
    if (body.model === undefined && modelOf(request) !== undefined) sent.model = undefined;
    // Only compatible servers support `top_k`, and OpenAI rejects unknown fields.
    if (isOpenAI && body.top_k === undefined) sent.topK = undefined;
    body = encodeFlatConfig(body, sent, layout);
  }
  if (messages) body = { ...body, messages: messages.flatMap(encodeMessage) };
  return { url: urlForModel(request, config?.model), body };
};

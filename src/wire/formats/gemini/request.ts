import type { LLMConfig, ToolDefinition } from '../../../core/model.js';
import type { ChatCodec, JsonObject, RequestFacts, WireRequest } from '../../format.js';
import { asObject, asObjects, defined, isObject, omit, sameJson, unlessEmpty } from '../../shared/json.js';
import {
  FORM,
  formOf,
  hostedTool,
  isHosted,
  leftoversOf,
  splitFunction,
  withLeftovers,
} from '../../shared/leftovers.js';
import { modelInUrl, urlWithModel } from '../../shared/model-url.js';
import { otherSettings, readSettings, type SettingNames, writeSettings } from '../../shared/settings.js';
import { encodeMessages, instructionField } from './messages.js';
import { listOf } from './parts.js';

const CAMEL_CASE: SettingNames = [
  ['temperature', 'temperature'],
  ['maxTokens', 'maxOutputTokens'],
  ['topP', 'topP'],
  ['topK', 'topK'],
  ['seed', 'seed'],
  ['stopSequences', 'stopSequences'],
  ['frequencyPenalty', 'frequencyPenalty'],
  ['presencePenalty', 'presencePenalty'],
  ['choiceCount', 'candidateCount'],
];
const NAMES = CAMEL_CASE.map(
  ([setting, name]) => [setting, name, name.replace(/[A-Z]/g, '_$&').toLowerCase()] as const,
);

/** The API accepts `top_p` as well as `topP`, but rejects a request that has both. */
function namesIn(settings: unknown): SettingNames {
  return NAMES.map(([setting, name, snakeCase]) => [setting, snakeCase in asObject(settings) ? snakeCase : name]);
}

function settingsField(body: JsonObject): string {
  return body.generation_config === undefined ? 'generationConfig' : 'generation_config';
}

function outputTypeOf({ responseModalities, responseMimeType }: JsonObject): LLMConfig['outputType'] {
  if (Array.isArray(responseModalities)) {
    if (responseModalities.includes('IMAGE')) return 'image';
    if (responseModalities.includes('AUDIO')) return 'speech';
  }
  if (responseMimeType === 'application/json') return 'json';
  return responseMimeType === 'text/plain' ? 'text' : undefined;
}

function readConfig({ url, body }: WireRequest): LLMConfig {
  const settings = asObject(body[settingsField(body)]);
  const config = readSettings(settings, namesIn(settings));
  const model = modelInUrl(url);
  const outputType = outputTypeOf(settings);
  if (model) config.model = model;
  if (outputType) config.outputType = outputType;
  return config;
}

export function isStreamMethod(url: URL): boolean {
  return url.pathname.endsWith('streamGenerateContent');
}

export function describe(request: WireRequest): RequestFacts | undefined {
  const { url, body } = request;
  if (typeof body.contents !== 'object' || body.contents === null) return undefined;
  const stream = isStreamMethod(url) && url.searchParams.get('alt') === 'sse';
  return { config: readConfig(request), stream, ...(body.continuationToken !== undefined && { stateful: true }) };
}

/** `parameters` uses Google's own schema dialect, so a tool added by a middleware uses `parametersJsonSchema`. */
function decodeFunction(wire: JsonObject): ToolDefinition {
  if (wire.parameters === undefined) return withLeftovers(...splitFunction(wire, 'parametersJsonSchema'));
  const [tool, rest] = splitFunction(wire, 'parameters');
  return withLeftovers(tool, { ...rest, [FORM]: 'openapi' });
}

function encodeFunction(tool: ToolDefinition): JsonObject {
  const schemaField = formOf(tool) === 'openapi' ? 'parameters' : 'parametersJsonSchema';
  const { name, description, parameters } = tool;
  return { ...leftoversOf(tool), ...defined({ name, description, [schemaField]: parameters }) };
}

function decodeTools(tools: unknown): ToolDefinition[] {
  return listOf(tools).flatMap(({ functionDeclarations, function_declarations, ...hosted }) => [
    ...asObjects(functionDeclarations ?? function_declarations).map(decodeFunction),
    ...(unlessEmpty(hosted) ? [hostedTool(hosted, Object.keys(hosted)[0])] : []),
  ]);
}

function encodeTools(tools: ToolDefinition[], original: unknown): unknown {
  // The model ignores how the tools are grouped, but keep the app's grouping if the tools are unchanged.
  if (sameJson(tools, decodeTools(original))) return original;
  const functionDeclarations = tools.filter((tool) => !isHosted(tool)).map(encodeFunction);
  const groups = tools.filter(isHosted).map(leftoversOf);
  if (functionDeclarations.length > 0) groups.unshift({ functionDeclarations });
  return groups.length > 0 ? groups : undefined;
}

export function decodeConfig(request: WireRequest): LLMConfig {
  const { body } = request;
  const field = settingsField(body);
  const config = readConfig(request);
  if (body.tools) config.tools = decodeTools(body.tools);
  const rest = omit(body, 'contents', instructionField(body), 'tools');
  return withLeftovers(config, {
    ...rest,
    [field]: unlessEmpty(otherSettings(asObject(body[field]), namesIn(body[field]))),
  });
}

function encodeConfig(body: JsonObject, config: LLMConfig): JsonObject {
  const rest = leftoversOf(config);
  const field = settingsField(body);
  const settings = { ...asObject(rest[field]), ...writeSettings(config, namesIn(body[field]), {}) };
  const tools = encodeTools(config.tools ?? [], body.tools);
  return defined({
    ...(body.tools && !tools ? omit(rest, 'toolConfig') : rest),
    contents: body.contents,
    [instructionField(body)]: body[instructionField(body)],
    [field]: isObject(body[field]) ? settings : unlessEmpty(settings),
    tools,
  });
}

export const encodeRequest: ChatCodec['encodeRequest'] = (request, { messages, config }) => {
  let { body } = request;
  if (config) body = encodeConfig(body, config);
  if (messages) body = encodeMessages(body, messages);
  return { url: urlWithModel(request.url, config?.model), body };
};

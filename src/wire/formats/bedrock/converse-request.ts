import type { LLMConfig, ToolDefinition } from '../../../core/model.js';
import type { ChatCodec, JsonObject, RequestFacts, WireRequest } from '../../format.js';
import { asObject, asObjects, defined, omit, sameJson, unlessEmpty } from '../../shared/json.js';
import { leftoversOf, splitFunction, withLeftovers } from '../../shared/leftovers.js';
import { otherSettings, readSettings, type SettingNames, writeSettings } from '../../shared/settings.js';
import { modelIn, streams, urlWithModel } from './common.js';
import { encodeMessages } from './converse-messages.js';

const NAMES: SettingNames = [
  ['maxTokens', 'maxTokens'],
  ['temperature', 'temperature'],
  ['topP', 'topP'],
  ['stopSequences', 'stopSequences'],
];

function decodeTools(toolConfig: unknown): ToolDefinition[] {
  return asObjects(asObject(toolConfig).tools).flatMap(({ toolSpec }) => {
    if (!toolSpec) return [];
    const spec = asObject(toolSpec);
    return withLeftovers(...splitFunction({ ...spec, inputSchema: asObject(spec.inputSchema).json }, 'inputSchema'));
  });
}

function encodeTool(tool: ToolDefinition): JsonObject {
  const { name, description, parameters: json = { type: 'object' } } = tool;
  return { toolSpec: defined({ ...leftoversOf(tool), name, description, inputSchema: { json } }) };
}

/** The list also holds cache points and Bedrock's own tools. If the app's tools were edited, those move to the end. */
function encodeToolConfig(tools: ToolDefinition[], rest: JsonObject, original: unknown): JsonObject | undefined {
  const before = asObjects(asObject(original).tools);
  const others = before.filter(({ toolSpec }) => !toolSpec);
  const list = sameJson(tools, decodeTools(original)) ? before : [...tools.map(encodeTool), ...others];
  return list.some(({ cachePoint }) => !cachePoint) ? { ...rest, tools: list } : undefined;
}

function readConfig({ url, body }: WireRequest): LLMConfig {
  const config = { model: modelIn(url), ...readSettings(asObject(body.inferenceConfig), NAMES) };
  return asObject(body.outputConfig).textFormat ? { ...config, outputType: 'json' } : config;
}

export function describe(request: WireRequest): RequestFacts | undefined {
  // A prompt that is stored at AWS needs no messages.
  if (!Array.isArray(request.body.messages) && !request.body.promptVariables && !request.knownHost) return undefined;
  return { config: readConfig(request), stream: streams(request.url) };
}

export function decodeConfig(request: WireRequest): LLMConfig {
  const { inferenceConfig, toolConfig, ...rest } = omit(request.body, 'system', 'messages');
  const tools = decodeTools(toolConfig);
  return withLeftovers(
    { ...readConfig(request), ...(tools.length > 0 && { tools }) },
    {
      ...rest,
      inferenceConfig: unlessEmpty(otherSettings(asObject(inferenceConfig), NAMES)),
      toolConfig: unlessEmpty(omit(asObject(toolConfig), 'tools')),
    },
  );
}

function encodeConfig(body: JsonObject, config: LLMConfig): JsonObject {
  const rest = leftoversOf(config);
  return defined({
    ...rest,
    system: body.system,
    messages: body.messages,
    inferenceConfig: unlessEmpty({ ...asObject(rest.inferenceConfig), ...writeSettings(config, NAMES, {}) }),
    toolConfig: encodeToolConfig(config.tools ?? [], asObject(rest.toolConfig), body.toolConfig),
  });
}

export const encodeRequest: ChatCodec['encodeRequest'] = (request, { messages, config }) => {
  const body = config ? encodeConfig(request.body, config) : request.body;
  return { url: urlWithModel(request.url, config?.model), body: messages ? encodeMessages(body, messages) : body };
};

/** The neutral config, read from and written to a request by a table of names. */
import type { LLMConfig, ToolDefinition } from '../../core/model.js';
import type { JsonObject } from '../format.js';
import { asObjects, defined, omit } from './json.js';
import { leftoversOf, withLeftovers } from './leftovers.js';

type Setting = Exclude<keyof LLMConfig, 'provider' | 'tools' | 'outputType' | 'providerData'>;

/** Each neutral setting with its name on the wire. */
export type SettingNames = readonly (readonly [Setting, string])[];

function readSetting(setting: Setting, value: unknown): unknown {
  if (setting === 'model') return typeof value === 'string' ? value : undefined;
  if (setting !== 'stopSequences') return Number.isFinite(value) ? value : undefined;
  if (typeof value === 'string') return [value];
  return Array.isArray(value) && value.every((item) => typeof item === 'string') ? [...value] : undefined;
}

export function readSettings(wire: JsonObject, names: SettingNames): LLMConfig {
  const config: JsonObject = {};
  for (const [setting, name] of names) {
    const value = wire[name] === undefined ? undefined : readSetting(setting, wire[name]);
    if (value !== undefined) config[setting] = value;
  }
  return config;
}

/** The fields that `readSettings` did not read, such as a setting that is null. */
export function otherSettings(wire: JsonObject, names: SettingNames): JsonObject {
  const taken = names.filter(([setting, name]) => readSetting(setting, wire[name]) !== undefined);
  return omit(wire, ...taken.map(([, name]) => name));
}

export function writeSettings(config: LLMConfig, names: SettingNames, original: JsonObject): JsonObject {
  const wire: JsonObject = {};
  for (const [setting, name] of names) {
    const value = config[setting];
    const staysText = Array.isArray(value) && value.length === 1 && typeof original[name] === 'string';
    if (value !== undefined) wire[name] = staysText ? value[0] : value;
  }
  return wire;
}

/** A format whose settings and tools are top-level fields of the body. */
export interface FlatConfig {
  names: SettingNames;
  /** The fields that hold the messages. */
  messageFields: string[];
  /** Fields that are copied from the original if a new config lacks them, because the provider requires them. */
  requiredFields: string[];
  decodeTool(wire: JsonObject): ToolDefinition;
  encodeTool(tool: ToolDefinition): JsonObject;
}

export function decodeFlatConfig(body: JsonObject, described: LLMConfig, layout: FlatConfig): LLMConfig {
  const rest = omit(otherSettings(body, layout.names), ...layout.messageFields);
  if (!Array.isArray(body.tools)) return withLeftovers(described, rest);
  return withLeftovers({ ...described, tools: asObjects(body.tools).map(layout.decodeTool) }, omit(rest, 'tools'));
}

export function encodeFlatConfig(body: JsonObject, config: LLMConfig, layout: FlatConfig): JsonObject {
  const wire = { ...leftoversOf(config), ...writeSettings(config, layout.names, body) };
  for (const field of layout.requiredFields) wire[field] ??= body[field];
  // Keep the app's `stream` setting, because its SDK expects that kind of response.
  for (const field of [...layout.messageFields, 'stream']) wire[field] = body[field];
  const hadTools = asObjects(body.tools).length > 0;
  if (config.tools?.length || (config.tools && !hadTools && Array.isArray(body.tools))) {
    return defined({ ...wire, tools: config.tools.map(layout.encodeTool) });
  }
  // Providers reject an empty list of tools, and tool options without tools.
  return defined(hadTools ? omit(wire, 'tool_choice', 'toolChoice', 'parallel_tool_calls') : wire);
}

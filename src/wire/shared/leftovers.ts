/**
 * "Leftovers" are the fields of a wire object that have no neutral name. They travel in `providerData`, so nothing is
 * lost.
 */
import type { Extensible, Message, Part, ToolDefinition } from '../../core/model.js';
import type { JsonObject } from '../format.js';
import { asObject, asText, omit, unlessEmpty } from './json.js';

/**
 * The one `providerData` key that is ours and is never sent. If a format has several ways to write the same neutral
 * value, it records which unusual one the app used.
 */
export const FORM = '$form';

export function withLeftovers<const T extends object>(neutral: T, leftovers: JsonObject): T & Extensible {
  const providerData = unlessEmpty(leftovers);
  return providerData ? { ...neutral, providerData } : neutral;
}

/** The leftovers of `wire`, when the neutral fields came from `keys` of the object under `field`. */
export function nestedLeftovers(wire: JsonObject, field: string, ...keys: string[]): JsonObject {
  return { ...wire, [field]: unlessEmpty(omit(asObject(wire[field]), ...keys)) };
}

export function leftoversOf(neutral: Extensible): JsonObject {
  return omit(asObject(neutral.providerData), FORM);
}

export function formOf(neutral: Extensible): unknown {
  return neutral.providerData?.[FORM];
}

export function otherPart(wire: JsonObject): Part {
  return { type: 'other', providerData: { ...wire } };
}

/** A provider-hosted tool, as opposed to one of the app's functions. It gets a name, and is sent on unchanged. */
export function hostedTool(wire: JsonObject, name: unknown): ToolDefinition {
  return { name: asText(name) ?? 'unknown', providerData: { ...wire, [FORM]: 'hosted' } };
}

export function isHosted(tool: ToolDefinition): boolean {
  return formOf(tool) === 'hosted';
}

/** A function's name, description and schema, and the rest of the object that held them. */
export function splitFunction(wire: JsonObject, schemaKey: string): [ToolDefinition, JsonObject] {
  const tool: ToolDefinition = { name: asText(wire.name) ?? '' };
  const rest = omit(wire, 'name', schemaKey);
  if (wire[schemaKey] !== undefined) tool.parameters = wire[schemaKey];
  if (typeof wire.description !== 'string') return [tool, rest];
  return [{ ...tool, description: wire.description }, omit(rest, 'description')];
}

/** For the formats in which a tool's result repeats the tool's name, which a neutral result may leave out. */
export function toolNamesIn(messages: readonly Message[]): Map<string, string> {
  const parts = messages.flatMap(({ content }) => partsOf(content));
  return new Map(parts.flatMap((part) => (part.type === 'tool_call' ? [[part.id, part.name] as const] : [])));
}

export function partsOf(content: Message['content']): Part[] {
  if (typeof content !== 'string') return content;
  return content === '' ? [] : [{ type: 'text', text: content }];
}

/** Some formats send tool results in a user turn. A turn with only results gets the neutral role `tool`. */
export function neutralRole(role: string, content: Message['content']): string {
  const onlyResults =
    Array.isArray(content) && content.length > 0 && content.every(({ type }) => type === 'tool_result');
  return role === 'user' && onlyResults ? 'tool' : role;
}

/** The text of a list that is one text part and nothing more. */
export function loneText(parts: Part[]): string | undefined {
  const [part] = parts;
  return parts.length === 1 && part?.type === 'text' && !part.providerData ? part.text : undefined;
}

export function textOf(content: Message['content']): string {
  return typeof content === 'string'
    ? content
    : content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

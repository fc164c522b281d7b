/* A request as hashes and sizes, in the order in which providers cache it. This is all that is kept between calls. */
import { crc32 } from 'node:zlib';
import type { Prompt } from '../../call/adapter.js';
import type { Message, Part, ToolDefinition } from '../../core/model.js';
import { CACHED_SETTINGS, MARKERS } from './cache-rules.js';

/** A tool, a message of the system prompt, or a turn. Sizes are in characters. */
export interface Section {
  hash: number;
  size: number;
  /** The part of `size` that is tool results. */
  results: number;
}

export interface Outline {
  tools: Section[];
  system: Section[];
  messages: Section[];
  /** The index of `messages[0]` in the request's own list. */
  firstIndex: number;
  settings: Map<string, number>;
  size: number;
  /** The hash of the whole outline. */
  hash: number;
}

/** An image's token count does not depend on its size in bytes. A thousand tokens is typical. */
const ATTACHMENT_SIZE = 4000;
/** The overhead of a message's role and delimiters. */
const MESSAGE_SIZE = 16;

export const mix = (hash: number, more: number) => Math.imul(hash ^ (hash >>> 15) ^ more, 0x9e3779b1) >>> 0;
export const sizeOf = (sections: readonly Section[]) => sections.reduce((sum, { size }) => sum + size, 0);

/** The system messages that the request begins with. */
export function instructionsIn(messages: readonly Message[]): readonly Message[] {
  const firstTurn = messages.findIndex(({ role }) => role !== 'system');
  return firstTurn < 0 ? messages : messages.slice(0, firstTurn);
}

export function outlineOf({ messages, tools = [], settings = {} }: Prompt, separateInstructions: boolean): Outline {
  const instructions = instructionsIn(messages).length;
  const sections = messages.map(messageSection);
  const described = tools.map(toolSection);
  const all = [...described, ...sections];
  const given = CACHED_SETTINGS.filter((name) => settings[name] !== undefined);
  return {
    tools: described,
    system: sections.slice(0, instructions),
    messages: sections.slice(instructions),
    firstIndex: separateInstructions ? 0 : instructions,
    settings: new Map(given.map((name) => [name, crc32(JSON.stringify(settings[name]))])),
    size: sizeOf(all),
    hash: all.reduce((hash, section) => mix(mix(hash, section.hash), section.size), 0),
  };
}

function toolSection({ name, description = '', parameters, providerData }: ToolDefinition): Section {
  const text = name + description + (JSON.stringify(parameters) ?? '');
  return { hash: withLeftovers(crc32(text), providerData), size: text.length, results: 0 };
}

function messageSection({ role, content, providerData }: Message): Section {
  const section = { hash: withLeftovers(role.length, providerData), size: MESSAGE_SIZE, results: 0 };
  addContent(section, content);
  return section;
}

/**
 * A string and a list with one text part hash the same, because moving a cache marker often turns one into the other.
 */
export function addContent(section: Section, content: Message['content']): Section {
  if (typeof content === 'string') addText(section, content);
  else for (const part of content) addPart(section, part);
  return section;
}

function addText(section: Section, text: string, size = text.length): void {
  section.hash = crc32(text, section.hash);
  section.size += size;
}

function addPart(section: Section, part: Part): void {
  if (part.type === 'text' || part.type === 'reasoning') addText(section, part.text);
  else if (part.type === 'tool_call') addText(section, part.id + part.name + JSON.stringify(part.arguments));
  else if (part.type === 'blob') addText(section, part.data, ATTACHMENT_SIZE);
  else if (part.type === 'uri') addText(section, part.uri, ATTACHMENT_SIZE);
  else if (part.type === 'file') addText(section, part.fileId, ATTACHMENT_SIZE);
  else if (part.type === 'other') section.size += leftoversOf(part.providerData).length;
  else {
    const before = section.size;
    addText(section, part.id);
    addContent(section, part.content);
    section.results += section.size - before;
  }
  section.hash = withLeftovers(section.hash, part.providerData);
}

const isEmpty = (value: unknown) => value instanceof Object && Object.keys(value).length === 0;

/** Removes cache markers, and objects that contained nothing else. */
function unmarked(value: unknown): unknown {
  if (!(value instanceof Object) || Array.isArray(value)) return value;
  const fields = Object.entries(value).filter(([name]) => name !== '$form' && !MARKERS.includes(name));
  return Object.fromEntries(
    fields.map(([name, field]) => [name, unmarked(field)]).filter(([, field]) => !isEmpty(field)),
  );
}

function leftoversOf(providerData: object | undefined): string {
  const rest = providerData && unmarked(providerData);
  return rest && !isEmpty(rest) ? JSON.stringify(rest) : '';
}

function withLeftovers(hash: number, providerData: object | undefined): number {
  return providerData ? crc32(leftoversOf(providerData), hash) : hash;
}

/** Divides the input tokens by size among tools, system, messages and tool results. The shares add up exactly. */
export function sharesOf({ tools, system, messages, size }: Outline, inputTokens: number): number[] {
  const results = messages.reduce((sum, section) => sum + section.results, 0);
  let [sizeSoFar, tokensSoFar] = [0, 0];
  return [sizeOf(tools), sizeOf(system), sizeOf(messages) - results, results].map((part) => {
    sizeSoFar += part;
    const share = Math.round((inputTokens * sizeSoFar) / size) - tokensSoFar;
    tokensSoFar += share;
    return share;
  });
}

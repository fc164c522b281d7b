/*
 * Each request of a conversation repeats all earlier messages. So a file stores each message, tool and long text once,
 * as a "part" on its own line, and requests refer to parts by their hashes.
 */
import { hash } from 'node:crypto';
import type { Json } from '../storable.js';

/** A single `value`, or a run of consecutive list items. `items` may name other runs, which are expanded in place. */
export type Part = { part: string; value: Json } | { part: string; items: string[] };

/** Shorter texts and lists stay inline, where they are easier to read. */
const MIN_PART_CHARACTERS = 200;
const MAX_INLINE_NAMES = 12;
const MAX_RUN_LENGTH = 32;

const nameOf = (json: string) => hash('sha256', json).slice(0, 12);

/**
 * Replaces the request's long texts and lists with part names. `add` gets each part before anything that refers to it.
 */
export function splitIntoParts(value: Json, add: (part: Part) => void): Json {
  const nameValue = (item: Json, json = JSON.stringify(item)) => {
    const part = nameOf(json);
    add({ part, value: item });
    return part;
  };
  if (typeof value === 'string')
    return value.length < MIN_PART_CHARACTERS ? value : { $type: 'Part', value: nameValue(value) };
  if (typeof value !== 'object' || value === null) return value;
  if (!Array.isArray(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, splitIntoParts(field, add)]));
  }
  const texts = value.map((item) => JSON.stringify(item));
  const characters = texts.reduce((sum, text) => sum + text.length, 0);
  if (characters < MIN_PART_CHARACTERS) return value;
  // Many short items, such as numbers, take less room than their names would.
  if (characters < texts.length * 30) return { $type: 'Part', value: nameValue(value) };
  const names = value.map((item, index) => nameValue(item, texts[index]));
  return { $type: 'List', value: inRuns(names, add) };
}

/**
 * Groups names into runs, since a flat list would still grow with the conversation. A run's end depends only on its own
 * names, so two lists share their runs even if the system prompt has changed or the history has been trimmed.
 */
function inRuns(names: string[], add: (part: Part) => void): string[] {
  if (names.length <= MAX_INLINE_NAMES) return names;
  const runs: string[] = [];
  let items: string[] = [];
  for (const name of names) {
    items.push(name);
    if (items.length < MAX_RUN_LENGTH && !(items.length > 1 && /[01]$/.test(name))) continue;
    const part = nameOf(items.join());
    add({ part, items });
    runs.push(part);
    items = [];
  }
  return [...inRuns(runs, add), ...items];
}

/** Rebuilds the whole request. Requests share the values of their parts. Throws if a part is missing. */
export function joinParts(value: Json, parts: ReadonlyMap<string, Part>): Json {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  if (value.$type !== 'Part' && value.$type !== 'List') {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, joinParts(field, parts)]));
  }
  const items: Json[] = [];
  const collect = (name: Json | undefined, depth = 0) => {
    const part = parts.get(String(name));
    if (!part || depth > MAX_DEPTH) throw new Error(`the part ${name} is missing`);
    if ('items' in part) for (const each of part.items) collect(each, depth + 1);
    else items.push(part.value);
  };
  for (const name of [value.value].flat()) collect(name);
  return value.$type === 'List' ? items : (items[0] ?? null);
}

/** Only a run that contains itself goes deeper. */
const MAX_DEPTH = 40;

/** The names of the parts that these requests need. */
export function partsUsedBy(requests: readonly Json[], parts: ReadonlyMap<string, Part>): Set<string> {
  const used = new Set<string>();
  const noting = { get: (name: string) => used.add(name) && parts.get(name) } as ReadonlyMap<string, Part>;
  for (const request of requests) joinParts(request, noting);
  return used;
}

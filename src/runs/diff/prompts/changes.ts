/* How one prompt differs from another. */
import { CUT, type PartKind, TOOL_FIELDS } from '../../../telemetry/names.js';
import type { SavedPart, SavedPrompt } from './read.js';
import { textDiff } from './text-diff.js';

export interface PartChange {
  part: PartKind;
  /** Of a tool or a setting. */
  name?: string;
  change: 'added' | 'removed' | 'changed';
  /** Which fields of a tool changed. */
  fields?: string[];
  /** The values, for the model and for settings that are not content. */
  before?: string;
  after?: string;
  /** How many more input tokens each call takes. Absent for the model and the settings. */
  estimatedTokens?: number;
  /** Lines that start with `-`, `+` or a space. Present if both runs have the text. */
  diff?: string[];
}

const CHARACTERS_PER_TOKEN = 4;

export function changesOf(before: SavedPrompt, after: SavedPrompt): PartChange[] {
  const hasText = [before, after].every((prompt) => [...prompt.values()].some(({ text }) => text !== undefined));
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) => {
    const [was, is] = [before.get(key), after.get(key)];
    return was?.hashes === is?.hashes ? [] : changeOf(was, is, hasText);
  });
}

function changeOf(was: SavedPart | undefined, is: SavedPart | undefined, hasText: boolean): PartChange {
  const { kind, name, value } = (is ?? was) as SavedPart;
  const change: PartChange = { part: kind, change: was ? (is ? 'changed' : 'removed') : 'added' };
  if (name) change.name = name;
  if (value !== undefined) return { ...change, before: was?.value, after: is?.value };
  if (kind === 'tool' && was && is) {
    const [old, now] = [was.hashes.split('.'), is.hashes.split('.')];
    change.fields = TOOL_FIELDS.filter((_, index) => old[index] !== now[index]);
  }
  if (kind === 'tool' || kind === 'system') {
    const characters = (is?.characters ?? 0) - (was?.characters ?? 0);
    change.estimatedTokens = Math.sign(characters) * Math.round(Math.abs(characters) / CHARACTERS_PER_TOKEN) || 0;
  }
  const [oldText, newText] = [was ? was.text : '', is ? is.text : ''];
  if (hasText && oldText !== undefined && newText !== undefined)
    change.diff = textDiff(...comparable(oldText, newText));
  return change;
}

/** If `maxContentBytes` truncated one text, the other's text beyond that point is not known to be a change. */
function comparable(...texts: [string, string]): [string, string] {
  const length = Math.min(...texts.map((text) => (text.endsWith(CUT) ? text.length - CUT.length : Infinity)));
  return texts.map((text) => (text.length > length ? text.slice(0, length) + CUT : text)) as [string, string];
}

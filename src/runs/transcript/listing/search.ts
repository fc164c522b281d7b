/* What `show --grep` prints, as data. */
import { hasContent } from '../content.js';
import { searchSource } from '../search-pattern.js';
import type { Part } from '../types.js';
import { findEntry, newEntries, promptEntries, type TranscriptEntry } from './entries.js';
import { around, changedStretches, offsetsOf } from './excerpts.js';
import { labelText } from './labels.js';
import type { ListedTurn } from './listed-turns.js';
import type { View } from './listing.js';

const MAX_MATCHES = 40;
const CONTEXT = 60;
const LONGEST_SHOWN_MATCH = 100;

export interface Match extends Pick<TranscriptEntry, 'message' | 'role' | 'change'> {
  turn: string;
  part: Part['type'];
  tool: string | undefined;
  /** The value for `--offset` that starts the message at the match. */
  offset: number;
  context: string;
}

export interface SearchResult {
  total: number;
  matches: Match[];
  /** How many of the turns lack some of their text, so that a match may be missing. */
  incompleteTurns: number;
  more?: string;
}

/**
 * Finds plain text, ignoring case. A message is searched only in the turn that added it, and an edit only where it
 * changed.
 */
export function search(selected: readonly ListedTurn[], text: string, view: View): SearchResult {
  const pattern = new RegExp(searchSource(text), 'giu');
  const result: SearchResult = { total: 0, matches: [], incompleteTurns: 0 };
  const most = view.unlimited ? Infinity : MAX_MATCHES;
  const searchedTools = new Set<string>();
  for (const listed of selected) {
    const entries = view.wholePrompt ? promptEntries(listed, true) : newEntries(listed, true);
    const lacksText = entries.some(({ parts }) => parts.some(({ type, isCut }) => type === 'gap' || isCut));
    if (lacksText || !hasContent(listed.turn)) result.incompleteTurns++;
    for (const entry of entries) {
      // Every conversation sends the tools again, but a match in them is reported only once.
      const tools = entry.role === 'tools' && !entry.change && entry.parts.map((part) => part.text).join();
      if (tools && searchedTools.size === searchedTools.add(tools).size) continue;
      for (const match of matchesIn(listed, entry, pattern)) {
        if (result.total++ >= view.offset && result.matches.length < most) result.matches.push(match);
      }
    }
  }
  const next = view.offset + result.matches.length;
  if (selected[0] && next < result.total) result.more = view.commandFrom(selected[0].label, next);
  return result;
}

function* matchesIn(listed: ListedTurn, entry: TranscriptEntry, pattern: RegExp): Generator<Match> {
  const { message, role, change, edit } = entry;
  const texts = edit ? [edit.after] : entry.parts.flatMap(({ name = '', text }) => [name, text]);
  if (!texts.some((text) => text.search(pattern) >= 0)) return;

  // Offsets are relative to the message as `--message` shows it. The entry may be only part of that message.
  const isPartial = edit || role === 'tools' || role === 'tool run';
  const { parts } = (isPartial && message && findEntry(listed, message)) || entry;
  const wanted = new Set(entry.parts.map(({ text }) => text));
  const offsets = offsetsOf(parts);
  for (const [at, { type, name, text }] of parts.entries()) {
    if (type === 'gap' || !(edit || wanted.has(text))) continue;
    const isChanged = edit ? changeTest(edit, text) : () => true;
    const found = (index: number, length: number): Match => ({
      ...{ turn: labelText(listed.label), message, role, change, part: type, tool: name },
      offset: (offsets[at] as number) + index,
      context: around(text, index, index + Math.min(length, LONGEST_SHOWN_MATCH), CONTEXT),
    });
    if (type === 'call' && !edit && name !== undefined && name.search(pattern) >= 0) yield found(0, 0);
    for (const match of text.matchAll(pattern)) {
      if (isChanged(match.index, match.index + match[0].length)) yield found(match.index, match[0].length);
    }
  }
}

/** Tells whether a range of `text`, which is one part of an edited message or tool, touches what changed. */
function changeTest({ before, after }: NonNullable<TranscriptEntry['edit']>, text: string) {
  const shift = after.includes(text)
    ? after.indexOf(text)
    : text.endsWith(after)
      ? after.length - text.length
      : undefined;
  const stretches = shift === undefined ? [] : changedStretches(before, after, 1);
  return (from: number, to: number) =>
    stretches.some(({ after: [start, end] }) => from + (shift ?? 0) < end && to + (shift ?? 0) > start);
}

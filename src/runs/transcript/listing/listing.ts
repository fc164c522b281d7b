/*
 * What `show --transcript` prints, as data. Its size is limited, and it names the command that shows each omitted part.
 */

import { ATTRIBUTE } from '../../../telemetry/names.js';
import { agentOf, modelOf, textIn } from '../../model/span.js';
import { hasContent } from '../content.js';
import { lostInstructionsNote } from '../turns.js';
import { newEntries, promptEntries, type TranscriptEntry } from './entries.js';
import { around, changedStretches, clip, type Limits, type ShownPart } from './excerpts.js';
import { type Label, labelText } from './labels.js';
import type { ListedTurn } from './listed-turns.js';

/** In characters. Coding agents often cut a command's output at 30,000. */
const MAX_OUTPUT = 24_000;
const IN_A_RANGE: Limits = { part: 400, entry: 4000 };
const IN_ONE_TURN: Limits = { part: 2000, entry: 8000 };
const IN_ONE_MESSAGE: Limits = { part: 16_000, entry: 16_000 };
const UNLIMITED: Limits = { part: Infinity, entry: Infinity };
const EDIT_CONTEXT = 40;
/** A shorter message is printed again, since a reference to it would save nothing. */
const SHORTEST_REFERRED = 200;

export interface ShownEntry extends Omit<TranscriptEntry, 'parts' | 'edit'> {
  parts: ShownPart[];
  /** Each changed place, with a little of the text around it. */
  edits?: { before: string; after: string }[];
  /** Where this listing has shown the same text. */
  sameAs?: { turn: string; message: string | undefined };
  /** The command for the text that is left out. */
  more?: string;
}

export interface ShownTurn {
  /** The value for `--turn`. */
  turn: string;
  /** The value for `--live-from`. Null for a call that `--live-from` does not count. */
  number: number | null;
  traceId: string;
  spanId: string;
  agent: string | undefined;
  model: string | undefined;
  previous: string | undefined;
  notes: string[];
  entries: ShownEntry[];
}

export interface View {
  /** Lists everything that a turn was sent, not only what is new. */
  wholePrompt: boolean;
  unlimited: boolean;
  /** How many entries, matches or characters to skip. */
  offset: number;
  commandForMessage(turn: string, message: string, offset: number): string;
  /** The same command again, from this turn on. */
  commandFrom(label: Label, offset: number): string;
  /** How many characters a turn takes to print. */
  sizeOf(turn: ShownTurn): number;
}

function notesOf({ turn, label, previous }: ListedTurn): string[] {
  const { attributes, failed, statusMessage, running } = turn.span;
  const source = textIn(attributes, ATTRIBUTE.source);
  const error = [textIn(attributes, ATTRIBUTE.errorType), statusMessage].filter(Boolean).join(': ');
  const handler = source === 'cache' || source === 'coalesced' ? 'A cache' : source === 'middleware' && 'Middleware';
  const hasLostHistory = turn.history === 'provider' && !previous;
  return [
    label[1] > 0 && `${handler ? `${handler} handled this call, so ` : ''}--live-from does not count it.`,
    failed && `The call failed${error ? `: ${around(error, 0, 300, 0)}` : '.'}`,
    (running || attributes[ATTRIBUTE.outcome] === 'cancelled') && 'The call did not finish.',
    !hasContent(turn) &&
      (source === 'replay'
        ? 'It has no messages. If it is inside a replayed tool, take its messages and its number from the recorded run.'
        : 'Its messages were not captured.'),
    turn.history === 'resent' && turn.added.length === 0 && 'It was sent no new message.',
    turn.history === 'provider' &&
      `The provider keeps the earlier messages${hasLostHistory ? ', and they are not shown here' : ''}.`,
    lostInstructionsNote(turn),
  ].filter((note) => typeof note === 'string');
}

function headOf(listed: ListedTurn): ShownTurn {
  const { turn, label, previous } = listed;
  const { traceId, spanId } = turn.span;
  return {
    turn: labelText(label),
    number: label[1] > 0 ? null : label[0],
    traceId,
    spanId,
    agent: agentOf(turn.span),
    model: modelOf(turn.span),
    previous: previous && turn.history !== 'none' ? labelText(previous.label) : undefined,
    notes: notesOf(listed),
    entries: [],
  };
}

function shorten(
  { edit, ...entry }: TranscriptEntry,
  turn: string,
  limits: Limits,
  view: View,
  offset = 0,
): ShownEntry {
  const more = (from: number | undefined) =>
    from === undefined || !entry.message ? undefined : view.commandForMessage(turn, entry.message, from);
  if (!edit) {
    const { parts, rest } = clip(entry.parts, limits, offset);
    // These two list less than `--message` does, so their offsets do not apply to it.
    const isAbridged = limits !== IN_ONE_MESSAGE && (entry.role === 'tools' || entry.role === 'tool run');
    return { ...entry, parts, more: more(rest !== undefined && isAbridged ? 0 : rest) };
  }
  const stretches = changedStretches(edit.before, edit.after, 2 * EDIT_CONTEXT);
  const shown = stretches.slice(0, limits.entry / limits.part || Infinity);
  const longest = limits.part / 2;
  const excerpt = (text: string, [from, to]: [number, number]) =>
    around(text, from, Math.min(to, from + longest), EDIT_CONTEXT);
  const isWhole =
    shown.length === stretches.length &&
    shown.every(({ before, after }) => Math.max(before[1] - before[0], after[1] - after[0]) <= longest);
  return {
    ...entry,
    edits: shown.map(({ before, after }) => ({
      before: excerpt(edit.before, before),
      after: excerpt(edit.after, after),
    })),
    more: more(isWhole ? undefined : 0),
  };
}

export interface Listing {
  turns: ShownTurn[];
  /** The command that continues this listing. */
  more?: string;
}

export function listingOf(selected: readonly ListedTurn[], view: View): Listing {
  const limits = view.unlimited ? UNLIMITED : selected.length > 1 ? IN_A_RANGE : IN_ONE_TURN;
  const turns: ShownTurn[] = [];
  const seen = new Map<string, ShownEntry['sameAs']>();
  let room = view.unlimited ? Infinity : MAX_OUTPUT;
  for (const listed of selected) {
    const shown = headOf(listed);
    const headSize = view.sizeOf(shown);
    const skipped = turns.length === 0 ? view.offset : 0;
    room -= headSize;
    for (const entry of (view.wholePrompt ? promptEntries(listed, false) : newEntries(listed, false)).slice(skipped)) {
      const text = view.wholePrompt || entry.role === 'answer' ? '' : JSON.stringify(entry.parts);
      const sameAs = seen.get(text);
      const short = shorten(sameAs ? { ...entry, parts: [] } : entry, shown.turn, limits, view);
      if (sameAs) short.sameAs = sameAs;
      else if (text.length >= SHORTEST_REFERRED) seen.set(text, { turn: shown.turn, message: entry.message });
      room -= view.sizeOf({ ...shown, entries: [short] }) - headSize;
      // A turn is split only if it is too long to fit in a listing by itself.
      if (room < 0 && turns.length === 0 && shown.entries.length > 0) {
        return { turns: [shown], more: view.commandFrom(listed.label, skipped + shown.entries.length) };
      }
      if (room < 0 && turns.length > 0) break;
      shown.entries.push(short);
    }
    if (room < 0 && turns.length > 0) return { turns, more: view.commandFrom(listed.label, 0) };
    turns.push(shown);
  }
  return { turns };
}

export function listingOfMessage(listed: ListedTurn, entry: TranscriptEntry, view: View): Listing {
  const head = headOf(listed);
  const short = shorten(entry, head.turn, view.unlimited ? UNLIMITED : IN_ONE_MESSAGE, view, view.offset);
  return { turns: [{ ...head, entries: [short] }] };
}

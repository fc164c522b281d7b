/* The items that a turn lists, with their full texts. */
import { counted } from '../../format.js';
import { isJsonStructure } from '../json-text.js';
import { toolText } from '../messages.js';
import { findCall } from '../pairing.js';
import type { Change, Content, Message, Part, Turn } from '../types.js';
import { labelText } from './labels.js';
import type { ListedTurn } from './listed-turns.js';

export interface TranscriptEntry {
  /** The value of `--message` that shows it: a position in the prompt counted from 1, `answer`, `tools` or `run1`. */
  message?: string;
  /** A message's role, or `answer`, `tools` or `tool run`. */
  role: string;
  change?: Change['type'];
  /** Says what changed, why the entry is listed, or who spoke. */
  note?: string;
  parts: Part[];
  /** For an edited entry, the texts to compare. */
  edit?: Pick<Change, 'before' | 'after'>;
  stopped?: string;
}

function inputEntry(turn: Turn, index: number): TranscriptEntry {
  const { role, name, parts } = turn.input[index] as Message;
  const named = parts.map((part, at) =>
    part.type === 'result' && !part.name ? { ...part, name: findCall(turn, index, at)?.name } : part,
  );
  return { message: `${index + 1}`, role, ...(name && { note: `from ${name}` }), parts: named };
}

const answerEntries = ({ output }: Turn): TranscriptEntry[] =>
  output.map(({ parts, stopped }, at) => ({
    message: at === 0 ? 'answer' : `answer${at + 1}`,
    role: 'answer',
    parts,
    stopped,
  }));

/** `withDefinitions` gives each tool's description and schema, and not only its name. */
function toolEntries({ tools, toolGaps }: Turn, withDefinitions: boolean): TranscriptEntry[] {
  const texts = withDefinitions
    ? tools.map((tool) => `${tool.name}: ${toolText(tool)}`)
    : [tools.map(({ name }) => name).join(', ')].filter(Boolean);
  const parts = [
    ...toolGaps.map((text): Part => ({ type: 'gap', text })),
    ...texts.map((text): Part => ({ type: 'text', text })),
  ];
  return parts.length > 0 ? [{ message: 'tools', role: 'tools', note: `${tools.length} offered`, parts }] : [];
}

const runEntry = ({ input, output }: Content, at: number): TranscriptEntry => ({
  message: `run${at + 1}`,
  role: 'tool run',
  parts: [...input, ...output].flatMap(({ parts }) => parts),
});

/** Everything that the turn was sent, and its answer. */
export const promptEntries = ({ turn }: ListedTurn, withDefinitions: boolean): TranscriptEntry[] => [
  ...toolEntries(turn, withDefinitions),
  ...turn.input.map((_, index) => inputEntry(turn, index)),
  ...answerEntries(turn),
];

export const findEntry = (listed: ListedTurn, message: string): TranscriptEntry | undefined =>
  [...promptEntries(listed, true), ...listed.toolRuns.map(runEntry)].find((entry) => entry.message === message);

/**
 * What is new in the turn. For a search, it adds the tool definitions and any tool output that the model was not sent.
 */
export function newEntries(listed: ListedTurn, isForSearch: boolean): TranscriptEntry[] {
  const { turn, previous } = listed;
  const gaps = turn.input.flatMap(({ role }, index) => (role === 'gap' ? inputEntry(turn, index) : []));
  return [
    ...toolEntries(previous ? { ...turn, tools: [] } : turn, isForSearch).map((entry) =>
      previous ? { ...entry, note: undefined } : entry,
    ),
    ...gaps,
    ...changeEntries(listed),
    ...turn.added.map((index) => inputEntry(turn, index)),
    ...answerEntries(turn),
    ...runEntries(listed, isForSearch),
  ];
}

function changeEntries({ turn, previous }: ListedTurn): TranscriptEntry[] {
  const since = previous ? `turn ${labelText(previous.label)}` : '';
  const entries: TranscriptEntry[] = [];
  let removed: { entry: TranscriptEntry; first: number; last: number } | undefined;
  for (const { type: change, subject, index, previousIndex = 0, name, before, after } of turn.changes) {
    const edit = change === 'edited' ? { before, after } : undefined;
    if (subject === 'tool' || subject === 'tool order') {
      const what = subject === 'tool' ? `the tool ${name}` : 'their order';
      const parts: Part[] = change === 'inserted' ? [{ type: 'text', text: `${name}: ${after}` }] : [];
      entries.push({
        message: 'tools',
        role: 'tools',
        change,
        note: `${what} was ${change} since ${since}`,
        parts,
        edit,
      });
    } else if (index !== undefined) {
      const entry = inputEntry(turn, index);
      const note = subject === 'answer' ? `the answer of ${since}, sent back edited` : `${change} since ${since}`;
      entries.push({ ...entry, change, note, parts: edit ? [] : entry.parts, edit });
    } else {
      // A sliding window drops many messages at once, which take one line.
      if (removed?.last !== previousIndex) {
        removed = { entry: { role: 'prompt', change, parts: [] }, first: previousIndex + 1, last: 0 };
        entries.push(removed.entry);
      }
      removed.last = previousIndex + 1;
      const { first, last } = removed;
      removed.entry.note =
        first === last
          ? `message ${first} (${name}) of ${since} was removed`
          : `${counted(last - first + 1, 'message')}, ${first} to ${last} of ${since}, were removed`;
    }
  }
  return entries;
}

/** A tool is given parsed arguments, so its span may spell the same value in another way. */
function valueText(text: string): string {
  const sorted = (_key: string, value: unknown) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  try {
    return isJsonStructure(text) ? JSON.stringify(JSON.parse(text), sorted) : text;
  } catch {
    // It is nested too deeply to be written again.
    return text;
  }
}

/** A tool's run is listed only for what the model's messages do not show. */
function runEntries({ turn, next, toolRuns }: ListedTurn, isForSearch: boolean): TranscriptEntry[] {
  if (toolRuns.length === 0) return [];
  const sent = next?.turn.added.map((index) => next.turn.input[index] as Message) ?? [];
  const known = new Set([...turn.output, ...sent].flatMap(({ parts }) => parts.map(({ text }) => valueText(text))));
  return toolRuns.map(runEntry).flatMap((entry) => {
    const parts = entry.parts.filter(
      ({ type, text }) => (type === 'call' || isForSearch || !next) && text !== '' && !known.has(valueText(text)),
    );
    if (parts.length === 0) return [];
    const note = parts[0]?.type === 'call' ? 'its arguments are not in the answer' : 'no later turn was sent this';
    return { ...entry, note, parts };
  });
}

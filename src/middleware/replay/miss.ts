import { printable, replaceTimesAndIds } from '../../protocol.js';
import type { Json } from '../storable.js';
import { type RecordedLine, ReplayError } from './file.js';
import type { CallLookup, Recording } from './recording.js';

const MAX_DIFFERENCES = 5;
const EXCERPT = { before: 30, length: 80 };

interface Difference {
  path: string;
  recorded: Json | undefined;
  now: Json | undefined;
}

/** Says why the file has no answer to the request, and how its nearest entry differs. */
export function missError(recording: Recording, asked: CallLookup, remedy: string): ReplayError {
  const file = `The recording ${printable(recording.file.path)}`;
  const { lines, unused } = recording;
  if (lines.length === 0)
    return new ReplayError(`${file} ${recording.file.exists ? 'is empty' : 'does not exist'}. ${remedy}`);

  const used = [...recording.fitting(asked, true)].length;
  if (used > 0) {
    const times = used === 1 ? 'once' : `${used} times`;
    return new ReplayError(`${file} has this call ${times}, but this run makes it more often. ${remedy}`);
  }

  let nearest = { line: lines[0] as RecordedLine, distance: Number.POSITIVE_INFINITY };
  for (const line of new Set([...unused, ...lines])) {
    const found = differencesOf(recording, asked, line, nearest.distance);
    const sharedStart = found.reduce(
      (sum, { recorded, now }) => sum + firstDifference(textOf(recorded), textOf(now)),
      0,
    );
    // A call to another tool, or in another format, ranks as more distant than any edit of the same request.
    const distance =
      found.length +
      (found.some(({ path }) => /^(?:path|toolName|args)$/.test(path)) ? 1000 : 0) +
      1 / (2 + sharedStart);
    if (distance < nearest.distance) nearest = { line, distance };
  }
  const verdict = `${file} has no entry for this call. The nearest, on line ${nearest.line.number}, differs in:`;
  const details = describeDifferences(recording, asked, nearest.line).map((text) => `  ${text}`);
  return new ReplayError([verdict, ...details, remedy].join('\n'));
}

/** A line of text for each of the first places where the call differs from an entry. Volatile values are left out. */
export function describeDifferences(recording: Recording, asked: CallLookup, line: RecordedLine): string[] {
  const found = differencesOf(recording, asked, line);
  const details = found.slice(0, MAX_DIFFERENCES).map(({ path, recorded, now }) => {
    const [before, after] = [textOf(recorded), textOf(now)];
    const masked = [before, after].map((text) => text && maskVolatile(text));
    const at = masked[0] === masked[1] ? firstDifference(before, after) : firstDifference(masked[0], masked[1]);
    return printable(`${path}: recorded ${excerpt(before, at)}, now ${excerpt(after, at)}`);
  });
  return found.length > details.length ? [...details, `and ${found.length - details.length} more`] : details;
}

const maskVolatile = (text: string) => replaceTimesAndIds(text, (value) => '#'.repeat(value.length));

/** Stops after finding more than `most` differences. */
function differencesOf(
  recording: Recording,
  asked: CallLookup,
  line: RecordedLine,
  most = Number.POSITIVE_INFINITY,
): Difference[] {
  const found: Difference[] = [];
  const compare = (recorded: Json | undefined, now: Json | undefined, path: string, depth: number) => {
    if (found.length > most) return;
    if (recorded !== undefined && now !== undefined) {
      const [then, current] = [recording.digests.of(recorded, depth), recording.digests.of(now, depth)];
      if (then.exact === current.exact || recording.matchesIgnoringVolatile(current, then, line, true)) return;
    }
    if (!hasFields(recorded) || !hasFields(now) || Array.isArray(recorded) !== Array.isArray(now)) {
      found.push({ path, recorded, now });
      return;
    }
    for (const key of new Set([...Object.keys(now), ...Object.keys(recorded)])) {
      const inner = Array.isArray(now) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
      compare(fieldOf(recorded, key), fieldOf(now, key), inner, depth + 1);
    }
  };
  compare(line.entry.request, asked.request, '', 0);
  compare(line.entry.pieces !== undefined, asked.stream, 'streaming', 0);
  return found;
}

const hasFields = (value: Json | undefined): value is Json & object => typeof value === 'object' && value !== null;
const fieldOf = (holder: object, key: string) =>
  Object.hasOwn(holder, key) ? (holder as Record<string, Json>)[key] : undefined;
const textOf = (value: Json | undefined): string | undefined => JSON.stringify(value);

function firstDifference(a = '', b = ''): number {
  let index = 0;
  while (index < a.length && a[index] === b[index]) index++;
  return index;
}

/** Two long prompts may differ in one word, far from their start. */
function excerpt(text: string | undefined, at: number): string {
  if (text === undefined) return 'nothing';
  const start = at > EXCERPT.length - EXCERPT.before ? at - EXCERPT.before : 0;
  const end = start + EXCERPT.length;
  return `${start > 0 ? '…' : ''}${text.slice(start, end)}${end < text.length ? '…' : ''}`;
}

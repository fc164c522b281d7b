/* The lines of a recording. Each has the format's version, so that files can be merged line by line. */
import type { InnerCall, Period } from '../../protocol.js';
import { fromStorable, type Json, toCanonical } from '../storable.js';
import type { Part } from './parts.js';

/** Increase this for any change that an older release would misread. */
const FORMAT_VERSION = 2;

/** How a call ended. Its values are in storable form. */
export interface RecordedOutcome {
  /** The pieces that a stream yielded. Absent for a non-streaming call. */
  pieces?: Json[];
  /** Exactly one of these three says how the call ended. */
  result?: Json;
  error?: Json;
  /** The reader stopped before the end of the stream. */
  unfinished?: true;
}

/** A call's position in its run. Version 1 has none of these fields, and lists identical calls in starting order. */
export interface PositionInRun {
  /** When the run began. */
  run?: string;
  /** Counts the run's calls in the order of their starts. */
  call?: number;
  /** Counts the run's processes and threads in the order of their first calls. */
  process?: number;
  /** Counts the chat calls. Other calls have `afterTurn` instead: how many chat calls had begun when they ended. */
  turn?: number;
  afterTurn?: number;
  /** The `call` number of the tool that made this call. */
  within?: number;
}

export interface RecordedCall extends PositionInRun, RecordedOutcome {
  version?: number;
  /** When the run took place, to recognise timestamps in the request that were the current time. */
  period?: Period;
  request: Json;
  /** The model calls and tool calls that a tool has made. */
  inside?: InnerCall[];
  /**
   * The ids of the lines that this one replaces. Those lines and this field are removed when the file is next tidied.
   */
  replaces?: string[];
}

const ENDINGS = ['result', 'error', 'unfinished'];

export function writeLine(line: RecordedCall | Part): string {
  const { version: _, ...fields } = line as RecordedCall;
  return JSON.stringify({ version: FORMAT_VERSION, ...fields });
}

/** The request may still contain part references. An error's message completes the sentence "Line n of the file…". */
export function readLine(line: string): RecordedCall | Part {
  const read = unlessDamaged<(RecordedCall & Partial<{ part: unknown; value: Json; items: unknown }>) | null>(() =>
    JSON.parse(line),
  );
  const version = read?.version;
  if (typeof version === 'number' && version > FORMAT_VERSION) {
    throw new Error(
      `has format version ${version}, and this spanchain reads up to ${FORMAT_VERSION}. Upgrade spanchain`,
    );
  }
  return unlessDamaged(() => {
    if (!read || (version !== 1 && version !== 2)) throw new Error('version is not the number 1 or 2');
    const { part, value, items, request, pieces, error, unfinished, inside, replaces } = read;
    if (typeof part === 'string' && Array.isArray(items)) return { part, items };
    if (typeof part === 'string' && value !== undefined) return { part, value: canonical(value) };
    if (request === undefined) throw new Error('no request');
    if (ENDINGS.filter((ending) => ending in read).length !== 1) throw new Error('no single result or error');
    if ((pieces !== undefined || unfinished) && !Array.isArray(pieces)) throw new Error('pieces is not a list');
    if (error !== undefined && !(error instanceof Object)) throw new Error('error is not an object');
    if (!Array.isArray(inside ?? []) || !Array.isArray(replaces ?? []))
      throw new Error('inside or replaces is not a list');
    // Decode now, to detect a damaged value early.
    fromStorable({ ...read, request: null } as unknown as Json);
    return { ...read, request: canonical(request) };
  });
}

/** A formatter may have put the keys in another order. */
function canonical(json: Json): Json {
  if (typeof json !== 'object' || json === null || Array.isArray(json)) return toCanonical(fromStorable(json));
  if (json.$type === 'Part' || json.$type === 'List') return json;
  if (json.$type && !/"\$type":"(?:Part|List)"/.test(JSON.stringify(json))) return toCanonical(fromStorable(json));
  const fields = Object.entries(json).sort(([a], [b]) => (a < b ? -1 : 1));
  return Object.fromEntries(fields.map(([key, field]) => [key, canonical(field)]));
}

export function unlessDamaged<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new Error(`is damaged (${(error as Error).message}). Repair or delete the line`);
  }
}

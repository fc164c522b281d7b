/*
 * Each turn of a conversation repeats all the turns before it, so a saved run numbers its content and holds it once.
 *
 * - A *text* is a long string. An *item* is the JSON of a message, a part, a tool, or a tool's arguments or result.
 * - An item is saved as a list of pieces: strings as they are, and numbers that stand for texts in JSON's quotes. An
 *   item that is one text, without quotes, is saved as that text's number.
 * - A record adds texts and items to a *table*, and gives a span's content as ranges of items, such as `0-57,60`.
 */
import { createHash } from 'node:crypto';
import { CONTENT_FIELDS, type ContentField } from '../../telemetry/names.js';
import { scopeLine } from './scope-line.js';

export const CONTENT_SCOPE = 'spanchain.content';

/** A shorter string takes little more room than the number that would stand for it. */
const SHORTEST_TEXT = 128;
/** Above either limit a new table is started, so that neither the app nor the viewer has to remember everything. */
const TABLE_CHARACTERS = 32e6;
const TABLE_ENTRIES = 200_000;

export interface ContentRecord {
  traceId: string;
  spanId: string;
  lists: Partial<Record<ContentField, readonly string[]>>;
  errorMessage?: string;
}

type SavedItem = number | (string | number)[];

/** Numbers strings in order of first appearance, and remembers only their hashes. */
class Numbering<Saved> {
  readonly #numbers = new Map<string, number>();
  #unsaved: Saved[] = [];
  characters = 0;

  get size(): number {
    return this.#numbers.size;
  }

  numberOf(text: string, saved: () => Saved): number {
    const hash = createHash('sha256').update(text, 'utf16le').digest('base64');
    const known = this.#numbers.get(hash);
    if (known !== undefined) return known;
    this.#unsaved.push(saved());
    this.characters += text.length;
    return this.#numbers.set(hash, this.size).size - 1;
  }

  /** The fields that add what is new to the file. */
  takeFields(name: string): [string, number | Saved[]][] {
    const added = this.#unsaved;
    this.#unsaved = [];
    if (added.length === 0) return [];
    return [
      [`${name}s_from`, this.size - added.length],
      [`${name}s`, added],
    ];
  }
}

/** Writes the content records of one process or thread to one file. */
export class ContentWriter {
  readonly #writer: string;
  #table = 0;
  #texts = new Numbering<string>();
  #items = new Numbering<SavedItem>();
  #largestRecord = 0;

  constructor(writer: string) {
    this.#writer = writer;
  }

  /** `written` has the ranges that the file has for this span so far, and is updated. Empty if there is nothing to add. */
  lineOf({ traceId, spanId, lists, errorMessage }: ContentRecord, written: Map<ContentField, string>): string {
    this.#makeRoom(lists);
    const changed: [string, string][] = [];
    for (const field of CONTENT_FIELDS) {
      const list = lists[field];
      if (!list || (list.length === 0 && !written.has(field))) continue;
      const ranges = rangesOf(list.map((item) => this.#items.numberOf(item, () => this.#saved(item, field))));
      if (written.get(field) !== `${this.#table}:${ranges}`) changed.push([field, ranges]);
      written.set(field, `${this.#table}:${ranges}`);
    }
    if (changed.length === 0 && !errorMessage) return '';
    const ids = { writer: this.#writer, table: this.#table, trace_id: traceId, span_id: spanId };
    return scopeLine(CONTENT_SCOPE, [
      ...Object.entries({ ...ids, error_message: errorMessage }),
      ...changed,
      ...this.#texts.takeFields('text'),
      ...this.#items.takeFields('item'),
    ]);
  }

  /** A table has room for several copies of its largest prompt, which would otherwise be saved again on each turn. */
  #makeRoom(lists: ContentRecord['lists']): void {
    const size = Object.values(lists).reduce((sum, list = []) => list.reduce((n, item) => n + item.length, sum), 0);
    this.#largestRecord = Math.max(this.#largestRecord, size);
    const maxCharacters = Math.max(TABLE_CHARACTERS, 4 * this.#largestRecord);
    if (this.#items.characters <= maxCharacters && this.#items.size + this.#texts.size <= TABLE_ENTRIES) return;
    this.#table++;
    this.#texts = new Numbering();
    this.#items = new Numbering();
    this.#largestRecord = size;
  }

  /** An object that a tool returns comes back in the next request as a string, which is then the same text. */
  #saved(item: string, field: ContentField): SavedItem {
    const textNumber = (text: string) => this.#texts.numberOf(text, () => text);
    if (field === 'result' && item.length >= SHORTEST_TEXT && !item.startsWith('"')) return textNumber(item);
    const pieces: (string | number)[] = [];
    let done = 0;
    for (const [start, end] of longStringsIn(item)) {
      pieces.push(item.slice(done, start), textNumber(JSON.parse(item.slice(start, end))));
      done = end;
    }
    return [...pieces, item.slice(done)].filter((piece) => piece !== '');
  }
}

/** Where each long string of a JSON text starts and ends, quotes included. */
function* longStringsIn(json: string): Generator<[number, number]> {
  let start: number | undefined;
  for (const { 0: mark, index } of json.matchAll(/\\.|"/g)) {
    if (mark !== '"') continue;
    if (start !== undefined && index - start > SHORTEST_TEXT) yield [start, index + 1];
    start = start === undefined ? index : undefined;
  }
}

function rangesOf(numbers: readonly number[]): string {
  const ranges: [first: number, last: number][] = [];
  for (const number of numbers) {
    const range = ranges.at(-1);
    if (range && range[1] === number - 1) range[1] = number;
    else ranges.push([number, number]);
  }
  return ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(',');
}

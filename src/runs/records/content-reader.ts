/* Reads the records that content-writer.ts describes. */
import { LRUCache } from 'lru-cache';
import { CONTENT_FIELDS } from '../../telemetry/names.js';
import type { SpanContent, Values } from '../model/span.js';
import { textOf } from '../read/fields.js';

const RANGES = /^(\d+(-\d+)?(,|$))*$/;
/** No request has this many messages, and a damaged range must not fill the memory. */
const MAX_ITEMS = 1_000_000;
/** Limits all tables together. Those of ended processes are no longer used, so they are evicted first. */
const MAX_CHARACTERS = 3e8;

interface Table {
  number: unknown;
  texts: Map<unknown, string>;
  items: Map<number, string>;
  characters: number;
}

export interface ReadContent {
  traceId: string;
  spanId: string;
  content: SpanContent;
  errorMessage: string | undefined;
  /** The size of the items that the record has added. */
  characters: number;
}

export class ContentReader {
  readonly #tables: LRUCache<string, Table>;

  constructor(maxCharacters = MAX_CHARACTERS) {
    const sizeCalculation = ({ characters }: Table) => Math.min(characters + 1000, maxCharacters);
    this.#tables = new LRUCache({ maxSize: maxCharacters, sizeCalculation });
  }

  /** Undefined if the record is damaged. An item is undefined if the earlier record that added it is missing. */
  read(record: Values): ReadContent | undefined {
    const [writer, traceId, spanId] = [record.writer, record.trace_id, record.span_id].map(textOf);
    if (!writer || !traceId || !spanId) return undefined;
    const known = this.#tables.get(writer);
    const table: Table =
      known && known.number === record.table
        ? { ...known }
        : { number: record.table, texts: new Map(), items: new Map(), characters: 0 };

    let characters = 0;
    for (const [number, text] of numbered(record.texts_from, record.texts)) {
      if (typeof text === 'string') table.texts.set(number, text);
    }
    for (const [number, saved] of numbered(record.items_from, record.items)) {
      const item = table.items.has(number) ? undefined : itemOf(saved, table.texts);
      if (item !== undefined) table.items.set(number, item);
      characters += item?.length ?? 0;
    }
    // Doubled, because the texts take about as much space as the items.
    table.characters += 2 * characters;
    this.#tables.set(writer, table);

    const content: SpanContent = {};
    for (const field of CONTENT_FIELDS.filter((each) => each in record)) {
      const numbers = numbersIn(record[field]);
      if (!numbers) return undefined;
      content[field] = numbers.map((number) => table.items.get(number));
    }
    return { traceId, spanId, content, errorMessage: textOf(record.error_message), characters };
  }
}

const numbered = (first: unknown, list: unknown): [number, unknown][] =>
  typeof first === 'number' && Array.isArray(list) ? list.map((each, index) => [first + index, each]) : [];

function itemOf(saved: unknown, texts: Table['texts']): string | undefined {
  if (!Array.isArray(saved)) return texts.get(saved);
  const pieces = saved.map((piece) => (typeof piece === 'string' ? piece : JSON.stringify(texts.get(piece))));
  return pieces.every((piece) => piece !== undefined) ? pieces.join('') : undefined;
}

function numbersIn(ranges: unknown): number[] | undefined {
  if (typeof ranges !== 'string' || !RANGES.test(ranges)) return undefined;
  const numbers: number[] = [];
  for (const range of ranges.split(',').filter(Boolean)) {
    const [first = 0, last = first] = range.split('-').map(Number);
    if (last < first || numbers.length + last - first > MAX_ITEMS || !Number.isSafeInteger(last)) return undefined;
    for (let number = first; number <= last; number++) numbers.push(number);
  }
  return numbers;
}

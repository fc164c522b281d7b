import { sourceOf } from '../../core/util/json-source.js';
import { CUT, leftOut, OMITTED_PART } from '../names.js';

/**
 * A placeholder for JSON text that must be written unchanged, which `JSON.stringify` cannot do. It is random, so that
 * no app's text contains it.
 */
const VERBATIM = Math.random().toString(36).slice(2).padEnd(12, '_');
const VERBATIM_MARKS = new RegExp(`"${VERBATIM}(\\d+)"`, 'g');
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|\s+/g;
/** A longer text could overflow the stack when matched against `JSON_TOKEN`. */
const MAX_VERBATIM_CHARACTERS = 1_000_000;
const MARK_BYTES = Buffer.byteLength(leftOut(1_000_000));

const LONGEST_WORD = 4096;
const BASE64_BLOCK = new RegExp(`[A-Za-z0-9+/]{${LONGEST_WORD / 2}}`, 'y');
const BASE64_RUN = new RegExp(`(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{${LONGEST_WORD + 1}}[A-Za-z0-9+/]*=*`, 'g');

/** Marks content from the app or the model, as opposed to the structure around it. Only marked values are redacted. */
export class Redactable {
  readonly value: unknown;
  /** True for a tool's arguments or result, where long base64 is probably an image. */
  readonly isData: boolean;

  constructor(value: unknown, isData = false) {
    this.value = value;
    this.isData = isData;
  }
}

/** Marks a tool's arguments or result, or other JSON from the app or the model. */
export const data = (value: unknown): Redactable | undefined =>
  value === undefined ? undefined : new Redactable(value, true);

class Notice {
  readonly type = OMITTED_PART;
  readonly content: string;

  constructor(content: string) {
    this.content = content;
  }
}

type Cut = (text: string, length: number) => string;

/**
 * Writes values as redacted JSON of at most `maxBytes`. Long texts are truncated first, but not below 1/64 of that
 * size. Whatever still does not fit is skipped without being read, so the time taken depends only on what is kept.
 */
export class BoundedJson {
  readonly #redact: (text: string) => string;
  #maxBytes = 0;
  #shortestText = 0;
  /** The bytes that would be left if every text were truncated to the minimum length. */
  #room = 0;
  #textLengths: number[] = [];
  #verbatim: string[] = [];

  constructor(redact: (text: string) => string) {
    this.#redact = redact;
  }

  /** Returns undefined if the value does not fit without truncation. */
  whole(value: unknown, maxBytes: number): string | undefined {
    this.#maxBytes = this.#shortestText = maxBytes;
    this.#begin(maxBytes + 1);
    const copy = this.#copy(value, undefined, []);
    if (this.#room < 0) return undefined;
    const json = this.#withVerbatim(JSON.stringify(copy) ?? 'null');
    return Buffer.byteLength(json) <= maxBytes ? json : undefined;
  }

  /** A text that is too long loses its middle. Lists and objects keep their start. */
  ofValue(value: unknown, maxBytes: number, cut: Cut = withoutMiddle): string {
    return this.#fit(() => this.#copy(value, undefined, []), maxBytes, cut);
  }

  /** A list that is too long keeps its start, and ends with a notice of how many items (`noun`) were left out. */
  ofList(items: readonly unknown[], noun: string, maxBytes: number): string {
    const copyAll = () => {
      const kept: unknown[] = [];
      for (const item of items) {
        const copy = this.#copy(item, undefined, []);
        if (this.#room <= 0 && kept.length > 0) break;
        kept.push(copy);
      }
      const omitted = items.length - kept.length;
      return omitted > 0 ? [...kept, new Notice(`[${omitted} of ${items.length} ${noun} were left out]`)] : kept;
    };
    return this.#fit(copyAll, maxBytes, withoutMiddle);
  }

  /**
   * Escapes and multi-byte characters take more bytes than estimated. If the result is too big, retry with a smaller
   * budget.
   */
  #fit(copy: () => unknown, maxBytes: number, cut: Cut): string {
    this.#maxBytes = maxBytes;
    this.#shortestText = Math.max(32, maxBytes >> 6);
    for (let budget = maxBytes; budget >= 1; ) {
      this.#begin(budget);
      const value = copy();
      const longest = this.#longestText();
      const text = JSON.stringify(value, function (_key, item) {
        return typeof item === 'string' && !(this instanceof Notice) ? cut(item, longest) : item;
      });
      const json = this.#withVerbatim(text ?? 'null');
      const bytes = Buffer.byteLength(json);
      if (bytes <= maxBytes) return json;
      budget = Math.floor(0.95 * Math.min(budget, (budget * maxBytes) / bytes));
    }
    return JSON.stringify(CUT);
  }

  #begin(room: number): void {
    this.#room = room;
    this.#textLengths = [];
    this.#verbatim = [];
  }

  #withVerbatim(json: string): string {
    const verbatim = this.#verbatim;
    return verbatim.length === 0 ? json : json.replace(VERBATIM_MARKS, (_mark, index) => verbatim[index] ?? 'null');
  }

  /**
   * A placeholder for the value's original JSON, if re-serialising would change it. Undefined if that JSON does not
   * fit.
   */
  #copyVerbatim(value: object): string | undefined {
    const source = sourceOf(value);
    if (source === undefined || source.length > Math.min(this.#room, MAX_VERBATIM_CHARACTERS)) return undefined;
    const json = source.replace(JSON_TOKEN, (token) => {
      if (token.trim() === '') return '';
      const text = token.startsWith('"') ? (JSON.parse(token) as string) : token;
      const redacted = this.#redact(withoutBase64(text));
      return redacted === text ? token : JSON.stringify(redacted);
    });
    this.#room -= json.length + 1;
    return VERBATIM + (this.#verbatim.push(json) - 1);
  }

  /** Divides the remaining room among the texts that exceed the minimum length. */
  #longestText(): number {
    let longest = this.#shortestText;
    let room = Math.max(0, this.#room);
    const lengths = this.#textLengths.sort((a, b) => a - b);
    for (const [index, length] of lengths.entries()) {
      const sharers = lengths.length - index;
      if ((length - longest) * sharers > room) return longest + Math.floor(room / sharers);
      room -= (length - longest) * sharers;
      longest = length;
    }
    return longest;
  }

  #copy(given: unknown, said: Redactable | undefined, ancestors: unknown[]): unknown {
    if (given instanceof Redactable) return this.#copy(given.value, given, ancestors);
    if (ArrayBuffer.isView(given) || given instanceof ArrayBuffer) return this.#text(`[${given.byteLength} bytes]`);
    const toJson = (given as { toJSON?: unknown } | undefined)?.toJSON;
    const value = typeof toJson === 'function' ? toJson.call(given) : given;
    if (typeof value === 'string') {
      return this.#text(said ? this.#redact(said.isData ? withoutBase64(value) : value) : value);
    }
    if (typeof value !== 'object' || value === null) {
      const text = String(value);
      const redacted = said && (typeof value === 'number' || typeof value === 'bigint') ? this.#redact(text) : text;
      if (redacted !== text || typeof value === 'bigint') return this.#text(redacted);
      this.#room -= text.length + 1;
      return value;
    }
    if (ancestors.includes(value)) return this.#text('[circular]');
    const verbatim = said && this.#copyVerbatim(value);
    if (verbatim) return verbatim;
    ancestors.push(value);
    this.#room -= '[],'.length;
    const copy = Array.isArray(value)
      ? this.#copyList(value, said, ancestors)
      : this.#copyObject(value, said, ancestors);
    ancestors.pop();
    return copy;
  }

  #copyList(list: unknown[], said: Redactable | undefined, ancestors: unknown[]): unknown[] {
    const copy: unknown[] = [];
    for (const item of list) {
      if (this.#room <= 0 && copy.length > 0) break;
      copy.push(this.#copy(item, said, ancestors));
    }
    if (copy.length === list.length) return copy;
    if (said) return [...copy, CUT];
    // These are the parts of a message. The last one is kept, because a question often follows many documents.
    const omitted = list.length - copy.length - 1;
    const notice = omitted > 0 ? [new Notice(`[${omitted} of ${list.length} parts were left out]`)] : [];
    return [...copy, ...notice, this.#copy(list.at(-1), said, ancestors)];
  }

  /** Fields may exceed the budget, so that one long list does not push out all later fields. `#fit` then retries. */
  #copyObject(object: object, said: Redactable | undefined, ancestors: unknown[]): object {
    const entries: [string, unknown][] = [];
    for (const key of Object.keys(object)) {
      if (said && this.#room <= -this.#maxBytes / 4) return Object.fromEntries([...entries, [CUT, CUT]]);
      const value = Reflect.get(object, key);
      if (value === undefined) continue;
      const name = said ? withoutEnd(this.#redact(key), this.#shortestText) : key;
      this.#room -= name.length + '"":'.length;
      entries.push([name, this.#copy(value, said, ancestors)]);
    }
    return Object.fromEntries(entries);
  }

  #text(text: string): string {
    const isLong = text.length > this.#shortestText;
    this.#room -= (isLong ? this.#shortestText + MARK_BYTES : text.length) + '"",'.length;
    if (isLong) this.#textLengths.push(text.length);
    return text;
  }
}

/** The nearest index at or before `index` that does not split a surrogate pair. */
const boundary = (text: string, index: number) => ((text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index);

export function withoutEnd(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, boundary(text, length)) + CUT;
}

/** Keeps the start and the end, because the end of a log or a tool result often says what went wrong. */
function withoutMiddle(text: string, length: number): string {
  if (text.length <= length) return text;
  const [from, to] = [boundary(text, length >> 1), boundary(text, text.length - (length >> 1))];
  return text.slice(0, from) + leftOut(to - from) + text.slice(to);
}

/** Tools return images as long base64 strings, sometimes inside JSON text. */
function withoutBase64(text: string): string {
  return mayHaveBase64(text) ? text.replace(BASE64_RUN, (run) => `[${run.length} characters of base64]`) : text;
}

/**
 * A quick check: any long run covers one of these blocks. The full search takes longer than all the rest of capturing.
 */
function mayHaveBase64(text: string): boolean {
  for (let index = 0; text.length > LONGEST_WORD && index < text.length; index += LONGEST_WORD / 2) {
    BASE64_BLOCK.lastIndex = index;
    if (BASE64_BLOCK.test(text)) return true;
  }
  return false;
}

import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { errorMessage, printable, reportFault } from '../../protocol.js';
import { type RecordedCall, readLine, unlessDamaged, writeLine } from './entry.js';
import { withLock } from './lock.js';
import { joinParts, type Part, partsUsedBy, splitIntoParts } from './parts.js';

/** Not a `ProviderError`, so that nothing retries it. */
export class ReplayError extends Error {
  override readonly name = 'ReplayError';
}

export interface RecordedLine {
  /** Counts from 1. */
  readonly number: number;
  readonly id: string;
  /** With its whole request. */
  readonly entry: RecordedCall;
}

/** Tidying after every replacement would take quadratic time, so after this many it waits for a pause. */
const TIDIED_AT_ONCE = 16;
const PAUSE_MS = 1000;
const MAX_BYTES = 500e6;
const PART_NAME = /(?<=^\{"version":2,"part":")\w+/gm;

/**
 * A recording on disk. It is append-only, except when it is tidied. Its I/O is synchronous, so that an entry is on disk
 * before its caller has the answer.
 */
export class ReplayFile {
  readonly path: string;
  /** The state of the file when we last read or wrote it. */
  #seen: { stamp: string; parts: Set<string>; endsInLine: boolean } | undefined;
  #replacements = 0;
  /** Set while the file has lines that have been replaced. */
  #pause: NodeJS.Timeout | undefined;

  constructor(path: string) {
    this.path = path;
  }

  get exists(): boolean {
    return existsSync(this.path);
  }

  /** The entries that have not been replaced. A missing file has none. */
  read(): RecordedLine[] {
    const { calls, parts } = this.#parse();
    return calls.map(({ number, id, read }) => {
      const request = this.#onLine(number, () => unlessDamaged(() => joinParts(read.request, parts)));
      return { number, id, entry: { ...read, request } };
    });
  }

  /** `startsAnew` is called while the file is locked. If it returns true, the file is emptied first. */
  append(entry: RecordedCall, startsAnew?: () => boolean): void {
    this.#access('written', () => {
      mkdirSync(dirname(this.path), { recursive: true });
      withLock(this.path, () => {
        if (startsAnew?.()) writeFileSync(this.path, '');
        // Another process may have added parts, or dropped some that we have written.
        const seen = this.#seen?.stamp === this.#stamp() ? this.#seen : this.#note(this.#text());
        this.#seen = undefined;
        const lines = seen.endsInLine ? [''] : [];
        const request = splitIntoParts(entry.request, (part) => {
          if (!seen.parts.has(part.part)) lines.push(writeLine(part));
          seen.parts.add(part.part);
        });
        appendFileSync(this.path, `${[...lines, writeLine({ ...entry, request })].join('\n')}\n`);
        this.#seen = { stamp: this.#stamp(), parts: seen.parts, endsInLine: false };
      });
    });
    if (!entry.replaces) return;
    if (!this.#pause) process.once('exit', this.tidy);
    clearTimeout(this.#pause);
    this.#pause = setTimeout(this.tidy, PAUSE_MS).unref();
    if (++this.#replacements <= TIDIED_AT_ONCE) this.tidy();
  }

  /** Removes replaced entries and their parts. Readers ignore those anyway, so a failure here is harmless. */
  readonly tidy = (): void => {
    if (!this.#pause) return;
    clearTimeout(this.#pause);
    this.#pause = undefined;
    process.off('exit', this.tidy);
    try {
      if (this.exists) withLock(this.path, () => this.#rewrite());
    } catch (fault) {
      reportFault('tidying a recording', fault);
    }
  };

  /** Rewrites the file atomically. Each entry moves to the position of the one that it replaces, after its parts. */
  #rewrite(): void {
    const { calls, parts, numbers } = this.#parse();
    const placeOf = ({ number, read }: (typeof calls)[number]) => numbers.get(read.replaces?.[0] ?? '') ?? number;
    const written = new Set<string>();
    const lines = calls
      .sort((a, b) => placeOf(a) - placeOf(b))
      .flatMap(({ text, read: { replaces, ...entry } }) => {
        const needed = [...partsUsedBy([entry.request], parts)].filter((name) => !written.has(name));
        for (const name of needed) written.add(name);
        return [...needed.map((name) => writeLine(parts.get(name) as Part)), replaces ? writeLine(entry) : text];
      });
    const draft = `${this.path}.${process.pid}.tmp`;
    writeFileSync(draft, lines.map((line) => `${line}\n`).join(''));
    renameSync(draft, this.path);
  }

  #parse() {
    const parts = new Map<string, Part>();
    const calls: { number: number; id: string; text: string; read: RecordedCall }[] = [];
    const whole = this.#text();
    if (/^\s*\{\s*"resource(?:Spans|Logs)"/.test(whole)) {
      const remedy = 'To make a recording, use --record with another file name';
      throw new ReplayError(printable(`${this.path} is a saved run, not a recording. ${remedy}.`));
    }
    this.#note(whole);
    for (const [index, line] of whole.split(/\r\n?|\n/).entries()) {
      const [text, number] = [line.trim(), index + 1];
      const read = text && this.#onLine(number, () => readLine(text));
      if (read && 'part' in read) parts.set(read.part, read);
      else if (read) calls.push({ number, id: idOf(read, text), text, read });
    }
    const replaced = new Set(calls.flatMap(({ read }) => read.replaces ?? []));
    const numbers = new Map(calls.map(({ id, number }) => [id, number]));
    return { parts, numbers, calls: calls.filter(({ id }) => !replaced.has(id)) };
  }

  #note(text: string) {
    this.#seen = {
      stamp: this.#stamp(),
      parts: new Set(text.match(PART_NAME)),
      endsInLine: /[^\r\n]/.test(text.slice(-1)),
    };
    return this.#seen;
  }

  #stamp(): string {
    const stats = this.exists ? statSync(this.path) : undefined;
    return `${stats?.ino} ${stats?.size} ${stats?.mtimeMs}`;
  }

  #text(): string {
    if (!this.exists) return '';
    if (statSync(this.path).size > MAX_BYTES) throw this.#error('is above the limit of 500 MB');
    const bytes = this.#access('read', () => readFileSync(this.path));
    if (!isUtf8(bytes) || bytes.includes(0)) throw this.#error('is not UTF-8 text. Save it as UTF-8');
    return bytes.toString();
  }

  #onLine<T>(number: number, read: () => T): T {
    try {
      return read();
    } catch (error) {
      throw new ReplayError(printable(`Line ${number} of the recording ${this.path} ${errorMessage(error)}.`));
    }
  }

  #access<T>(how: string, work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw error instanceof ReplayError ? error : this.#error(`cannot be ${how}: ${errorMessage(error)}`);
    }
  }

  #error(complaint: string): ReplayError {
    return new ReplayError(printable(`The recording ${this.path} ${complaint}.`));
  }
}

/** The id stays the same when the file is tidied. Identical version 1 lines share an id, and are replaced together. */
function idOf({ replaces: _, ...entry }: RecordedCall, text: string): string {
  return hash('sha256', entry.version === 1 ? text : writeLine(entry)).slice(0, 16);
}

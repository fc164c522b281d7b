/* Finds the entry that answers a call: one with the same request, or else one that differs only in volatile values. */
import { isTimeIn, isUuid, periodSoFar, replaceTimesAndIds } from '../../protocol.js';
import type { Json } from '../storable.js';
import { type Digest, Digests } from './digest.js';
import type { RecordedLine, ReplayFile } from './file.js';

/** The key by which a call is looked up. */
export interface CallLookup {
  readonly request: Json;
  /** The request as version 1 stored it, with fewer secrets removed. */
  readonly requestInVersion1: Json;
  readonly stream: boolean;
}

export interface TakeOptions {
  /** Whether a newly generated UUID may match a different recorded one. */
  freshUuids: boolean;
  /** Called for each matching line, best first, until it returns true. */
  accept?(line: RecordedLine): boolean;
}

const keyOf = ({ loose }: Digest, stream: boolean) => `${stream} ${loose}`;
const byRun = (a: RecordedLine, b: RecordedLine) =>
  Number((a.entry.run ?? '') > (b.entry.run ?? '')) - Number((a.entry.run ?? '') < (b.entry.run ?? ''));
const byCall = (a: RecordedLine, b: RecordedLine) => (a.entry.call ?? 0) - (b.entry.call ?? 0);

/** The entries of a file as they were when it was read. Each entry answers one call. */
export class Recording {
  readonly file: ReplayFile;
  /** In the order in which their calls started. */
  readonly lines: readonly RecordedLine[];
  readonly digests = new Digests();
  readonly #byKey = new Map<string, RecordedLine[]>();
  readonly #used = new Set<RecordedLine>();
  readonly #hasVersion1: boolean;
  #recordedUuids: Set<string> | undefined;
  /** Maps each new UUID of this run to the recorded UUID that it matched, and back. */
  readonly #partners = new Map<string, string>();

  constructor(file: ReplayFile) {
    this.file = file;
    this.lines = file.read().sort((a, b) => byRun(a, b) || byCall(a, b));
    this.#hasVersion1 = this.lines.some(({ entry }) => entry.version === 1);
    for (const line of this.lines) {
      const key = keyOf(this.digests.of(line.entry.request), line.entry.pieces !== undefined);
      if (!this.#byKey.get(key)?.push(line)) this.#byKey.set(key, [line]);
    }
  }

  get unused(): RecordedLine[] {
    return this.lines.filter((line) => !this.#used.has(line));
  }

  /** False if the line has been used already. */
  use(line: RecordedLine): boolean {
    return !this.#used.has(line) && Boolean(this.#used.add(line));
  }

  take(asked: CallLookup, { freshUuids, accept = () => true }: TakeOptions): RecordedLine | undefined {
    for (const line of this.fitting(asked, freshUuids)) {
      if (this.#used.has(line) || !accept(line)) continue;
      this.#used.add(line);
      const recorded = this.digests.of(line.entry.request).values;
      for (const [index, value] of this.#digestFor(line, asked).values.entries()) {
        const other = recorded[index] as string;
        if (value !== other && isUuid(value)) this.#partners.set(value, other).set(other, value);
      }
      return line;
    }
    return undefined;
  }

  /** The lines that match this call, used or not: exact matches first, then loose matches, latest run first. */
  *fitting(asked: CallLookup, freshUuids: boolean): Generator<RecordedLine> {
    const requests = this.#hasVersion1 ? [asked.request, asked.requestInVersion1] : [asked.request];
    const keys = new Set(requests.map((request) => keyOf(this.digests.of(request), asked.stream)));
    const alike = [...keys].flatMap((key) => this.#byKey.get(key) ?? []);
    const isEqual = (line: RecordedLine) =>
      this.#digestFor(line, asked).exact === this.digests.of(line.entry.request).exact;
    yield* alike.filter(isEqual);
    for (const line of alike.sort((a, b) => byRun(b, a))) {
      const [now, then] = [this.#digestFor(line, asked), this.digests.of(line.entry.request)];
      if (!isEqual(line) && this.matchesIgnoringVolatile(now, then, line, freshUuids)) yield line;
    }
  }

  /**
   * Times match only if each was the current time in its run. UUIDs match only if the new one is not in the recording.
   */
  matchesIgnoringVolatile(
    now: Digest,
    then: Digest,
    { entry: { period } }: RecordedLine,
    freshUuids: boolean,
  ): boolean {
    if (now.loose !== then.loose) return false;
    const current = periodSoFar();
    const partners = new Map<string, string>();
    const mayPair = (one: string, other: string) => (partners.get(one) ?? this.#partners.get(one) ?? other) === other;
    return now.values.every((value, index) => {
      const recorded = then.values[index] as string;
      if (value === recorded) return true;
      if (!isUuid(value)) return period !== undefined && isTimeIn(value, current) && isTimeIn(recorded, period);
      const isFresh = freshUuids && isUuid(recorded) && !this.#hasUuid(value);
      if (!isFresh || !mayPair(value, recorded) || !mayPair(recorded, value)) return false;
      return partners.set(value, recorded).set(recorded, value);
    });
  }

  /** Searches the answers too, because an id that the app took from a replayed answer is not newly generated. */
  #hasUuid(uuid: string): boolean {
    if (!this.#recordedUuids) {
      const uuids = new Set<string>();
      const note = (value: string) => {
        // Copy it, because a slice would keep the whole answer in memory.
        if (isUuid(value)) uuids.add(Buffer.from(value).toString());
        return '';
      };
      for (const { entry } of this.lines) {
        for (const value of this.digests.of(entry.request).values) if (!uuids.has(value)) note(value);
        replaceTimesAndIds(JSON.stringify([entry.pieces, entry.result, entry.error]), note);
      }
      this.#recordedUuids = uuids;
    }
    return this.#recordedUuids.has(uuid);
  }

  #digestFor({ entry }: RecordedLine, asked: CallLookup): Digest {
    return this.digests.of(entry.version === 1 ? asked.requestInVersion1 : asked.request);
  }
}

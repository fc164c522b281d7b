import { listPrice } from '../../node/output/list-price.js';
import { CompletenessCheck } from '../../runs/ending/completeness.js';
import type { RunRecord } from '../../runs/ending/records.js';
import { RunLog } from '../../runs/ending/run-log.js';
import { counted, whole } from '../../runs/format.js';
import type { RunTotals } from '../../runs/model/run.js';
import type { Span } from '../../runs/model/span.js';
import { interrupted, SpanReader } from '../../runs/read/span-reader.js';
import { ContentReader } from '../../runs/records/content-reader.js';
import { isAlive } from './is-alive.js';
import { LogEvents } from './log-events.js';
import { RunTotalsCache } from './run-totals-cache.js';
import { MAX_CHARACTERS, MAX_SPANS, TraceStore } from './trace-store.js';

export interface Snapshot {
  run: RunTotals;
  info: { title: string; notices: string[]; running: boolean };
}

interface LiveRunOptions {
  title: string;
  /** The app may restart many times, as under `--watch`. Only its latest start then counts for how the run ended. */
  restarts?: boolean;
}

/** A run that is still being read, from a file or from the network. */
export class LiveRun {
  readonly #options: LiveRunOptions;
  readonly #store = new TraceStore();
  readonly #totals = new RunTotalsCache();
  readonly #log = new RunLog({ live: true });
  readonly #check = new CompletenessCheck();
  readonly #logEvents = new LogEvents();
  readonly #reader: SpanReader;
  /** Spans shown as cancelled. They may still end, since a process in a container only seems to be gone. */
  readonly #interrupted = new WeakSet<Span>();
  #problem: string | undefined;
  #cutLine: number | undefined;
  #snapshot: Snapshot | undefined;

  constructor(options: LiveRunOptions) {
    this.#options = options;
    const listener = {
      onSpan: (span: Span) => this.#addEnded(span),
      onRecord: (record: RunRecord) => this.#addRecord(record),
      onRunning: (span: Span) => void (this.#hasEnded(span) || this.#put({ ...span })),
    };
    this.#reader = new SpanReader(listener, listPrice, new ContentReader());
  }

  get isEmpty(): boolean {
    return this.#store.isEmpty;
  }

  /** Takes an OTLP export request or Jaeger's JSON. Throws a `FileProblem` if it is neither. */
  read(document: unknown, line?: number): void {
    this.#reader.read(document, line);
    for (const { traceId, spanId } of this.#logEvents.read(document)) {
      const span = this.#store.find(traceId, spanId);
      if (span) this.#put(this.#logEvents.addTo(span));
    }
  }

  get isStopped(): boolean {
    return this.#problem !== undefined;
  }

  /** Records why nothing more is read. The first reason is kept. */
  stop(problem: string): void {
    if (this.isStopped) return;
    this.#problem = problem;
    this.#snapshot = undefined;
  }

  noteCutLine(line: number | undefined): void {
    if (line !== this.#cutLine) this.#snapshot = undefined;
    this.#cutLine = line;
  }

  /** The processes that no longer exist but wrote no end record. Their last lines may not have been read yet. */
  goneProcesses(): string[] {
    return this.#log.runningWriters().flatMap(({ id, pid }) => (isAlive(pid) ? [] : id));
  }

  /** Shows the open spans of these processes as cancelled. Call it once all that they have written has been read. */
  endProcesses(ids: readonly string[]): void {
    if (ids.length === 0) return;
    this.#log.markGone(ids);
    this.#snapshot = undefined;
    for (const [key, { writer, span }] of this.#reader.unfinished) {
      // The spans of killed processes never end, so they are forgotten along with their traces.
      if (!this.#store.find(span.traceId, span.spanId)) this.#reader.unfinished.delete(key);
      if (!ids.includes(writer) || this.#hasEnded(span)) continue;
      const cancelled = interrupted(span, this.#store.lastSeen(span.traceId));
      this.#interrupted.add(cancelled);
      this.#put(cancelled);
    }
  }

  /** It is the same object until something changes. */
  snapshot(): Snapshot {
    this.#snapshot ??= this.#takeSnapshot();
    return this.#snapshot;
  }

  #takeSnapshot(): Snapshot {
    const completeness = this.#check.result(this.#log, this.#cutLine);
    if (this.#problem) completeness.gaps.push('could not be read to its end');
    const { droppedCount } = this.#store;
    const dropped = `The viewer has dropped ${counted(droppedCount, 'old trace')} to stay within ${whole(MAX_SPANS)} spans and ${MAX_CHARACTERS / 1e6} MB. The totals are for the traces that are left.`;
    const notices = [droppedCount > 0 && dropped, this.#problem].filter((notice) => typeof notice === 'string');
    const running = this.#log.runningWriters().length > 0 && completeness.finished !== false;
    return {
      run: this.#totals.totalsOf(this.#store.traces(), completeness),
      info: { title: this.#options.title, notices, running },
    };
  }

  #hasEnded({ traceId, spanId }: Span): boolean {
    const known = this.#store.find(traceId, spanId);
    return known !== undefined && !known.running && !this.#interrupted.has(known);
  }

  #addEnded(span: Span): void {
    if (this.#hasEnded(span)) return;
    this.#check.add(span);
    this.#put(this.#logEvents.addTo(span));
  }

  #addRecord(record: RunRecord): void {
    if (this.#options.restarts && record.type === 'busy') this.#log.forgetEnded();
    this.#log.add(record);
    this.#snapshot = undefined;
  }

  #put(span: Span): void {
    this.#store.put(span);
    this.#snapshot = undefined;
  }
}

import { isMainThread } from 'node:worker_threads';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { appWide } from '../../../call/scope.js';
import { INSTRUMENTATION_SCOPE } from '../../../core/otel.js';
import { isExplainable, isExplained } from '../../../runs/ending/completeness.js';
import {
  type Ending,
  type RecordFields,
  recordLine,
  type SwitchedOff,
  WRITER_VARIABLE,
} from '../../../runs/ending/records.js';
import { isOurs } from '../../../runs/model/span.js';
import type { TelemetryOptions } from '../../../telemetry/options.js';
import { plainSpan } from '../plain-span.js';
import { IncomingRequests } from './incoming-requests.js';

/** Writes the records that say how this process or thread ended, and what it had switched off. */
export class RunReporter {
  readonly #id: string;
  readonly #write: (line: string) => void;
  readonly #incoming = new IncomingRequests(() => this.#open === 0);
  readonly #switchedOff = new Set<SwitchedOff>();
  /** Spans that began before saving did are not counted as open, and so must not be counted as ending. */
  readonly #started = new WeakSet<ReadableSpan>();
  #open = 0;
  #interrupted = 0;
  #written = 0;
  #hasWorked = false;

  constructor(id: string, write: (line: string) => void) {
    this.#id = id;
    this.#write = write;
    const parent = process.env[WRITER_VARIABLE];
    this.#record({ type: 'start', kind: isMainThread ? 'process' : 'thread', parent, pid: process.pid });
    if (isMainThread) process.env[WRITER_VARIABLE] = this.#id;
  }

  onStart(span: ReadableSpan): void {
    if (span.instrumentationScope.name !== INSTRUMENTATION_SCOPE) return;
    this.#started.add(span);
    this.#incoming.onCallStart();
    if (this.#open++ === 0 && !(isMainThread && this.#hasWorked)) this.#record({ type: 'busy' });
    this.#hasWorked = true;
  }

  /** Call it once the span is in the file. */
  onEnd(span: ReadableSpan): void {
    if (isOurs(span)) this.#written++;
    if (isOurs(span) && !this.#switchedOff.has('findings') && skippedFindings(span)) this.switchedOff('findings');
    if (this.#started.delete(span) && --this.#open === 0 && !isMainThread) this.#record({ type: 'idle' });
  }

  switchedOff(feature: SwitchedOff): void {
    if (this.#switchedOff.has(feature)) return;
    this.#switchedOff.add(feature);
    this.#record({ type: 'off', feature });
  }

  /**
   * `cancelOpenSpans` runs first. An app keeps running briefly after a signal, so a process may end twice. The last
   * record wins.
   */
  end(how: Ending, cancelOpenSpans: () => void): void {
    this.#interrupted += this.#open;
    cancelOpenSpans();
    const server = this.#incoming.isServer;
    const openRequests = server ? this.#incoming.countUnanswered() : undefined;
    this.#record({ type: 'end', ...how, openSpans: this.#interrupted, server, openRequests, spans: this.#written });
  }

  #record(fields: RecordFields): void {
    this.#write(recordLine({ id: this.#id, ...fields }));
  }
}

/** Findings may be on for only one client, in which case its spans show it. */
function skippedFindings(span: ReadableSpan): boolean {
  if ((appWide.options as TelemetryOptions).explain) return false;
  const plain = plainSpan(span);
  return isExplainable(plain) && !isExplained(plain);
}

/*
 * A worker thread can be stopped at any moment, by `terminate()` or by the end of the process, and its own export
 * thread would die with it. So it posts its telemetry to the main thread as it is recorded. A posted message outlives
 * its sender, and the main thread can read it even while the process exits.
 */
import type { EventRange } from '../../runs/model/span.js';
import type { PlainResource, PlainSpan } from '../export/batching/items.js';
import type { MetricReading } from '../export/batching/metric-source.js';
import type { Destination } from '../export/export-queue.js';

/** The key of the `Invitation` in a worker's environment data. A change to any shape in this file needs a new key. */
export const INVITATION_KEY = 'spanchain.worker-threads.1';

/** What the main thread leaves for the next worker that it starts. That worker's own workers inherit it. */
export interface Invitation {
  /** The name of a `BroadcastChannel`. */
  channel: string;
  /** Whether the main thread prints traces. */
  draws: boolean;
  /** The absolute path of the file that the main thread saves spans to. */
  savePath: string | undefined;
  /** About how many bytes have been posted and not yet read. */
  unreadBytes: Int32Array;
  /** 1 once the main thread has stopped reading, and has ended the spans that were open. */
  closed: Int32Array;
}

/** Spans are exported only from spanchain's own SDK, but are printed and saved from the app's SDK too. */
export type Purpose = 'export' | 'output';

/** A worker's first message. */
export interface Introduction {
  /** Undefined if the worker exports nothing. */
  destination?: Destination & { expectsCollector: boolean };
  /** Whether the main thread should print the worker's spans. */
  draw: boolean;
  /** Whether the main thread should save the spans that the worker leaves open. The worker saves the others itself. */
  save: boolean;
  /** The spans that were not posted, because too much was unread. */
  dropped: Record<Purpose, Int32Array>;
  /** 1 while the worker has measurements that it has not posted. */
  hasUnsentMetrics: Int32Array;
}

export interface SpanMessage {
  type: 'span';
  purpose: Purpose;
  span: PlainSpan;
  ended: boolean;
  /** Omitted if it is the same as for the last span with this purpose. */
  resource?: PlainResource;
  eventRange?: EventRange;
}

export const FLUSH = { posted: 0, started: 1, done: 2 };

export type Message =
  | ({ type: 'introduction' } & Introduction)
  | SpanMessage
  /** A reading that is not `due` is only kept, in case the worker is stopped before the next. */
  | { type: 'metrics'; reading: MetricReading; due: boolean }
  /** `state` is one of `FLUSH`. */
  | { type: 'flush'; state: Int32Array };

export type Envelope = Message & { threadId: number; bytes: number };

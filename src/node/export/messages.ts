/* What the app's thread and the export thread tell each other, and the memory that they share. */
import type { MessagePort } from 'node:worker_threads';
import type { Signal } from '../settings/settings.js';
import type { Batch } from './batching/batch.js';
import type { OtlpEndpoint } from './endpoint.js';

/** Why telemetry was not delivered. Each cause has its own remedy. */
export type Cause =
  | 'unreachable'
  | 'refused'
  | 'too-large'
  | 'rejected'
  | 'slow'
  | 'queue-full'
  | 'thread'
  | 'open'
  | 'main-thread-busy'
  | 'worker-stopped';

export interface Failure {
  signal: Signal;
  cause: Cause;
  /** In a few words, such as `HTTP 401`. */
  reason: string;
  /** How many spans or metric points were dropped. It is 0 while they are kept for a retry. */
  lost: number;
}

export type LogLevel = 'error' | 'warn' | 'info';

export type Notice =
  | ({ type: 'failed' } & Failure)
  | { type: 'recovered'; signal: Signal }
  | { type: 'log'; level: LogLevel; text: string };

export interface Drain {
  /** How long to wait for the collector's first answer. */
  waitSeconds: number;
  /** If true, anything not delivered after the wait is dropped instead of kept for a retry. */
  final: boolean;
}

export type MessageToThread = ({ type: 'batch' } & Batch) | ({ type: 'drain'; id: number } & Drain);
export type MessageFromThread = Notice | { type: 'drained'; id: number };

export interface ThreadData {
  port: MessagePort;
  endpoints: OtlpEndpoint[];
  retrySeconds: number;
  counters: Counters;
}

export const sharedCounter = () => new Int32Array(new SharedArrayBuffer(4));

/** A busy or exiting app reads no messages, so what it must know at any time is in shared memory. */
type Counters = ReturnType<typeof sharedCounters>;

export function sharedCounters() {
  const queued = () => ({ bytes: sharedCounter(), items: sharedCounter() });
  return {
    /** The app adds a batch when it hands it over. The thread subtracts it once it is delivered or dropped. */
    queued: { traces: queued(), metrics: queued() },
    /** The id of the last finished drain. */
    drained: sharedCounter(),
    /** Goes up while the thread is alive and has work. */
    heartbeat: sharedCounter(),
  };
}

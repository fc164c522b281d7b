/* What a saved run says about its processes: how each ended, and what it had switched off. */

import { randomBytes } from 'node:crypto';
import type { Values } from '../model/span.js';
import { scopeLine } from '../records/scope-line.js';

export const RECORD_SCOPE = 'spanchain.run';

/** Passes a process's id on to the processes and threads that it starts. It is not a setting, and so is not named like one. */
export const WRITER_VARIABLE = '_SPANCHAIN_SAVE_WRITER';

/** Names the file through which `spanchain run --ui` gets the spans. */
export const VIEWER_VARIABLE = '_SPANCHAIN_VIEWER_FILE';

export const newWriterId = (): string => randomBytes(8).toString('hex');

/** What was switched off while spans were saved. */
export type SwitchedOff = 'findings' | 'sampled_spans' | 'tracing' | 'replayed_process';

export interface Ending {
  exitCode?: number;
  signal?: string;
  /** It ended with an uncaught error. */
  uncaught?: boolean;
  /** The calls and agent runs that were still running. */
  openSpans?: number;
  /** It made its calls while handling incoming requests, so a signal is its normal way to end. */
  server?: boolean;
  /** The HTTP requests that it had not answered yet. */
  openRequests?: number;
  /** How many of spanchain's spans it wrote. */
  spans?: number;
}

export type RecordFields =
  /** `command` is `spanchain run`. `parent` is the id of the process that started this process or thread. */
  | { type: 'start'; kind: 'command' | 'process' | 'thread'; parent?: string; pid?: number }
  /** A process is `busy` once, at its first call. A thread can be terminated without notice, so it reports each change. */
  | { type: 'busy' | 'idle' }
  | { type: 'off'; feature: SwitchedOff }
  | ({ type: 'end' } & Ending);

/** `id` identifies the command, process or thread that wrote the record. */
export type RunRecord = RecordFields & { id: string };

const FIELD_TYPES = {
  ...{ type: 'string', id: 'string', kind: 'string', parent: 'string', feature: 'string', signal: 'string' },
  ...{ exitCode: 'number', openSpans: 'number', openRequests: 'number', spans: 'number', pid: 'number' },
  ...{ uncaught: 'boolean', server: 'boolean' },
};

const attributeOf = (field: string) =>
  `${RECORD_SCOPE}.${field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}`;

export function recordLine(record: RunRecord): string {
  return scopeLine(
    RECORD_SCOPE,
    Object.entries(record).map(([field, value]) => [attributeOf(field), value]),
  );
}

/**
 * Reads the record in a scope's attributes. Undefined if it is damaged, because skipping a field could hide a failed
 * run.
 */
export function recordOf(attributes: Values): RunRecord | undefined {
  const record: Values = {};
  for (const [field, type] of Object.entries(FIELD_TYPES)) {
    const value = attributes[attributeOf(field)];
    if (value === undefined) continue;
    if (typeof value !== type || Number.isNaN(value)) return undefined;
    record[field] = value;
  }
  return record.type && record.id ? (record as unknown as RunRecord) : undefined;
}

import { appendFileSync, closeSync, openSync, writeFileSync } from 'node:fs';
import { guard } from '../core/diagnostics.js';
import { endsWithinLine } from '../node/output/save/ends-within-line.js';
import { newWriterId, type RecordFields, recordLine } from '../runs/ending/records.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/**
 * Saves how the command of `spanchain run` ended. Its Node processes cannot know of a step that failed between them,
 * nor of a Ctrl-C that the app handled itself.
 */
export class SavedCommand {
  readonly #path: string;
  readonly #id = newWriterId();
  #received: NodeJS.Signals | undefined;
  readonly #onSignal = (signal: NodeJS.Signals) => {
    this.#received ??= signal;
  };

  constructor(path: string) {
    this.#path = path;
  }

  start({ emptyFirst }: { emptyFirst: boolean }): void {
    if (emptyFirst) writeFileSync(this.#path, '');
    this.#record({ type: 'start', kind: 'command', pid: process.pid });
    for (const signal of STOP_SIGNALS) process.on(signal, this.#onSignal);
  }

  noteMissingProcess(): void {
    this.#record({ type: 'off', feature: 'replayed_process' });
  }

  end(ending: { code: number } | { signal: NodeJS.Signals }): void {
    for (const signal of STOP_SIGNALS) process.off(signal, this.#onSignal);
    const signal = 'signal' in ending ? ending.signal : this.#received;
    this.#record({ type: 'end', signal, exitCode: 'code' in ending ? ending.code : undefined });
  }

  /**
   * A failure can be ignored: the app has already reported a full disk, and a run with no end record fails every gate.
   */
  #record(fields: RecordFields): void {
    guard('saving how the command ended', () => {
      const file = openSync(this.#path, 'a+');
      try {
        appendFileSync(file, (endsWithinLine(file) ? '\n' : '') + recordLine({ id: this.#id, ...fields }));
      } finally {
        closeSync(file);
      }
    });
  }
}

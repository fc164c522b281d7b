/*
 * A folder that the processes of one recorded or replayed run share. They coordinate by creating files, which is
 * atomic.
 */
import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Passes the folder to the run's child processes. */
export const FOLDER_VARIABLE = '_SPANCHAIN_REPLAY_FOLDER';

export type Note =
  | { type: 'replayed' | 'live'; tool?: string }
  | { type: 'recorded'; tool?: string; hasFailed: boolean }
  /** `wholeProcess` is true if none of its process's entries was used. */
  | { type: 'unused'; tool?: string; wholeProcess: boolean }
  /** A tool has a span, and so has either run or been replayed. */
  | { type: 'span'; tool: string }
  | { type: 'differs'; what: string; details: string[] }
  | { type: 'miss' | 'problem'; message: string };

export class RunFolder {
  readonly path: string;
  readonly startedAt: string;
  readonly #counts = new Map<string, number>();

  static create(): RunFolder {
    const path = mkdtempSync(join(tmpdir(), 'spanchain-replay-'));
    writeFileSync(join(path, 'start'), new Date().toISOString());
    writeFileSync(join(path, 'notes'), '');
    return new RunFolder(path);
  }

  /** Undefined if the run that made it has ended. */
  static open(path: string | undefined): RunFolder | undefined {
    return path && existsSync(join(path, 'start')) ? new RunFolder(path) : undefined;
  }

  private constructor(path: string) {
    this.path = path;
    this.startedAt = readFileSync(join(path, 'start'), 'utf8');
  }

  /** Returns true for the first caller in any process. A process that has outlived its run gets `afterTheRun`. */
  claim(name: string, afterTheRun = true): boolean {
    try {
      writeFileSync(join(this.path, name), '', { flag: 'wx' });
      return true;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code !== 'EEXIST' && code !== 'ENOENT') throw error;
      return code === 'ENOENT' && afterTheRun;
    }
  }

  isClaimed(name: string): boolean {
    return existsSync(join(this.path, name));
  }

  /** Counts from 1, over all processes. */
  next(counter: string): number {
    let number = this.count(counter) + 1;
    while (!this.claim(`${counter}-${number}`)) number++;
    this.#counts.set(counter, number);
    return number;
  }

  count(counter: string): number {
    let number = this.#counts.get(counter) ?? 0;
    while (this.isClaimed(`${counter}-${number + 1}`)) number++;
    this.#counts.set(counter, number);
    return number;
  }

  note(note: Note): void {
    if (existsSync(this.path)) appendFileSync(join(this.path, 'notes'), `${JSON.stringify(note)}\n`);
  }

  /** The backup of the recording that this run has overwritten. */
  get previousRecording(): string {
    return join(this.path, 'previous');
  }

  notes(): Note[] {
    const lines = readFileSync(join(this.path, 'notes'), 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true, maxRetries: 3 });
  }
}

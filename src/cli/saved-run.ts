/* What `show`, `diff` and `ui` share. */
import { once } from 'node:events';
import { printable } from '../core/util/text.js';
import { listPrice } from '../node/output/list-price.js';
import type { Run } from '../runs/model/run.js';
import { FileProblem } from '../runs/read/documents.js';
import { type ReadOptions, readRun } from '../runs/read/read-run.js';
import { FileError, reasonOf } from './command.js';
import { isRecording } from './is-recording.js';

/** Returns the result of `read`, and turns its failure into an error that names the file. */
export async function readingRun<T>(file: string, read: () => Promise<T>): Promise<T> {
  if (isRecording(file)) {
    throw new FileError(
      `${file} is a recording, not a saved run. To make a saved run from it: spanchain run --replay ${file} --save run.jsonl -- <command>`,
    );
  }
  return read().catch((cause: unknown) => {
    const problem = cause instanceof FileProblem ? cause.message : `cannot be read: ${reasonOf(cause)}`;
    throw new FileError(`${file} ${problem}`, { cause });
  });
}

export async function openRun(file: string, options?: Omit<ReadOptions, 'price'>): Promise<Run> {
  const run = await readingRun(file, () => readRun(file, { ...options, price: listPrice }));
  const { cutLine } = run.completeness;
  if (cutLine) console.error(`spanchain: line ${cutLine} of ${printable(file)} is incomplete, and was skipped`);
  return run;
}

/** Respects backpressure, and stops silently if the reader closes the pipe, as `head` does. */
export async function print(blocks: Iterable<string[]>): Promise<void> {
  const { stdout } = process;
  stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
  for (const lines of blocks) {
    if (stdout.write(`${lines.join('\n')}\n`)) continue;
    if (!(await once(stdout, 'drain').catch(() => undefined))) return;
  }
}

/** JSON escapes only some of the characters that can control a terminal. */
export const jsonLines = (value: unknown): string[] => JSON.stringify(value, undefined, 2).split('\n').map(printable);

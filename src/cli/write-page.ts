import { writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { isSameFile } from '../node/same-file.js';
import type { Run } from '../runs/model/run.js';
import { pageOf } from '../runs/page/page.js';
import { FileError, reasonOf } from './command.js';

/** Writes the page of one saved run, or of two side by side. */
export function writePage(target: string, runs: readonly { file: string; run: Run }[]): void {
  const names = new Set(runs.map(({ file }) => basename(file)));
  const page = pageOf(runs.map(({ file, run }) => ({ run, title: names.size < runs.length ? file : basename(file) })));
  try {
    if (runs.some(({ file }) => isSameFile(target, file))) throw new Error('it is the saved run');
    writeFileSync(target, page);
  } catch (cause) {
    throw new FileError(`${target} cannot be written: ${reasonOf(cause)}`, { cause });
  }
}

import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** The path of a recording in a folder that is not there yet. */
export function newPath() {
  const folder = mkdtempSync(join(tmpdir(), 'spanchain-replay-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'recordings', 'calls.jsonl');
}

export const entriesIn = (path: string) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

/** What a stream gives, and then its error if it fails. */
export async function drain(stream) {
  const items = [];
  try {
    for await (const item of await stream) items.push(item);
  } catch (error) {
    items.push(error);
  }
  return items;
}

import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { errorMessage } from '../../core/errors.js';
import { ReplayError, ReplayFile } from '../../middleware/replay/file.js';
import { isSameFile } from '../same-file.js';
import type { Settings } from '../settings/settings.js';

export type ReplaySettings = Pick<Settings, 'record' | 'replay' | 'liveFrom'>;

/**
 * Rejects settings that cannot work or would destroy a file, before the app starts. Returns them with absolute paths.
 */
export function checkReplaySettings({ record, replay, liveFrom, save }: Settings): ReplaySettings {
  if (liveFrom !== undefined && !replay)
    throw new Error('--live-from needs a recording to start from: add --replay <file>');
  if (record && replay && isSameFile(record, replay)) {
    throw new Error(
      '--record and --replay name the same file. Record the new branch to another file, so that the original is kept',
    );
  }
  for (const path of [record, replay]) {
    if (path && save && isSameFile(path, save)) throw new Error(`${path} cannot be both a recording and a saved run`);
  }
  if (replay) checkSource(replay, liveFrom);
  if (record) checkTarget(record);
  return { record: record && resolve(record), replay: replay && resolve(replay), liveFrom };
}

function checkSource(path: string, liveFrom: number | undefined): void {
  const file = new ReplayFile(path);
  if (!file.exists) throw new ReplayError(`The recording ${path} does not exist. Make it with --record`);
  const entries = file.read().map(({ entry }) => entry);
  if (liveFrom === undefined) return;
  const turns = entries.reduce((most, { turn = 0 }) => Math.max(most, turn), 0);
  if (turns === 0 || new Set(entries.map(({ run }) => run)).size > 1) {
    throw new ReplayError(
      `--live-from needs a recording of a single run, and ${path} is not one. Make it with --record`,
    );
  }
  if (liveFrom > turns + 1) throw new ReplayError(`--live-from is ${liveFrom}, but ${path} ends with turn ${turns}`);
}

/** Only an existing recording may be replaced, so that a typo does not empty some other file. */
function checkTarget(path: string): void {
  try {
    new ReplayFile(path).read();
  } catch (cause) {
    throw new ReplayError(`${errorMessage(cause)} To record to this path, delete the file.`, { cause });
  }
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, '', { flag: 'a' });
  } catch (cause) {
    throw new ReplayError(`The recording ${path} cannot be written: ${errorMessage(cause)}`, { cause });
  }
}

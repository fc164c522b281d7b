/* The temporary folder through which an app's spans reach the viewer. It holds prompts, so it must not be left behind. */
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { guard } from '../../core/diagnostics.js';
import { isAlive } from './is-alive.js';

const FOLDER_NAME = /^spanchain-viewer-(\d+)-\w{6}$/;

/** A process that outlives the command may create its file again during the removal, so this retries. */
const remove = (folder: string) => rmSync(folder, { recursive: true, force: true, maxRetries: 5 });

/** Creates a folder that only this user can read, and removes the folders of viewers that were killed. */
export function createPrivateFolder(): { path: string; remove(): void } {
  for (const name of guard('listing temporary folders', () => readdirSync(tmpdir())) ?? []) {
    const pid = Number(FOLDER_NAME.exec(name)?.[1]);
    if (pid && !isAlive(pid)) guard("removing an earlier viewer's folder", () => remove(join(tmpdir(), name)));
  }
  const path = mkdtempSync(join(tmpdir(), `spanchain-viewer-${process.pid}-`));
  process.on('exit', () => remove(path));
  return { path, remove: () => remove(path) };
}

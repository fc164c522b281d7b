import { closeSync, openSync, rmSync, statSync } from 'node:fs';

/** A write takes milliseconds, so a lock this old was left by a process that was killed. */
const STALE_MS = 5000;
const RETRY_MS = 2;

/** Runs `write` with the file at `path` locked against other processes. Blocks until it has the lock. */
export function withLock(path: string, write: () => void): void {
  const lock = `${path}.lock`;
  while (!create(lock)) {
    const since = statSync(lock, { throwIfNoEntry: false })?.mtimeMs;
    if (since !== undefined && Math.abs(Date.now() - since) > STALE_MS) rmSync(lock, { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
  }
  try {
    write();
  } finally {
    rmSync(lock, { force: true });
  }
}

function create(lock: string): boolean {
  try {
    closeSync(openSync(lock, 'wx'));
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

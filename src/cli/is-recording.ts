import { closeSync, openSync, readSync, statSync } from 'node:fs';

/** Whether the file starts like a recording. A pipe is not checked, because reading it would consume its data. */
export function isRecording(path: string): boolean {
  try {
    if (!statSync(path).isFile()) return false;
    const [file, start] = [openSync(path, 'r'), Buffer.alloc(200)];
    readSync(file, start);
    closeSync(file);
    return /^\s*\{\s*"version":\s*\d+,\s*"(?:request|part|run)"/.test(start.toString());
  } catch {
    return false;
  }
}

import { fstatSync, readSync } from 'node:fs';

/** Some editors save a file without its last newline, and a process that is killed may leave half a line. */
export function endsWithinLine(file: number): boolean {
  const { size } = fstatSync(file);
  const last = Buffer.alloc(1);
  return size > 0 && readSync(file, last, 0, 1, size - 1) === 1 && last.toString() !== '\n';
}

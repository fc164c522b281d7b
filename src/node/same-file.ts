import { statSync } from 'node:fs';
import { resolve } from 'node:path';

/** Whether two paths name one file, also through a link, or before it exists. */
export function isSameFile(one: string, other: string): boolean {
  const [a, b] = [one, other].map((path) => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return resolve(one) === resolve(other) || (a !== undefined && a.ino === b?.ino && a.dev === b.dev);
}

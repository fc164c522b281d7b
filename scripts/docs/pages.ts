import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A fenced block of code. The groups are its indent, its fence, its language and its text. */
export const CODE_BLOCK = /^( *)(`{3,}) *(\w*).*\r?\n([\s\S]*?)^\1\2 *$/gm;

/** The Markdown files of the manual. */
export function manualPages(): string[] {
  return ['.', 'docs', 'docs/guides', 'docs/reference'].flatMap((folder) =>
    readdirSync(join(ROOT, folder))
      .filter((name) => name.endsWith('.md'))
      .map((name) => join(ROOT, folder, name)),
  );
}

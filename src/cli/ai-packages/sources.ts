import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { guard } from '../../core/diagnostics.js';

const SOURCE = /(?<!\.d)\.[cm]?[jt]sx?$/;
/** Third-party code and build output. */
const SKIPPED = /^(\..*|node_modules|dist|build|out|coverage)$/;
/** A larger file is a bundle. */
const MAX_BYTES = 1_000_000;
/** Doctor may be run in a home folder by mistake. */
const MAX_ENTRIES = 50_000;
const COMMENT = /^\s*(\/\/.*|\/\*[\s\S]*?\*\/)/gm;

/** The app's source files without their comments, shallowest first. Symbolic links are not followed. */
export function* sourcesIn(root: string): Generator<{ path: string; text: string }> {
  const folders = [''];
  let count = 0;
  for (const folder of folders) {
    for (const entry of guard('reading a folder', () => readdirSync(join(root, folder), { withFileTypes: true })) ??
      []) {
      if (++count > MAX_ENTRIES) return;
      const path = join(folder, entry.name);
      if (entry.isDirectory() && !SKIPPED.test(entry.name)) folders.push(path);
      const text = entry.isFile() && SOURCE.test(entry.name) && guard('reading a file', () => read(join(root, path)));
      if (text) yield { path, text: text.replace(COMMENT, '') };
    }
  }
}

function read(file: string): string | undefined {
  return statSync(file).size > MAX_BYTES ? undefined : readFileSync(file, 'utf8');
}

/** The packages that a file imports or requires, excluding type-only imports. */
export function importsOf(text: string): string[] {
  const code = text.replace(/\b(import|export) type\b[^'"]*['"][^'"]*['"]/g, '');
  return [...code.matchAll(/\b(?:from|import|require)\s*\(?\s*['"]((?:@[^'"/]+\/)?[^'"/]+)/g)].map(
    ([, name = '']) => name,
  );
}

/* Bundles the browser app into dist/viewer, from where `runs/page/page.ts` puts it into each page. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const SCRIPT = 'dist/viewer/app.js';

const { metafile } = await build({
  absWorkingDir: ROOT,
  entryPoints: [
    { in: 'src/viewer/app/main.tsx', out: 'app' },
    { in: 'src/viewer/app/styles/index.css', out: 'app' },
  ],
  outdir: 'dist/viewer',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  legalComments: 'none',
  metafile: true,
});

// The notices go into the script itself, so that they are in every copy of it, as in a saved page.
const inputs = Object.keys(metafile.outputs[SCRIPT].inputs);
const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const notices = [...folders].sort().map((folder) => {
  const { name, version } = JSON.parse(read(folder, 'package.json'));
  return `${name} ${version}\n\n${read(folder, 'LICENSE').replaceAll('\r', '').replaceAll('*/', '* /').trim()}`;
});
// Within a script element, `<!--` changes how HTML looks for the element's end. It occurs only in strings and patterns.
const code = read(SCRIPT).replaceAll('<!--', '\\x3c!--');
writeFileSync(
  join(ROOT, SCRIPT),
  `${code}/*! This script includes these libraries.\n\n${notices.join('\n\n\n')}\n*/\n`,
);

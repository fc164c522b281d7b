/* Type-checks each TypeScript block of the given pages, or else of the manual, as a separate module. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { CODE_BLOCK, manualPages, ROOT } from './pages.js';

const pages = process.argv.length > 2 ? process.argv.slice(2) : manualPages();

const samples = pages.flatMap((page) => {
  const text = readFileSync(page, 'utf8');
  return [...text.matchAll(CODE_BLOCK)]
    .filter(([, , , language = '']) => /^(ts|typescript)$/i.test(language))
    .map(({ index, 4: code }) => ({
      page: relative('.', page),
      // Leading blank lines make the compiler's line numbers match the page's.
      source: '\n'.repeat(text.slice(0, index).split('\n').length) + code,
    }));
});

/** Maps each entry point to its source, so that no build is needed. */
const paths = Object.fromEntries(
  Object.entries(manifest.exports).map(([subpath, built]) => [
    manifest.name + subpath.slice(1),
    [join(ROOT, built.replace('./dist/', './src/').replace(/\.js$/, '.ts'))],
  ]),
);
const config = {
  extends: join(ROOT, 'tsconfig.json'),
  compilerOptions: {
    paths,
    rootDir: ROOT,
    noEmit: true,
    declaration: false,
    noUnusedLocals: false,
    noUnusedParameters: false,
  },
  include: ['*.mts'],
};

// The folder is inside node_modules so that the samples can import the SDKs.
const folder = mkdtempSync(join(ROOT, 'node_modules/.samples-'));
try {
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  for (const [index, { source }] of samples.entries()) writeFileSync(join(folder, `sample-${index}.mts`), source);
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const { stdout, status } = spawnSync(process.execPath, [tsc, '--pretty', 'false'], {
    cwd: folder,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const place = /^sample-(\d+)\.mts\((\d+),(\d+)\)/gm;
  process.stdout.write(stdout.replace(place, (_, index, line, column) => `${samples[index]?.page}:${line}:${column}`));
  if (status === 0) console.log(`${samples.length} samples type-check`);
  else process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true });
}

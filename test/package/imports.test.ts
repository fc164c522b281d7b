import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { makeApp, ROOT, runNode, script } from '../support/run-node.js';

const API = '@opentelemetry/api';
const BELOW_ADAPTERS = ['core', 'call', 'wire', 'telemetry'];
const LIBRARY = [...BELOW_ADAPTERS, 'protocol.ts', 'middleware', 'adapters', 'frameworks', 'instrument.ts', 'index.ts'];

/** What each part of src/ may import beside itself. `node:*` is Node's own modules, and `x types` only the types of x. */
const MAY_IMPORT = {
  core: ['node:*', API],
  call: ['node:*', API, 'core'],
  wire: ['core types', 'core/models/table.js', 'core/util/json-source.js', 'node:zlib'],
  telemetry: ['node:*', API, 'core', 'call', 'lru-cache', '@pydantic/genai-prices'],
  'protocol.ts': ['core', 'call'],
  middleware: ['node:*', 'protocol.ts', 'lru-cache'],
  adapters: ['node:*', API, ...BELOW_ADAPTERS, 'eventsource-parser', 'lru-cache'],
  frameworks: ['node:*', API, ...BELOW_ADAPTERS, 'adapters'],
  'instrument.ts': ['core', 'telemetry', 'adapters', 'frameworks'],
  'index.ts': LIBRARY,
  runs: [
    'node:*',
    'core types',
    'core/subject.js',
    'core/util/text.js',
    'telemetry types',
    'telemetry/names.js',
    'telemetry/events.js',
    'diff',
    'lru-cache',
    'string-width',
  ],
  node: ['node:*', '@opentelemetry/*', ...LIBRARY, 'runs', '@redis/client', 'hot-shots'],
  testing: ['node:*', '@opentelemetry/*', ...LIBRARY, 'runs', 'node', 'lru-cache', 'vitest'],
  viewer: [
    'node:*',
    'runs',
    'node/output/list-price.js',
    'core/diagnostics.js',
    'core/errors.js',
    'lru-cache',
    'protobufjs/*',
    'core/util/text.js',
    'telemetry/names.js',
    'preact',
    'preact/hooks',
    '@preact/signals',
    'marked',
    'diff',
  ],
  cli: ['node:*', ...LIBRARY, 'runs', 'node', 'viewer', 'cross-spawn', 'open'],
};

const IMPORT = /^(?:import|export) (type )?(?:[\w\s{},*]+ from )?'([^']+)'|\b(?:import|require)\('([^']+)'\)/gm;

/** The imports in `source` that the table does not allow. `file` is its path within src/. */
function forbiddenImports(file, source) {
  const [part] = file.split('/');
  const allowed = [part, ...(MAY_IMPORT[part] ?? [])];
  return [...source.matchAll(IMPORT)].flatMap(([, typesOnly, declared, called]) => {
    const specifier = declared ?? called;
    const path = specifier.startsWith('.') && posix.join(file, '..', specifier);
    const target = path ? path.split('/')[0].replace(/\.js$/, '.ts') : specifier;
    const names = [path, target, target.replace(/(?<=[:/]).*/, '*'), typesOnly && `${target} types`];
    return names.some((name) => allowed.includes(name)) ? [] : [`${file} imports ${specifier}`];
  });
}

const SRC = join(ROOT, 'src');
const SOURCES = new Map(
  readdirSync(SRC, { recursive: true })
    .filter((file) => /\.(c?ts|tsx)$/.test(file))
    .map((file) => [file.replaceAll('\\', '/'), readFileSync(join(SRC, file), 'utf8')]),
);

test('every import in src/ is one that the table allows', () => {
  expect(readdirSync(SRC).sort()).toEqual(Object.keys(MAY_IMPORT).sort());
  expect([...SOURCES].flatMap(([file, source]) => forbiddenImports(file, source))).toEqual([]);
});

test('the architecture page names only files that are there', () => {
  const page = readFileSync(join(ROOT, 'docs/architecture.md'), 'utf8');
  const named = page.match(/(?<=`)[\w-]+\/[\w/-]+\.ts(?=`)/g);
  expect(named).toContain('adapters/fetch/wrapper.ts');
  expect(named.filter((file) => !SOURCES.has(file))).toEqual([]);
});

test('three functions open a call, and nothing outside of call/ starts its observers or an attempt', () => {
  const filesWith = (pattern) => [...SOURCES].filter(([, source]) => pattern.test(source)).map(([file]) => file);
  expect(filesWith(/new Observation\(|observeStream\(/).filter((file) => !file.startsWith('call/'))).toEqual([]);
  expect(filesWith(/\.addAttempt\(|steps\.observers|\{ observers \} = call\.steps/)).toEqual(['call/lifecycle.ts']);
  expect(SOURCES.get('call/lifecycle.ts').match(/(?<=^export function )\w+/gm)).toEqual([
    'runCall',
    'streamCall',
    'openCall',
  ]);
});

/** The chains of imports, of types too, that lead back to where they began. */
function circlesIn(sources) {
  const circles = [];
  const done = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) return circles.push([...path.slice(path.indexOf(file)), file].join(' → '));
    if (done.has(file)) return;
    for (const [, , declared, called] of sources.get(file)?.matchAll(IMPORT) ?? []) {
      const target = posix.join(file, '..', declared ?? called).replace(/js$/, 'ts');
      visit(sources.has(`${target}x`) ? `${target}x` : target, [...path, file]);
    }
    done.add(file);
  };
  for (const file of sources.keys()) visit(file, []);
  return circles;
}

test('no imports go in a circle', () => {
  const pair = { 'x/a.ts': "import type { B } from '../b.js';", 'b.ts': "export * from './x/a.js';" };
  expect(circlesIn(new Map(Object.entries(pair)))).toEqual(['x/a.ts → b.ts → x/a.ts']);
  expect(circlesIn(SOURCES)).toEqual([]);
});

test.each([
  ['core/a.ts', "import {\n  b,\n  type C,\n} from '../telemetry/b.js';"],
  ['core/a.ts', "export * from '../index.js';"],
  ['wire/gemini/a.ts', "import { b } from '../../core/b.js';"],
  ['wire/a.ts', "import 'node:fs';"],
  ['middleware/a.ts', `import type { Span } from '${API}';`],
  ['middleware/a.ts', "import { callOf } from '../call/call-of.js';"],
  ['runs/a.ts', "import { costOf } from '../telemetry/cost.js';"],
  ['adapters/a.ts', "import { b } from '../middleware/b.js';"],
  ['adapters/a.ts', "const sdk = await import('@opentelemetry/sdk-node');"],
])('the table forbids this in %s: %j', (file, source) => {
  expect(forbiddenImports(file, source)).toHaveLength(1);
});

test('importing spanchain loads no OpenTelemetry SDK and no optional peer, and leaves fetch alone', async () => {
  const { folder, remove } = makeApp({
    'hooks.mjs': `import { writeSync } from 'node:fs';
      export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));`,
  });
  onTestFinished(remove);
  const source = `import { createRequire, register } from 'node:module';
    register('./hooks.mjs', import.meta.url);
    const before = fetch;
    await import('spanchain');
    console.log(Object.keys(createRequire(import.meta.url).cache).join('\\n'));
    console.log('same fetch:', fetch === before);`;
  const { stdout } = await runNode(script(source), { cwd: folder });
  const packages = new Set(stdout.replaceAll('\\', '/').match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+/g));
  expect([...packages].sort()).toEqual([API, 'eventsource-parser', 'lru-cache']);
  expect(stdout).toContain('same fetch: true');
});

test('the API report covers every entry point', () => {
  const gathered = readFileSync(join(ROOT, 'api/entry-points.d.ts'), 'utf8').match(/\.\/dist\/[^']+/g);
  const exported = Object.values(manifest.exports).filter((file) => file.endsWith('.js'));
  expect(gathered.sort()).toEqual(exported.sort());
});

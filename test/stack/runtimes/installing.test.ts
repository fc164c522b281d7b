import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { run } from '../../package/installed/install.js';
import { ROOT } from '../../support/run-node.js';
import { APP, binary, runNode } from './app.js';

const TARBALL: string = inject('tarball');
const MISTRAL = '@mistralai/mistralai';

/** The packages in the first column of a page's support table. */
function supported(page) {
  const [table] = /^\| \w+ \| Version tested .*(?:\n\|.*)+/m.exec(readFileSync(join(ROOT, 'docs', page), 'utf8'));
  return [...table.matchAll(/^\|([^|]+)/gm)].flatMap(([, cell]) =>
    [...cell.matchAll(/`([^`]+)`/g)].map(([, name]) => name),
  );
}

const RESOLVE = {
  npm: () => ['npm', 'install', '--package-lock-only', '--no-audit', '--no-fund', '--no-update-notifier'],
  pnpm: () => [
    binary('pnpm'),
    'add',
    '--lockfile-only',
    '--config.update-notifier=false',
    ...['store', 'cache', 'state'].map((name) => `--config.${name}-dir=${APP}/../pnpm-${name}`),
  ],
};

/** Resolves each group of packages in turn in a new app, and gives that app's dependencies. Nothing is unpacked. */
async function resolve(manager, ...groups) {
  const cwd = mkdtempSync(join(APP, '..', 'resolve-'));
  writeFileSync(join(cwd, 'package.json'), '{ "name": "shop" }');
  for (const group of groups) await run(cwd, ...RESOLVE[manager](), '--prefer-offline', '--ignore-scripts', ...group);
  return Object.keys(JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8')).dependencies).sort();
}

describe.each(['npm', 'pnpm'])('%s', (manager) => {
  const names = [...new Set([...supported('reference/providers.md'), ...supported('guides/frameworks.md')])];
  const [major, minor] = process.versions.node.split('.').map(Number);
  const takesSdk3 = major > 22 || (major === 22 && minor >= 15);
  /** Mistral's optional peers are of SDK 2, and npm cannot move SDK 3 out of their way. */
  const needed = (name) =>
    name === MISTRAL && manager === 'npm' && takesSdk3 ? [name, '@opentelemetry/api@1.9'] : [`${name}@latest`];

  test.for(names)('resolves spanchain together with %s', { tags: 'slow' }, async (name) => {
    expect(await resolve(manager, [TARBALL, ...needed(name)])).toEqual(expect.arrayContaining(['spanchain', name]));
  });

  const orders = [
    ['after', [[MISTRAL], [TARBALL, ...needed(MISTRAL)]]],
    // Once SDK 3 is in place, npm has no way out.
    ...(needed(MISTRAL).length > 1 ? [] : [['before', [[TARBALL], [MISTRAL]]]]),
  ];
  test.for(orders)("resolves spanchain %s Mistral's client", { tags: 'slow' }, async ([, groups]) => {
    expect(await resolve(manager, ...groups)).toEqual(expect.arrayContaining(['spanchain', MISTRAL]));
  });
});

test("pnpm installs it with the manual's list of builds", { tags: 'slow' }, async () => {
  const cwd = mkdtempSync(join(APP, '..', 'pnpm-'));
  const [workspace] = /^allowBuilds:(\n .*)+/m.exec(readFileSync(join(ROOT, 'docs/guides/deploying.md'), 'utf8'));
  writeFileSync(join(cwd, 'package.json'), '{ "name": "shop" }');
  writeFileSync(join(cwd, 'pnpm-workspace.yaml'), workspace);
  await run(cwd, ...RESOLVE.pnpm().filter((word) => word !== '--lockfile-only'), TARBALL);
  expect((await run(cwd, 'node', '--print', "typeof require('spanchain').flush")).stdout).toBe('function\n');
});

test('a CommonJS project compiles with module: node20, and gets TS1479 with node16', async (context) => {
  const source = "import { flush } from 'spanchain';\nexport const sent: Promise<void> = flush();\n";
  writeFileSync(join(APP, 'commonjs.cts'), source);
  const tsc = [join(ROOT, 'node_modules/typescript/bin/tsc'), '--noEmit', '--strict', '--skipLibCheck', 'commonjs.cts'];
  expect(await runNode(context, [...tsc, '--module', 'node20'])).toMatchObject({ stdout: '', code: 0 });
  expect((await runNode(context, [...tsc, '--module', 'node16'])).stdout).toContain('TS1479');
});

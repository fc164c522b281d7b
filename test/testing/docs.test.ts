import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { makeApp, ROOT, runNode } from '../support/run-node.js';

test('the node:test example in the docs passes', async () => {
  const page = readFileSync(join(ROOT, 'docs/guides/testing.md'), 'utf8');
  const [, example] = /## With `node:test`\s+```ts(.+?)```/s.exec(page);
  const { folder, remove } = makeApp({ 'example.test.mjs': example });
  onTestFinished(remove);

  const args = ['--import', 'spanchain/testing', '--test', '--test-reporter=tap', 'example.test.mjs'];
  const { stdout, code } = await runNode(args, { cwd: folder });
  expect(stdout).toMatch(/^ok 1 - a busy provider costs one retry$/m);
  expect(code).toBe(0);
});

import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { cliWith } from '../files.js';

/** Saved by version 0.2.0 with --capture-content. Only the user's name and the host's name were replaced. */
const FILE = fileURLToPath(new URL('../fixtures/v1-content.jsonl', import.meta.url));

test('show --transcript has every message of a run that the first release saved', async (context) => {
  const { cli } = cliWith(context);
  const [{ code, stdout }, last] = await Promise.all([
    cli(['show', FILE, '--transcript']),
    cli(['show', FILE, '--turn', '5', '--message', 'answer']),
  ]);
  expect([code, stdout.match(/^Turn \d/gm)]).toEqual([0, ['Turn 1', 'Turn 2', 'Turn 3', 'Turn 4', 'Turn 5']]);
  for (const text of [
    'find_order, list_payments, search_policy, refund',
    'You are the support agent of a furniture shop.',
    'I was charged twice for order A-1042. Can you fix that?',
    'The customer reports a double charge.',
    '{"order":"A-1042"}',
    '"customer":1234567890123456789,"total":49.90',
    '[{"id":"pay_7Qx1","dollars":49.90},{"id":"pay_7Qx2","dollars":49.90}]',
    'There are two payments for one order.',
    'Refunds above $500 need approval.',
    '{"payment":"pay_7Qx2","dollars":4990}',
    '$4990 is more than the payment of $49.90',
    'The tool takes dollars, and I sent cents.',
    '{"refund":"re_91","status":"pending"}',
    '## Your refund is on its way',
  ]) {
    expect(stdout.split(text), text).toHaveLength(2);
  }
  expect(stdout.match(/system: edited since turn \d/g)).toHaveLength(4);
  expect(stdout).not.toMatch(/missing|left out/);
  expect(last.stdout).toContain('--header "Authorization: Bearer $TOKEN"');
});

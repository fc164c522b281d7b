// Compares each customer's cost with the provider's ledger: `npm run build && node examples/monthly-bill/start.js`.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { startProvider } from 'spanchain/testing';

import { scriptedEnvironment } from '../launch.js';
import { createLedger } from './ledger.js';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const { script, owed } = createLedger();
const provider = await startProvider(script);
const cwd = mkdtempSync(join(tmpdir(), 'monthly-bill-'));

async function spanchain(...args) {
  console.log(`$ spanchain ${args.join(' ').replace(`${process.execPath} ${pathOf('./')}`, 'node ')}`);
  const bin = pathOf('../../dist/cli/main.js');
  const { stdout } = await promisify(execFile)(process.execPath, [bin, ...args], {
    cwd,
    env: scriptedEnvironment(provider),
  });
  console.log(stdout);
}

try {
  await spanchain('run', '--save', 'month.jsonl', '--', process.execPath, pathOf('./app.js'));
  await spanchain('show', 'month.jsonl', '--by', 'tenant.id', '--as', 'claude-haiku-4-5');
  await spanchain('show', 'month.jsonl', '--by', 'tenant.id', '--csv');
  console.log("The provider's ledger:");
  for (const [customer, usd] of owed) console.log(`  ${customer.padEnd(8)} $${usd.toFixed(8)}`);
} finally {
  await provider.close();
  rmSync(cwd, { recursive: true });
}

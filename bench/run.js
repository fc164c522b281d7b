/* `npm run bench -- [--against <checkout>] [rows]`. It prints Markdown. */
import { existsSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { against, COMPARED_ROWS } from './against.js';
import { ROWS } from './rows.js';

const printRow = (cells) => console.log(`| ${cells.join(' | ')} |`);

function print(title, [head, ...rows]) {
  console.log(`\n## ${title}\n`);
  for (const cells of [head, head.map(() => '---'), ...rows]) printRow(cells);
}

function refuse(message) {
  console.error(message);
  process.exit(2);
}

async function printTargets(rows) {
  const summary = [['', 'Measured', 'Target', '']];
  for (const name of rows) {
    const { table, verdicts } = await ROWS[name]();
    print(name, table);
    for (const [what, figure, limit, unit] of verdicts) {
      summary.push([what, `${figure.toFixed(2)} ${unit}`, `≤ ${limit} ${unit}`, figure <= limit ? 'met' : 'short']);
    }
  }
  print('Targets', summary);
}

async function printAgainst(checkout, rows) {
  print(`Against ${checkout}`, [['Row', '', 'There, µs', 'Here, µs', 'Ratio']]);
  const shown = (micros) => micros.toFixed(micros < 10 ? 3 : 0);
  for (const name of rows) {
    for await (const [what, there, here] of against(checkout, name)) {
      printRow([name, what, shown(there), shown(here), (here / there).toFixed(2)]);
    }
  }
}

function readArguments() {
  try {
    return parseArgs({ options: { against: { type: 'string' } }, allowPositionals: true });
  } catch {
    return refuse(`Usage: npm run bench -- [--against <checkout>] [${Object.keys(ROWS).join(' ')}]`);
  }
}

const { values, positionals } = readArguments();
const checkout = values.against;
if (checkout === '') refuse('--against needs the path of a checkout.');
const known = checkout ? COMPARED_ROWS : Object.keys(ROWS);
const chosen = positionals.length > 0 ? positionals : known;
const unknown = chosen.find((name) => !known.includes(name));
if (unknown !== undefined) refuse(`There is no row ${JSON.stringify(unknown)}. The rows are ${known.join(', ')}.`);
if (checkout && !existsSync(join(checkout, 'dist', 'index.js'))) {
  refuse(`${JSON.stringify(checkout)} has no build of spanchain. Run npm ci in that checkout first.`);
}

console.log(`Node ${process.version}, ${process.platform} ${process.arch}, ${cpus().length} × ${cpus()[0].model}`);
await (checkout ? printAgainst(checkout, chosen) : printTargets(chosen));

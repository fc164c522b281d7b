/* `npm run bench -- [--against <checkout>] [--sets <number>] [rows]`. It prints Markdown. */
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { measureOverhead } from './overhead.js';
import { ROWS } from './rows.js';
import { startProvider } from './servers/provider.js';
import { startReceiver } from './servers/receiver.js';
import { measureStartUp } from './startup.js';
import { median, quantile, sum } from './statistics.js';
import { BARE, spanchain, WITHOUT_LOGS } from './subjects.js';

const USAGE = `Usage: npm run bench -- [--against <checkout>] [--sets <number>] [${Object.keys(ROWS).join(' ')}]`;

function refuse(message) {
  console.error(message);
  process.exit(2);
}

function readArguments() {
  try {
    const options = { against: { type: 'string', multiple: true }, sets: { type: 'string' } };
    return parseArgs({ options, allowPositionals: true });
  } catch {
    return refuse(USAGE);
  }
}

function otherBuild(checkout) {
  try {
    return spanchain(`spanchain in ${checkout}`, {}, checkout);
  } catch {
    return refuse(`${JSON.stringify(checkout)} has no build of spanchain. Run npm ci in that checkout first.`);
  }
}

function printTable([head, ...rows]) {
  for (const cells of [head, head.map(() => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
}

function printOverhead(micros, { baseline, target }) {
  const ratios = (name, other) => micros.get(name).map((each, round) => each / micros.get(other)[round]);
  const withSpread = (values) =>
    `${median(values).toFixed(2)} (${quantile(values, 0.25).toFixed(2)} to ${quantile(values, 0.75).toFixed(2)})`;
  printTable([
    ['', 'µs of CPU for a call', `× ${BARE.name}`, `× ${baseline}`, `× ${baseline}, all rounds added up`],
    ...[...micros].map(([name, values]) => [
      name,
      median(values).toFixed(0),
      withSpread(ratios(name, BARE.name)),
      withSpread(ratios(name, baseline)),
      (sum(values) / sum(micros.get(baseline))).toFixed(2),
    ]),
  ]);
  console.log(`\nMedians of ${micros.get(baseline).length} rounds, with the middle half of the rounds in brackets.`);
  if (baseline === 'OpenTelemetry' && micros.has(WITHOUT_LOGS.name)) {
    console.log(`spanchain is ${withSpread(ratios('spanchain', WITHOUT_LOGS.name))} × ${WITHOUT_LOGS.name}.`);
  }
  if (!target) return;
  const verdict = median(ratios('spanchain', baseline)) <= target ? 'met' : 'not met';
  console.log(`The target, at most ${target.toFixed(2)} × ${baseline}, is ${verdict}.`);
}

const { values, positionals } = readArguments();
const sets = Number(values.sets ?? 3);
if (!Number.isInteger(sets) || sets < 1) refuse('--sets must be a whole number, 1 or more.');
const others = (values.against ?? []).map(otherBuild);
const chosen = positionals.length > 0 ? positionals : Object.keys(ROWS);
const unknown = chosen.find((name) => !Object.hasOwn(ROWS, name));
if (unknown !== undefined) refuse(`There is no row ${JSON.stringify(unknown)}. ${USAGE}`);

console.log(`Node ${process.version}, ${process.platform} ${process.arch}, ${cpus().length} × ${cpus()[0].model}`);
const setUp = { provider: await startProvider(), receiver: await startReceiver(), sets };
for (const name of chosen) {
  const row = ROWS[name];
  // Comparing two builds takes many sets, so the subjects that no ratio needs are left out.
  const isNeeded = (each) => others.length === 0 || [BARE.name, 'spanchain', row.baseline].includes(each.name);
  const subjects = [...row.subjects.filter(isNeeded), ...others];
  console.log(`\n## ${name}\n`);
  if (row.workload) printOverhead(await measureOverhead(subjects, row.workload, setUp), row);
  else printTable(await measureStartUp(subjects, setUp));
}
setUp.provider.close();
setUp.receiver.close();

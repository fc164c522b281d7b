import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { checkReceived } from './check.js';
import { median, rotated } from './statistics.js';
import { launchOptions } from './subjects.js';

const APP = fileURLToPath(new URL('./apps/first-call.js', import.meta.url));
const RUNS_PER_SET = 5;

/** Gives a table of each subject's median milliseconds, until the app is ready and until it has its first answer. */
export async function measureStartUp(subjects, { provider, receiver, sets }) {
  const runs = new Map(subjects.map((subject) => [subject, []]));
  for (let run = 0; run < sets * RUNS_PER_SET; run++) {
    for (const subject of rotated(subjects, run)) {
      const id = randomUUID();
      const { execArgv, env } = launchOptions(subject, receiver.url, id);
      const { stdout } = await promisify(execFile)(process.execPath, [...execArgv, APP, provider.url], { env });
      checkReceived(subject, receiver.totalsOf(id), { calls: 1 });
      runs.get(subject).push(JSON.parse(stdout));
    }
  }
  const medians = (times) => times[0].map((_, column) => median(times.map((each) => each[column])).toFixed(0));
  return [
    ['ms', 'Ready, CPU', 'Ready, wall clock', 'First answer, CPU', 'First answer, wall clock'],
    ...[...runs].map(([{ name }, times]) => [name, ...medians(times)]),
  ];
}

/* Measures the CPU that whole processes use for the same calls, with their export. */
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { checkReceived } from './check.js';
import { rotated } from './statistics.js';
import { launchOptions } from './subjects.js';

/**
 * Gives each subject's microseconds of CPU for a call, one figure for each round. The compiler treats no two processes
 * alike, so the rounds are spread over several sets of processes.
 */
export async function measureOverhead(subjects, workload, { provider, receiver, sets }) {
  const micros = new Map(subjects.map(({ name }) => [name, []]));
  for (let set = 0; set < sets; set++) {
    const apps = await Promise.all(subjects.map((subject) => startApp(subject, workload, provider, receiver)));
    for (const { route, calls } of workload.warmUp) await Promise.all(apps.map((app) => app.takeTurn(route, calls)));

    // A round lasts until the start of the next, so export and garbage collection between turns count too.
    const readings = new Map(apps.map((app) => [app, []]));
    const { route, rounds, callsPerRound, turnsPerRound } = workload;
    for (let turn = 0; turn <= rounds * turnsPerRound; turn++) {
      const calls = turn < rounds * turnsPerRound ? callsPerRound / turnsPerRound : 0;
      for (const app of rotated(apps, turn)) {
        const microsBefore = await app.takeTurn(route, calls);
        if (turn % turnsPerRound === 0) readings.get(app).push(microsBefore);
      }
    }
    for (const [app, read] of readings) {
      await app.stopAndCheck();
      micros.get(app.name).push(...read.slice(1).map((reading, round) => (reading - read[round]) / callsPerRound));
    }
  }
  return micros;
}

async function startApp(subject, { kilobytes, inferredSpansPerCall = 0 }, provider, receiver) {
  const id = randomUUID();
  const script = new URL('./apps/under-load.js', import.meta.url);
  const child = fork(script, [provider.url, kilobytes], launchOptions(subject, receiver.url, id));
  const exited = once(child, 'exit');
  const nextMessage = async () => {
    const message = await Promise.race([once(child, 'message'), exited.then(() => undefined)]);
    if (!message) throw new Error(`The app under ${subject.name} ended early`);
    return message[0];
  };
  await nextMessage();

  let made = 0;
  return {
    name: subject.name,
    async takeTurn(route, calls) {
      made += calls;
      child.send({ route, calls });
      return (await nextMessage()).microsBefore;
    },
    async stopAndCheck() {
      child.disconnect();
      await exited;
      checkReceived(subject, receiver.totalsOf(id), { calls: made, inferredSpans: made * inferredSpansPerCall });
    },
  };
}

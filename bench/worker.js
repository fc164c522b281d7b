/* One subject of one case. It has a process to itself, since patches, async hooks and the JIT's state are global. */
import { setImmediate } from 'node:timers/promises';

const { file, build = import.meta.resolve('../dist/index.js'), ...options } = JSON.parse(process.argv[2]);
const { run, check } = await (await import(`./cases/${file}.js`)).setUp({ ...options, build });
let runs = 0;
let result;

/** Microseconds of CPU for one run, those of the garbage collector's threads included. */
async function measure(count) {
  const before = process.cpuUsage();
  for (let done = 0; done < count; done++) result = await run();
  await setImmediate();
  const { user, system } = process.cpuUsage(before);
  runs += count;
  return (user + system) / count;
}

process.on('message', async ({ count }) =>
  process.send({ value: await (count ? measure(count) : check(runs, result)) }),
);
process.on('disconnect', () => process.exit());
process.send({});

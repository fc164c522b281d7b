// Puts the `openai` SDK, the built-in middleware, the transports below fetch and the export under load, and checks
// their invariants. `npm run soak -- 50000` runs a shorter test.
import { getEventListeners } from 'node:events';
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapCodeStatistics } from 'node:v8';
import OpenAI from 'openai';
import {
  CacheMiddleware,
  CircuitBreakerMiddleware,
  instrument,
  RateLimitMiddleware,
  RetryMiddleware,
  TimeoutMiddleware,
  wrapFetch,
} from 'spanchain';
import { startTelemetry } from 'spanchain/node';
import { capProcess, countFaults, gaugeLimits, readLosses } from './soak/gauges.js';
import { startFaultyProvider } from './soak/provider.js';
import { startFaultyReceiver } from './soak/receiver.js';
import { otherTransports } from './soak/transports.js';

const CALLS = Number(process.argv[2] ?? 1_000_000);
const AT_A_TIME = 200;
const LIMITS = { maxPerSecond: 1000, maxConcurrent: 150 };
const ROUNDS = 20;
const CAPS = { maxRssMb: 1536, maxMinutes: 120 };
const MAX_HEAP_GROWTH_MB = 2;

if (!Number.isInteger(CALLS) || CALLS < 1) {
  console.error(`The number of calls must be a whole number, 1 or more, but is ${JSON.stringify(process.argv[2])}`);
  process.exit(2);
}

const peakRssMb = capProcess(CAPS);
const provider = await startFaultyProvider();
const receiver = await startFaultyReceiver();
// The run must use the default settings, and must not reach the developer's own collector.
for (const name of Object.keys(process.env)) if (/^(OTEL|SPANCHAIN)_/i.test(name)) delete process.env[name];
process.env.OTEL_EXPORTER_OTLP_ENDPOINT = receiver.url;
const telemetry = startTelemetry({ serviceName: 'soak' });
const diagnostics = countFaults();
const lostSpans = readLosses();
const gauge = gaugeLimits(LIMITS);
const limiter = new RateLimitMiddleware(LIMITS);
const middleware = [
  new CacheMiddleware({ maxEntries: 500 }),
  new RetryMiddleware({ backoffBaseSeconds: 0.01, jitter: true }),
  new CircuitBreakerMiddleware({ failureThreshold: 200 }),
  limiter,
  gauge.link,
  new TimeoutMiddleware({ attemptSeconds: 60, firstChunkSeconds: 30, idleSeconds: 3 }),
];
const chained = wrapFetch(fetch, { middleware });
/** The signals that the SDK has given us in this round. */
const signals = [];
const client = new OpenAI({
  apiKey: 'soak',
  baseURL: provider.url,
  fetch(url, init) {
    signals.push(init.signal);
    return chained(url, init);
  },
});

instrument();
const others = otherTransports(provider);
/** Each entry takes a hundred calls in turn, so half of the calls go through the fetch wrapper and its middleware. */
const WAYS = [client, others.http, client, others.undici, client, others.socket];

/** Half of the calls stream. A tenth repeat a question, and a fiftieth stop reading at the first text. */
async function call(index) {
  const leaves = index % 50 === 1;
  const repeats = index % 20 >= 18;
  const question = `${leaves ? 'leave' : 'ask'} ${repeats ? `again ${Math.floor(index / 200)}` : index}`;
  const way = WAYS[Math.floor(index / 100) % WAYS.length];
  if (way === others.socket) return (await way(question)) === `echo ${question}` ? 'answered' : 'wrong';
  const { completions } = way.chat;
  const request = { model: 'gpt-4o-mini', messages: [{ role: 'user', content: question }] };
  // Only TimeoutMiddleware can end a stalled response, and the other transports run no middleware.
  if (way !== client) request.user = 'no-silence';
  let text = '';
  if (index % 2 === 0) {
    text = (await completions.create(request)).choices[0].message.content;
  } else {
    const streaming = { ...request, stream: true, stream_options: { include_usage: true } };
    for await (const chunk of await completions.create(streaming)) {
      text += chunk.choices[0]?.delta.content ?? '';
      if (leaves && text) return 'left';
    }
  }
  return text === `echo ${question}` ? 'answered' : 'wrong';
}

const outcomes = { answered: 0, failed: 0, left: 0, wrong: 0 };
const heapMb = [];
const exitListeners = process.listenerCount('beforeExit');
const startedAt = performance.now();
let started = 0;
let listenersLeft = 0;

for (let round = 1; round <= ROUNDS; round++) {
  const caller = async () => {
    while (started < (CALLS * round) / ROUNDS) {
      const outcome = await call(started++).catch(() => 'failed');
      outcomes[outcome]++;
    }
  };
  await Promise.all(Array.from({ length: AT_A_TIME }, caller));
  others.closeIdle();
  // Idle connections close after 4 s. Wait for that, or the number of open ones would vary the heap by megabytes.
  await sleep(5000);
  for (const signal of signals.splice(0)) listenersLeft += getEventListeners(signal, 'abort').length;
  // Node releases a finished request in a finalizer, so it takes more than one collection.
  for (let pass = 0; pass < 3; pass++) await sleep(50).then(() => globalThis.gc());
  // V8 goes on compiling for the first 60,000 calls or so, and keeps the code on the heap. That is no leak.
  const { code_and_metadata_size: code, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
  heapMb.push((process.memoryUsage().heapUsed - code - bytecode) / 2 ** 20);
  const rssMb = process.memoryUsage.rss() / 2 ** 20;
  console.log(`${started} calls, heap without code ${heapMb.at(-1).toFixed(1)} MB, resident ${rssMb.toFixed(0)} MB`);
}
const seconds = (performance.now() - startedAt) / 1000;

let freeSlots = 0;
for (let count = 0; count <= LIMITS.maxConcurrent; count++) {
  limiter.process({ agentName: '', messages: [], metadata: {} }, () => new Promise(() => freeSlots++));
}
await sleep(100);
const timers = process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
listenersLeft += process.listenerCount('beforeExit') - exitListeners;
await others.close();
const served = await provider.stop();
await receiver.recover();
await telemetry.shutdown();
const { tokens, events, received, turnedAway, ...troubles } = await receiver.stop();
const reportedLost = lostSpans();
const settled = Object.values(outcomes).reduce((sum, count) => sum + count);
// The first rounds fill the cache and the pool of connections.
const growth = heapMb.at(-1) - heapMb[2];
const show = (figures) =>
  Object.entries(figures)
    .map(([name, value]) => `${name} ${value}`)
    .join(', ');

const checks = [
  ['every call settles once, and no answer is wrong', settled === CALLS && outcomes.wrong === 0, outcomes],
  ['no span ends twice, and nothing else faults', diagnostics.faults === 0, diagnostics],
  [
    'spans received and spans reported lost are the spans made',
    received + reportedLost === CALLS,
    { made: CALLS, received, reportedLost },
  ],
  ['no stall or restart loses a span', received + turnedAway === CALLS, { turnedAway, ...troubles }],
  [
    'tokens counted equal tokens served',
    Object.values(tokens).every((sum) => sum === served.tokens),
    { served: served.tokens, ...tokens },
  ],
  ['no limit is passed', gauge.seen.mostAtOnce <= LIMITS.maxConcurrent && gauge.seen.overRate === 0, gauge.seen],
  [
    'nothing is left',
    freeSlots === LIMITS.maxConcurrent && timers + listenersLeft + served.open === 0,
    { freeSlots, timers, listeners: listenersLeft, openRequests: served.open },
  ],
  ['the heap is flat', growth < MAX_HEAP_GROWTH_MB, { growthMb: growth.toFixed(2), peakRssMb: peakRssMb() }],
];
console.log(`\n${CALLS} calls in ${seconds.toFixed(0)} s on Node ${process.versions.node}, ${cpus()[0]?.model}`);
console.log(show({ requests: served.requests, faults: served.faults, ...events }));
for (const [claim, holds, figures] of checks) console.log(`${holds ? 'ok  ' : 'FAIL'} ${claim}: ${show(figures)}`);
process.exitCode = checks.every(([, holds]) => holds) ? 0 : 1;

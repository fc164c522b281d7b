/* Each row measures, and gives a table and its verdicts: [what, figure, limit, unit]. */
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { PEERS } from './peers.js';
import { compare } from './rounds.js';
import { compareStartUp } from './startup/measure.js';

const peers = Object.keys(PEERS);
export const WITH_LIMITS = 'spanchain, retry and rate limit';
export const WITH_YOURS = 'spanchain, a middleware of yours';
const CALLERS = ['bare', 'floor', 'full floor', 'spanchain', WITH_LIMITS, WITH_YOURS, ...peers];

/** Each row's size, and its runs in a round. */
export const WORKLOADS = {
  call: { count: 200, warmUpCalls: 10_000 },
  stream: { count: 4, chunks: 500, warmUpCalls: 3000 },
  large: { count: 10, kilobytes: 800, warmUpCalls: 1000 },
  content: { count: 10, kilobytes: 1000, warmUpCalls: 200 },
  chain: { count: 50_000 },
  fetch: { count: 100_000 },
};

const each = (names, options) => Object.fromEntries(names.map((name) => [name, options]));

function callTable(results) {
  const bare = results.bare.micros;
  return [
    ['', 'µs', 'Added', '× bare', 'Attributes', 'Metrics'],
    ...Object.entries(results).map(([name, { micros, attributes = '', metrics = '' }]) => [
      name,
      micros.toFixed(0),
      (micros - bare).toFixed(0),
      (micros / bare).toFixed(2),
      attributes,
      metrics,
    ]),
  ];
}

async function call() {
  const results = await compare('model-call', each(CALLERS, WORKLOADS.call), 30);
  const added = (name) => results[name].micros - results.bare.micros;
  const cheapestPeer = Math.min(...peers.filter((peer) => results[peer].metrics > 0).map(added));
  return {
    table: callTable(results),
    verdicts: [
      ['Plain call, against the floor', results.spanchain.micros / results.floor.micros, 1.2, '×'],
      ['Added by retry and limiter, against what observing adds', added(WITH_LIMITS) / added('spanchain'), 1.5, '×'],
      ['Plain call, added, against the cheapest peer with metrics', added('spanchain') / cheapestPeer, 1, '×'],
    ],
  };
}

async function stream() {
  const results = await compare('model-call', each(CALLERS, WORKLOADS.stream), 50);
  return {
    table: callTable(results),
    verdicts: [
      [
        'Stream, against bare, above the floor',
        (results.spanchain.micros - results.floor.micros) / results.bare.micros,
        0.05,
        '×',
      ],
      ['Stream through a middleware of yours, against bare', results[WITH_YOURS].micros / results.bare.micros, 2, '×'],
    ],
  };
}

async function large() {
  const subjects = ['bare', 'spanchain', WITH_LIMITS, 'JSON.stringify'];
  const results = await compare('model-call', each(subjects, WORKLOADS.large), 30);
  const ratio = (results.spanchain.micros - results.bare.micros) / results['JSON.stringify'].micros;
  return {
    table: callTable(results),
    verdicts: [['An 800 KB request, added, against its JSON.stringify', ratio, 0.25, '×']],
  };
}

async function content() {
  const subjects = ['bare', 'spanchain', 'spanchain, with content'];
  const results = await compare('model-call', each(subjects, WORKLOADS.content), 30);
  const ratio = results['spanchain, with content'].micros / results.spanchain.micros;
  return { table: callTable(results), verdicts: [['Content of a 1 MB request, against observing', ratio, 2, '×']] };
}

async function explain() {
  const subjects = ['spanchain', 'spanchain, a parse and a hash', 'spanchain, with findings'];
  const table = [['Request, KB', 'Observed, µs', 'A parse and a hash add', 'Findings add']];
  const verdicts = [];
  for (const [kilobytes, count] of [
    [8, 200],
    [80, 50],
    [800, 5],
  ]) {
    const results = await compare('model-call', each(subjects, { count, kilobytes, warmUpCalls: count * 20 }), 30);
    const [observed, hashed, explained] = subjects.map((name) => results[name].micros);
    table.push([kilobytes, ...[observed, hashed - observed, explained - observed].map((micros) => micros.toFixed(0))]);
    verdicts.push([
      `Findings on ${kilobytes} KB, against a parse and a hash`,
      (explained - observed) / (hashed - observed),
      1,
      '×',
    ]);
  }
  const file = fileURLToPath(new URL('cases/conversations.js', import.meta.url));
  const megabytes = JSON.parse(
    execFileSync(process.execPath, ['--expose-gc', '--max-old-space-size=256', file], { timeout: 300_000 }),
  );
  verdicts.push(['Findings, memory held after 25,000 conversations', megabytes[1] - megabytes[0], 30, 'MB']);
  verdicts.push(['Findings, growth from there to 100,000', megabytes[4] - megabytes[1], 2, 'MB']);
  return { table, verdicts };
}

async function chain() {
  const table = [['Each middleware', 'koa-compose, ns', 'spanchain, ns']];
  const verdicts = [];
  for (const awaits of [false, true]) {
    const results = await compare('chain', each(['koa-compose', 'spanchain'], { ...WORKLOADS.chain, awaits }), 30);
    const [koa, ours] = Object.values(results).map(({ micros }) => micros * 1000);
    const verb = awaits ? 'await' : 'return';
    table.push([`${verb}s next`, koa.toFixed(0), ours.toFixed(0)]);
    verdicts.push([`Five middleware that ${verb} next, against koa-compose`, ours / koa, 1.25, '×']);
  }
  return { table, verdicts };
}

async function fetch() {
  const results = await compare('other-fetch', each(['bare', 'spanchain'], WORKLOADS.fetch));
  return {
    table: [['', 'ns'], ...Object.entries(results).map(([name, { micros }]) => [name, (micros * 1000).toFixed(0)])],
    verdicts: [['A fetch that is no model call, added', results.spanchain.micros - results.bare.micros, 1, 'µs']],
  };
}

async function startup() {
  const results = await compareStartUp();
  const against = (names, time = 'cpu') =>
    results.spanchain[time] / Math.min(...names.map((name) => results[name][time]));
  return {
    table: [
      ['', 'Ready, CPU ms', 'Ready, wall ms', 'First answer, CPU ms', 'First answer, wall ms'],
      ...Object.entries(results).map(([name, times]) => [name, ...Object.values(times).map((ms) => ms.toFixed(0))]),
    ],
    verdicts: [
      ['Start-up, against NodeSDK alone', against(['NodeSDK']), 1.15, '×'],
      ['Start-up, against the fastest peer', against(peers), 1, '×'],
      ['CPU to the first answer, against the cheapest peer', against(peers, 'answeredCpu'), 1, '×'],
    ],
  };
}

/** What grows, its case, the option that sets its size, the smaller size, and the runs in a round at that size. */
const GROWING = [
  ['Request, KB', 'model-call', { subject: 'spanchain' }, 'kilobytes', 80, 100],
  ['Request with retry and rate limit, KB', 'model-call', { subject: WITH_LIMITS }, 'kilobytes', 80, 100],
  ['Stream, chunks', 'model-call', { subject: 'spanchain' }, 'chunks', 500, 10],
  ['Stream with retry and rate limit, chunks', 'model-call', { subject: WITH_LIMITS }, 'chunks', 500, 10],
  ["Limiter's queue, calls served", 'queue', {}, 'waiting', 1000, 10],
  ["Limiter's queue, calls aborted", 'queue', { abort: true }, 'waiting', 1000, 10],
];

async function growth() {
  const table = [['', 'Size', 'ms', 'Ten times the size, ms', 'Growth']];
  const verdicts = [];
  for (const [what, file, options, option, size, count] of GROWING) {
    const { small, large } = await compare(file, {
      small: { ...options, [option]: size, count },
      large: { ...options, [option]: size * 10, count: count / 10 },
    });
    const ratio = large.micros / small.micros;
    table.push([what, size, (small.micros / 1000).toFixed(2), (large.micros / 1000).toFixed(2), ratio.toFixed(1)]);
    verdicts.push([`${what}, times ten`, ratio, 10, '×']);
  }
  return { table, verdicts };
}

export const ROWS = { call, stream, large, content, explain, chain, fetch, startup, growth };

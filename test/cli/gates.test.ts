/* Real runs, saved and then gated through the command line. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { servers } from '../node/apps.js';
import { cliWith } from '../runs/files.js';
import { PRELOAD, ROOT, runNode, startNode } from '../support/run-node.js';

const fixture = (name) => readFileSync(join(ROOT, 'test/runs/fixtures', name), 'utf8');
const GATES = [
  ...['--max-cost-increase=10%', '--max-cost=0.00003', '--max-token-increase=10%'],
  ...['--same-tools', '--no-new-errors', '--no-new-findings'],
];
const STAY = 'await new Promise((resolve) => setTimeout(resolve, 30_000));';

/** A folder with the agent, and with `before`: two of its runs, as the first release saved them. */
async function project(context, files = {}) {
  const { provider, providerEnv } = await servers(context);
  const { cli, cwd, json } = cliWith(context, {
    'agent.mjs': fixture('agent.mjs'),
    before: fixture('v1-run.jsonl'),
    ...files,
  });
  const base = { ...providerEnv, NODE_EXTRA_CA_CERTS: undefined };
  const saving = { ...base, SPANCHAIN_SAVE: 'after', SPANCHAIN_EXPLAIN: 'true' };
  const runArgs = (flags, command) => ['run', '--save', 'after', ...flags, '--', ...command];
  return {
    ...{ cli, cwd, json, provider, saving },
    run: (env = {}, flags = [], command = [process.execPath, 'agent.mjs']) =>
      cli(runArgs(flags, command), { ...base, ...env }),
    start: (file) =>
      startNode([join(ROOT, manifest.bin.spanchain), ...runArgs([], [process.execPath, file])], { cwd, env: base }),
    preload: (env = {}, file = 'agent.mjs') => runNode([...PRELOAD, file], { cwd, env: { ...saving, ...env } }),
    /** The reason of each gate that fails, or true. */
    async gates(before = 'before', after = 'after') {
      const { stdout, code } = await cli(['diff', before, after, '--json', ...GATES]);
      const { gates, passed } = JSON.parse(stdout);
      expect(code).toBe(passed ? 0 : 1);
      return gates.map((gate) => gate.passed || gate.reason);
    },
  };
}

const all = (verdict) => GATES.map(() => verdict);
const unfinished = (why, side = 'after') => all(`cannot tell, since the run ${side} did not finish: ${why}`);
const KILLED = 'was killed, is still running, or could not write to the file';

describe('how a run ended', () => {
  test.concurrent('a whole run passes against a baseline of the first release, and only adds lines without spans', async (context) => {
    const { run, gates, json, cwd } = await project(context);
    await run();
    expect(await gates()).toEqual(all(true));
    expect(await json('show', 'after')).toMatchObject({ finished: true, partialReasons: [], costIsPartial: false });
    const lines = readFileSync(join(cwd, 'after'), 'utf8').match(/.+/g);
    const counts = lines.map((line) => JSON.parse(line).resourceSpans[0].scopeSpans[0].spans.length);
    expect(counts.filter((count) => count > 0)).toEqual(Array(6).fill(1));
  });

  test.concurrent.for([
    ["throw new Error('Oops')", 'a process ended with an uncaught error'],
    ['process.exit(1)', 'a process exited with code 1'],
    ["process.kill(process.pid, 'SIGKILL')", `a process ${KILLED}`],
    [`process.kill(process.pid, 'SIGTERM'); ${STAY}`, 'a process was stopped by SIGTERM'],
    ['await new Promise(() => {})', 'a process exited with code 13'],
    [
      "import { wrapAgent } from 'spanchain'; wrapAgent({ name: 'Bot' }, async () => process.exit(0))()",
      'a process exited with code 0 with 1 span still open',
    ],
    [
      "import { startTelemetry } from 'spanchain/node'; await startTelemetry().shutdown(); throw new Error('Oops')",
      'a process ended with an uncaught error',
    ],
  ])('%s between two agent runs fails every gate', async ([source, why], context) => {
    const { preload, gates } = await project(context, { 'end.mjs': source });
    await preload({ THEN: 'end.mjs' });
    expect(await gates()).toEqual(unfinished(why));
  });

  test.concurrent('a run that was killed is no baseline either, and show says that it is partial', async (context) => {
    const { run, gates, cli } = await project(context, { 'end.mjs': "process.kill(process.pid, 'SIGKILL')" });
    await run({ THEN: 'end.mjs' });
    expect(await gates('after', 'before')).toEqual(unfinished(`a process ${KILLED}`, 'before'));
    expect((await cli(['show', 'after'])).stdout).toMatch(
      /≥\$0.0000090 spent.*The run did not finish: a process was killed/s,
    );
  });

  test.concurrent('a step that is not Node fails after the first half', async (context) => {
    const { run, gates } = await project(context);
    await run({ RUNS: '1' }, [], ['sh', '-c', `"${process.execPath}" agent.mjs && exit 4`]);
    expect(await gates()).toEqual(unfinished('the command exited with code 4'));
  });

  test.concurrent('a script that handles Ctrl-C and exits with 0 has not finished', async (context) => {
    const script = `process.on('SIGINT', () => process.exit(0)); await import('./agent.mjs'); console.log('idle'); ${STAY}`;
    const { start, gates } = await project(context, { 'script.mjs': script });
    const { child, printed, done } = start('script.mjs');
    await printed('idle');
    child.kill('SIGINT');
    await done;
    expect(await gates()).toEqual(unfinished('the command was stopped by SIGINT'));
  });

  test.concurrent.for([
    ['between requests', '', all(true)],
    [
      'during a request',
      'fetch(url, { method: "PUT" }); await arrived;',
      unfinished('a process was stopped by SIGINT with 1 request still open'),
    ],
  ])('a server is stopped by Ctrl-C %s', async ([, more, verdicts], context) => {
    const server = `import { once } from 'node:events';
      import { createServer } from 'node:http';
      const server = createServer((request, response) => request.method === 'GET' && import('./agent.mjs').then(() => response.end()));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const url = 'http://127.0.0.1:' + server.address().port;
      await fetch(url);
      const arrived = once(server, 'request');
      ${more}
      console.log('idle');`;
    const { start, gates } = await project(context, { 'server.mjs': server });
    const { child, printed, done } = start('server.mjs');
    await printed('idle');
    child.kill('SIGINT');
    expect(await done).toMatchObject({ signal: 'SIGINT' });
    expect(await gates()).toEqual(verdicts);
  });

  test.concurrent('a script with a mock provider of its own is no server', async (context) => {
    const script = `import { startProvider } from 'spanchain/testing';
      process.env.OPENAI_BASE_URL = (await startProvider(() => 'Hi')).openaiUrl;
      await import('./agent.mjs');
      process.kill(process.pid, 'SIGINT');`;
    const { preload, gates } = await project(context, { 'script.mjs': script });
    await preload({}, 'script.mjs');
    expect(await gates()).toEqual(unfinished('a process was stopped by SIGINT'));
  });
});

describe('processes and threads that share a file', () => {
  const FILES = {
    'idle.mjs': `import { parentPort } from 'node:worker_threads';
      await import('./agent.mjs');
      setInterval(() => {}, 1000);
      const tell = () => (parentPort ? parentPort.postMessage('done') : process.send('done'));
      const { wrapTool } = await import('spanchain');
      if (process.env.HANG) wrapTool({ name: 'hang' }, () => new Promise(tell))();
      else tell();`,
  };
  const parent = (source) => `import { fork, spawnSync } from 'node:child_process';
    import { once } from 'node:events';
    import { Worker } from 'node:worker_threads';
    const ready = async (worker) => (await once(worker, 'message'), worker);
    ${source}`;

  test.concurrent.for([
    [
      'idle workers that are stopped, and a script with no calls that fails',
      `process.env.RUNS = '1';
       (await ready(fork('idle.mjs'))).kill();
       await (await ready(new Worker('./idle.mjs'))).terminate();
       spawnSync(process.execPath, [...process.execArgv, '-e', 'process.exit(1)']);`,
      all(true),
    ],
    ['a child that is killed', "(await ready(fork('idle.mjs'))).kill('SIGKILL');", unfinished(`a process ${KILLED}`)],
    [
      'a thread that is terminated during a call',
      "process.env.HANG = '1'; await (await ready(new Worker('./idle.mjs'))).terminate();",
      unfinished('a worker thread was terminated during a call'),
    ],
    [
      'a thread that throws',
      "process.env.THEN = 'absent.mjs'; new Worker('./agent.mjs').on('error', () => {});",
      unfinished('a worker thread ended with an uncaught error'),
    ],
  ])('%s', async ([, source, verdicts], context) => {
    const { run, gates } = await project(context, { ...FILES, 'parent.mjs': parent(source) });
    expect(await run({}, [], [process.execPath, 'parent.mjs'])).toMatchObject({ code: 0 });
    expect(await gates()).toEqual(verdicts);
  });

  test.concurrent("tsx's own thread is no part of the run", async (context) => {
    const { run, gates } = await project(context);
    await run({}, [], [join(ROOT, 'node_modules/.bin/tsx'), 'agent.mjs']);
    expect(await gates()).toEqual(all(true));
  });

  test.concurrent('a later process that ends well does not hide an earlier one that did not', async (context) => {
    const { preload, gates } = await project(context, { 'end.mjs': 'process.exit(2)' });
    await preload({ THEN: 'end.mjs' });
    await preload({ RUNS: '1' });
    expect(await gates()).toEqual(unfinished('a process exited with code 2'));
  });

  test.concurrent('with the preload set for a whole job, diff does not wait for its own end', async (context) => {
    const { preload, cli, saving } = await project(context);
    await preload();
    const env = { ...saving, NODE_OPTIONS: PRELOAD.join(' ') };
    expect(await cli(['diff', 'before', 'after', ...GATES], env)).toMatchObject({ code: 0 });
  });

  test.concurrent('lines that were taken out of the file are missed', async (context) => {
    const { preload, gates, cwd } = await project(context);
    await preload();
    const lines = readFileSync(join(cwd, 'after'), 'utf8').match(/.+\n/g);
    const spanLines = lines.filter((line) => line.includes('endTimeUnixNano'));
    writeFileSync(join(cwd, 'middle'), lines.filter((line) => !spanLines.slice(0, 3).includes(line)).join(''));
    writeFileSync(join(cwd, 'tail'), lines.slice(5).join(''));
    expect(await gates('before', 'middle')).toEqual(
      all('cannot tell, since the run after lacks 3 spans that it had written to the file'),
    );
    expect(await gates('before', 'tail')).toEqual(unfinished('the start of the file is missing'));
  });
});

describe('what was switched off', () => {
  const SAMPLED = all('cannot tell, since the run after lacks spans that a sampler dropped');
  const FIRST_TRACE_ONLY = `let first;
    const sampler = { shouldSample: (_, id) => ({ decision: id === (first ??= id) ? 2 : 0 }) };`;

  test.concurrent('a sampler that keeps one run of eight', async (context) => {
    const { run, gates } = await project(context, { 'config.mjs': `${FIRST_TRACE_ONLY} export default { sampler };` });
    const { stderr } = await run({ RUNS: '8' }, ['--config', 'config.mjs']);
    expect(stderr).toContain('a sampler dropped spans');
    expect(await gates()).toEqual(SAMPLED);
  });

  test.concurrent("the sampler of the app's own SDK", async (context) => {
    const app = `import { trace } from '@opentelemetry/api';
      import { TracerProvider } from '@opentelemetry/sdk-trace';
      ${FIRST_TRACE_ONLY}
      trace.setGlobalTracerProvider(new TracerProvider({ sampler }));
      await import('./agent.mjs');`;
    const { preload, gates } = await project(context, { 'app.mjs': app });
    await preload({}, 'app.mjs');
    expect(await gates()).toEqual(SAMPLED);
  });

  test.concurrent('OTEL_TRACES_SAMPLER, where it drops everything', async (context) => {
    const { preload, cli } = await project(context);
    await preload({ OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0' });
    expect(await cli(['diff', 'before', 'after', ...GATES])).toMatchObject({
      code: 2,
      stderr: 'spanchain: after has no spans. The run lacks spans that a sampler dropped\n',
    });
  });

  test.concurrent.for([
    [{ OTEL_SDK_DISABLED: 'true' }, 'has a process whose tracing was off'],
    [{ OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT: '8' }, 'lacks attributes that were over OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT'],
  ])('%j in one of two processes', async ([env, reason], context) => {
    const { preload, gates } = await project(context);
    await Promise.all([preload({ RUNS: '1' }), preload({ RUNS: '1', ...env })]);
    expect(await gates()).toEqual(all(`cannot tell, since the run after ${reason}`));
  });

  test.concurrent('findings, while one request is paid for five times', async (context) => {
    const { preload, gates } = await project(context);
    await preload({ TIMES: '5', SPANCHAIN_EXPLAIN: undefined });
    expect((await gates()).at(-1)).toBe(
      'cannot tell, since the run after was saved with findings off. Set SPANCHAIN_EXPLAIN=true, or use spanchain run',
    );
  });
});

describe('a cache', () => {
  test.concurrent('that is warm hides neither five times the calls, nor what findings would say', async (context) => {
    const { run, gates, provider, cli } = await project(context);
    for (const _ of ['cold', 'warm']) await run({ RUNS: '10' }, ['--cache-dir', 'cache']);
    expect(provider.requests).toHaveLength(10);
    const asIfMade = 'counting calls from cache as if they were made';
    const [increase, most, tokens, , , findings] = await gates();
    expect([increase, most]).toEqual([`$0.000018 → $0.000090, +400%, ${asIfMade}`, `$0.000090, ${asIfMade}`]);
    expect(tokens).toMatch(/^60 → 300, \+400%/);
    expect(findings).toBe(
      'cannot tell, since the run after has 10 calls from a warm cache, which findings do not examine',
    );
    expect((await cli(['diff', 'before', 'after'])).stdout).toMatch(
      /cost after cache +\$0.000018 +\$0.00 .*model calls +2 +10 +\+8/s,
    );
    // As a baseline, it does not make a run with no cache look more expensive.
    expect((await gates('after', 'before'))[0]).toBe(true);
  });

  test.concurrent('whose hits were a real saving is missed once it is gone', async (context) => {
    const { run, gates } = await project(context, { before: fixture('v1-cached.jsonl') });
    await run({ PROMPT: 'Same' }, ['--cache-ttl-seconds', '60']);
    expect(await gates()).toEqual(all(true));
    await run({ PROMPT: 'Same' });
    expect((await gates())[0]).toBe('$0.0000090 → $0.000018, +100%, leaving out calls from cache');
  });
});

test('spanchain run names unread calls, and does not say that there was no call', async (context) => {
  const app = `import { trace } from '@opentelemetry/api';
    const attributes = { 'spanchain.unread': true, 'spanchain.outcome': 'ok', 'server.address': 'api.openai.com', 'url.template': '/v1/videos' };
    trace.getTracer('spanchain').startSpan('unread api.openai.com/v1/videos', { kind: 2, attributes }).end();`;
  const { run, gates } = await project(context, { 'app.mjs': app });
  const { stderr } = await run({}, [], [process.execPath, 'app.mjs']);
  expect(stderr).toContain('unread  1 call to api.openai.com/v1/videos');
  expect(stderr).not.toContain('saw no model call');
  expect((await gates())[0]).toBe('cannot tell, since the run after has 1 unread call to api.openai.com/v1/videos');
});

import { once } from 'node:events';
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { context as otelContext, trace } from '@opentelemetry/api';
import { OTLPLogExporter } from '@opentelemetry/exporter-logs-otlp-proto';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { SimpleSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { describe, expect, test } from 'vitest';
import { ASK, appFolder, servers } from '../node/apps.js';
import { agent, chat, cliWith, requestOf, saved, span, spansOf, tool } from '../runs/files.js';
import { ROOT, runNode } from '../support/run-node.js';
import { startViewer, until } from '../support/viewer.js';

const post = (url, body, headers = {}, path = '/v1/traces') =>
  fetch(url + path, { method: 'POST', body, headers: { 'content-type': 'application/json', ...headers } });

/** fetch does not let these headers be set. */
async function statusOf(url, options) {
  const [response] = await once(request(url, options).end(options.method ? '{}' : undefined), 'response');
  response.destroy();
  return response.statusCode;
}

describe.concurrent('spanchain run --ui', () => {
  /** An agent whose tool waits for the file `go`. */
  const WAITING = `import { existsSync } from 'node:fs'; import { wrapAgent, wrapTool } from 'spanchain'; ${ASK}
    const wait = wrapTool({ name: 'wait' }, async () => {
      console.log('pid ' + process.pid);
      while (!existsSync('go')) await new Promise((resolve) => setTimeout(resolve, 20));
      throw new Error('PRIVATE failure');
    });
    await wrapAgent({ name: 'Bot' }, async () => { await ask('PRIVATE question'); await wait('PRIVATE input').catch(() => {}); })();
    process.exitCode = 3;`;

  test('shows running spans and their content, sends that nowhere else, and stays until Ctrl-C', async (context) => {
    const { env, receiver } = await servers(context);
    const cwd = appFolder(context, { 'app.mjs': WAITING, 'tmp/.keep': '' });
    const viewer = await startViewer(
      context,
      ['run', '--ui', '--port', '0', '--save', 'run.jsonl', 'node', 'app.mjs'],
      {
        cwd,
        env: { ...env, TMPDIR: join(cwd, 'tmp') },
      },
    );
    const page = await viewer.open();
    await until(() =>
      expect(page.rows()).toEqual(['invoke_agent Bot running', 'chat gpt-4o-mini', 'execute_tool wait running']),
    );
    await until(() => expect(page.text()).toMatch(/PRIVATE question.*PRIVATE input/s));
    expect(page.overview()).toMatchObject({ running: true, stoppedEarly: false });

    writeFileSync(join(cwd, 'go'), '');
    await until(() => expect(viewer.output.stderr).toContain('The viewer stays at'));
    await until(() =>
      expect(page.rows()).toEqual(['invoke_agent Bot', 'chat gpt-4o-mini', 'execute_tool wait failed']),
    );
    expect(page.text()).toContain('PRIVATE failure');
    expect(receiver.spans).toHaveLength(3);
    for (const other of [
      JSON.stringify(receiver.spans),
      readFileSync(join(cwd, 'run.jsonl'), 'utf8'),
      viewer.output.stderr,
    ]) {
      expect(other).not.toContain('PRIVATE');
    }

    viewer.child.kill('SIGINT');
    expect(await viewer.done).toMatchObject({ code: 3 });
    expect(readdirSync(join(cwd, 'tmp')).filter((name) => name.startsWith('spanchain'))).toEqual([]);
  });

  test('keeps the traces across restarts under --watch, and says when the app was killed', async (context) => {
    const { providerEnv: env } = await servers(context);
    const cwd = appFolder(context, { 'app.mjs': WAITING });
    const viewer = await startViewer(context, ['run', '--ui', '--port=0', '--', 'node', '--watch', 'app.mjs'], {
      cwd,
      env,
    });
    const page = await viewer.open();
    await until(() => expect(viewer.output.stdout).toMatch(/pid \d+/));
    process.kill(Number(/pid (\d+)/.exec(viewer.output.stdout)[1]), 'SIGKILL');
    const killed = ['invoke_agent Bot cancelled', 'chat gpt-4o-mini', 'execute_tool wait cancelled'];
    await until(() => expect([page.rows(), page.overview().stoppedEarly]).toEqual([killed, true]));

    writeFileSync(join(cwd, 'app.mjs'), `${ASK} await ask('Second try');`);
    await until(() => expect(page.rows()).toEqual([...killed, 'chat gpt-4o-mini']));
    expect(page.overview().stoppedEarly).toBe(false);
    expect(page.text()).toContain('Second try');
    viewer.child.kill('SIGTERM');
    expect((await viewer.done).stderr).not.toContain('The viewer stays');
  });

  test('names a running inferred agent, and removes the prompts that a killed viewer left on disk', async (context) => {
    const { env } = await servers(context, [{ toolCalls: [{ name: 'wait' }] }]);
    const app = `import OpenAI from 'openai';
      const tools = [{ type: 'function', function: { name: 'wait' } }];
      await new OpenAI().chat.completions.create({ model: 'gpt-4o-mini', messages: [], tools });
      console.log(process.pid); setTimeout(() => {}, 60_000);`;
    const cwd = appFolder(context, { 'app.mjs': app, 'tmp/.keep': '' });
    const options = { cwd, env: { ...env, TMPDIR: join(cwd, 'tmp'), OTEL_SERVICE_NAME: 'shop' } };
    const folders = () => readdirSync(join(cwd, 'tmp')).filter((name) => name.startsWith('spanchain-viewer'));
    const killed = await startViewer(context, ['run', '--ui', '--port=0', 'node', 'app.mjs'], options);
    const page = await killed.open();
    await until(() => expect(page.rows()).toContain('invoke_agent shop running'));
    const pid = await until(() => Number(/\d+/.exec(killed.output.stdout)[0]));

    const runAnother = () =>
      runNode([join(ROOT, 'dist/cli/main.js'), 'run', '--ui', '--port=0', 'node', '-v'], options);
    await runAnother();
    expect(folders()).toHaveLength(1);
    killed.child.kill('SIGKILL');
    process.kill(pid, 'SIGKILL');
    await killed.done;
    await runAnother();
    expect(folders()).toEqual([]);
  });

  test('rotates its temporary file, and loses no span of two processes', async (context) => {
    const app = `import { fork } from 'node:child_process'; import { readdirSync, statSync } from 'node:fs';
      import { wrapTool } from 'spanchain';
      const name = process.argv[2] ?? 'parent';
      if (name === 'parent') fork('app.mjs', ['child']);
      const step = wrapTool({ name }, async (at) => name + at + 'x '.repeat(250_000));
      const file = 'tmp/' + readdirSync('tmp').find((each) => each.startsWith('spanchain-viewer')) + '/run.jsonl';
      for (let at = 0; at < 50; at++) {
        await step(at);
        // Waiting for the viewer makes the sizes independent of the machine's speed.
        while (statSync(file, { throwIfNoEntry: false })?.size > 16e6) await new Promise((done) => setTimeout(done, 20));
      }`;
    const cwd = appFolder(context, { 'app.mjs': app, 'tmp/.keep': '' });
    const env = { TMPDIR: join(cwd, 'tmp') };
    const viewer = await startViewer(context, ['run', '--ui', '--port=0', 'node', 'app.mjs'], { cwd, env });
    await until(() => expect(viewer.output.stderr).toContain('The viewer stays at'));
    const page = await viewer.open();
    await until(() => expect(page.overview()).toMatchObject({ spanCount: 100, running: false, notices: [] }));
    expect(page.overview().warning).toBeUndefined();
    expect(new Set(page.text().match(/(parent|child)\d+x/g)).size).toBe(100);

    const folder = join(
      env.TMPDIR,
      readdirSync(env.TMPDIR).find((name) => name.startsWith('spanchain-viewer')),
    );
    const sizes = readdirSync(folder).map((name) => statSync(join(folder, name)).size);
    expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(35e6);
  });

  test.for([
    ['export default { captureContent: false };', {}, undefined],
    ['export default {};', { OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'false' }, undefined],
    ["export default { redact: (text) => text.replace('PRIVATE', '***') };", {}, '*** question'],
  ])('keeps to the settings in %s %o', async ([config, more, shown], context) => {
    const { providerEnv } = await servers(context);
    const cwd = appFolder(context, { 'app.mjs': `${ASK} await ask('PRIVATE question');`, 'config.mjs': config });
    const args = ['run', '--ui', '--port=0', '--config=config.mjs', 'node', 'app.mjs'];
    const page = await (await startViewer(context, args, { cwd, env: { ...providerEnv, ...more } })).open();
    await until(() => expect(page.rows()).toEqual(['chat gpt-4o-mini']));
    expect(/\S{3,7} question/.exec(page.text())?.[0].replace(/.*"/, '')).toBe(shown);
  });

  test('ends at once if there is nothing to read, and names a wrong option', async (context) => {
    const { cli } = cliWith(context);
    expect(await cli(['run', '--ui', '--port=0', 'no-such-program'])).toMatchObject({ code: 127 });
    expect(await cli(['run', '--ui', '--port=0', '--replay=missing', 'node'])).toMatchObject({ code: 2 });
    expect((await cli(['run', '--port=0', 'node'])).stderr).toContain('--port needs --ui');
  });
});

describe.concurrent('spanchain ui', () => {
  test('follows a file that grows, is written anew, is damaged and is deleted', async (context) => {
    const cwd = appFolder(context, { 'a.jsonl': `\ufeff${saved(tool('one')).trim()}`, 'b.json': '' });
    const [a, b] = [join(cwd, 'a.jsonl'), join(cwd, 'b.json')];
    const page = await (await startViewer(context, ['ui', '--port=0', 'a.jsonl', 'b.json'], { cwd })).open();
    await until(() => expect(page.rows(0)).toEqual(['execute_tool one']));

    const second = saved(tool('one'), tool('twö')).split('\n')[1];
    const bytes = Buffer.from(`\r\n${second}\r\n`);
    const middle = bytes.indexOf('ö') + 1;
    appendFileSync(a, bytes.subarray(0, middle));
    await until(() => expect(page.overview(0).warning).toContain('has a line that is cut short'));
    appendFileSync(a, bytes.subarray(middle));
    await until(() => expect(page.rows(0)).toEqual(['execute_tool one', 'execute_tool twö']));
    expect(page.overview(0).warning).toBeUndefined();

    writeFileSync(a, saved(tool('x'), tool('y'), tool('z')));
    await until(() => expect(page.rows(0)).toEqual(['execute_tool x', 'execute_tool y', 'execute_tool z']));
    appendFileSync(a, 'Oops\n');
    await until(() =>
      expect(page.overview(0).notices.join()).toContain('a.jsonl is not a saved run: line 4 is not JSON'),
    );
    rmSync(a);
    writeFileSync(b, JSON.stringify(requestOf(spansOf(agent('Bot', [chat()]))), undefined, 2));
    await until(() => expect(page.rows(1)).toEqual(['invoke_agent Bot', 'chat gpt-4o']));
    expect(page.rows(0)).toHaveLength(3);
  });

  test("takes OTLP from the SDK's exporters, as JSON and protobuf, gzipped or not", async (context) => {
    const viewer = await startViewer(context, ['ui', '--port=0']);
    const page = await viewer.open();
    const attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.request.model': 'gpt-4o',
      'gen_ai.usage.input_tokens': 1000,
      'gen_ai.usage.output_tokens': 0,
      'gen_ai.input.messages': '[{"role":"user","parts":[{"type":"text","content":"שלום"}]}]',
      list: [0.5, 2],
      flag: false,
    };
    for (const [Exporter, compression] of [JsonExporter, ProtobufExporter].flatMap((each) => [
      [each, 'none'],
      [each, 'gzip'],
    ])) {
      const exporter = new Exporter({ url: `${viewer.url}/v1/traces`, compression });
      const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
      const tracer = provider.getTracer('app');
      const root = tracer.startSpan('request');
      const call = tracer.startSpan('chat gpt-4o', { attributes }, trace.setSpan(otelContext.active(), root));
      call.addEvent('slow', { seconds: 2 }).setStatus({ code: 2, message: 'Broken' }).end();
      root.end();
      await provider.shutdown();
    }
    await until(() => expect(page.rows()).toEqual(Array(4).fill(['request', 'chat gpt-4o failed']).flat()));
    const calls = page.spans().filter(({ kind }) => kind === 'model');
    const comparable = calls.map(({ id, start, seconds, notes, context, ...rest }) => ({
      ...rest,
      notes: notes.map(({ text }) => text),
    }));
    expect(comparable).toEqual(Array(4).fill(comparable[0]));
    expect(comparable[0]).toMatchObject({ depth: 1, cost: '$0.0025' });
    expect(page.text()).toContain('שלום');
  });

  test('gives a span the messages that come as log records, before or after it', async (context) => {
    const viewer = await startViewer(context, ['ui', '--port=0']);
    const page = await viewer.open();
    const [call] = spansOf(span('chat gpt-4o', { 'gen_ai.operation.name': 'chat' }));
    const exporter = new OTLPLogExporter({ url: `${viewer.url}/v1/logs` });
    const log = (eventName, body) => {
      const spanContext = { traceId: call.traceId, spanId: call.spanId, traceFlags: 1 };
      const record = { eventName, body, spanContext, attributes: {}, hrTime: [1, 0], hrTimeObserved: [1, 0] };
      const from = { resource: { attributes: {} }, instrumentationScope: { name: 'openai' } };
      return new Promise((resolve) => exporter.export([{ ...record, ...from }], resolve));
    };
    await log('gen_ai.user.message', { content: 'The question' });
    await post(viewer.url, JSON.stringify(requestOf([call])));
    await log('gen_ai.choice', { message: { content: 'The answer' } });
    await until(() =>
      expect(page.spans()[0].content).toMatchObject({ input: [expect.anything()], output: [expect.anything()] }),
    );
    expect(page.text()).toMatch(/The question.*The answer/s);
  });

  test('refuses other sites and bad requests, listens on loopback only, and goes on', async (context) => {
    const { url, open } = await startViewer(context, ['ui', '--port=0']);
    const json = { 'content-type': 'application/json' };
    for (const headers of [
      { host: 'evil.example' },
      { origin: 'http://evil.example' },
      { origin: 'null' },
      { origin: 'http://127.0.0.1:1' },
      { 'sec-fetch-site': 'same-site' },
    ]) {
      expect(await statusOf(`${url}/events`, { headers })).toBe(403);
      expect(await statusOf(`${url}/v1/traces`, { method: 'POST', headers: { ...json, ...headers } })).toBe(403);
    }
    expect(await statusOf(url, { headers: { host: 'localhost:8080', 'sec-fetch-site': 'none' } })).toBe(200);
    if (existsSync('/proc/net/tcp')) {
      const port = Number(new URL(url).port).toString(16).toUpperCase().padStart(4, '0');
      expect(readFileSync('/proc/net/tcp', 'utf8')).toContain(`0100007F:${port} 00000000:0000 0A`);
    }

    const [one] = spansOf(tool('one'));
    const refusals = await Promise.all([
      post(url, '{"resourceSpans":'),
      post(url, '{"hello":1}'),
      post(url, JSON.stringify(requestOf([{ ...one, spanId: undefined }]))),
      post(url, '{}', { 'content-encoding': 'gzip' }),
      post(url, '{}', { 'content-type': 'text/plain' }),
      post(url, gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 }), { 'content-encoding': 'gzip' }),
    ]);
    expect(await Promise.all(refusals.map(async (each) => `${each.status} ${(await each.json()).message}`))).toEqual([
      expect.stringMatching(/^400 The request is not OTLP: /),
      "400 The request is neither OTLP JSON nor Jaeger's JSON.",
      '400 The request is damaged: a span lacks its ids or its times.',
      expect.stringMatching(/^400 The request is not OTLP: /),
      '415 Send application/json or application/x-protobuf.',
      '413 The request is above the limit of 64 MiB.',
    ]);
    expect((await post(url, '\n\x7f', { 'content-type': 'application/x-protobuf' })).status).toBe(400);
    expect((await post(url, '{"resourceMetrics":[]}', {}, '/v1/metrics')).status).toBe(200);
    await post(url, JSON.stringify(requestOf([one, one])));
    const page = await open();
    await until(() => expect(page.rows()).toEqual(['execute_tool one']));
  });

  test('exits with 2 for a wrong file or port', async (context) => {
    const { port } = new URL((await startViewer(context, ['ui', '--port=0'])).url);
    const { cli } = cliWith(context, { 'notes.txt': 'Hello\n' });
    const results = await Promise.all(
      [['missing.jsonl'], ['notes.txt'], ['--port', port], ['--port', '70000']].map((args) =>
        cli(['ui', '--port=0', ...args]),
      ),
    );
    expect(results.map(({ code, stderr }) => `${code} ${stderr.split('\n')[0]}`)).toEqual([
      expect.stringMatching(/^2 spanchain: missing.jsonl cannot be read: /),
      '2 spanchain: notes.txt is not a saved run: line 1 is not JSON in UTF-8',
      `2 spanchain: port ${port} is in use. --port 0 takes a free one`,
      expect.stringMatching(/^2 spanchain: --port must be a number from 0 to 65535/),
    ]);
  });
});

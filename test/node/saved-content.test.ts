import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { homedir, hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readRun } from '../../dist/runs/read/read-run.js';
import { PRELOAD, ROOT, runNode, script } from '../support/run-node.js';
import { appFolder, CAPTURE, CLEAN, savedSpans, servers } from './apps.js';

const SAVE = { SPANCHAIN_SAVE: 'run.jsonl', NODE_EXTRA_CA_CERTS: undefined };

const SEND = `const send = async (messages, more = {}, fetch = globalThis.fetch) => {
  const body = JSON.stringify({ model: 'gpt-4o-mini', messages, ...more });
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', headers, body });
  return (await response.json()).choices[0].message;
};`;
const app = (source) => [
  ...PRELOAD,
  ...script(`import { wrapAgent, wrapFetch, wrapTool } from 'spanchain'; ${SEND} ${source}`),
];

async function spansIn(cwd) {
  const run = await readRun(join(cwd, 'run.jsonl'), { whole: true, price: () => undefined });
  return run.traces.flatMap(({ calls }) => calls.map(({ span }) => span));
}
const chatsIn = async (cwd) => (await spansIn(cwd)).filter(({ name }) => name.startsWith('chat'));
const textIn = (cwd) => readFileSync(join(cwd, 'run.jsonl'), 'utf8');
const count = (text, part) => text.split(part).length - 1;

describe.concurrent('the content of a saved run', () => {
  test('500 turns of 4 KB are whole, once, in under 10 MB, though the system prompt changes', async (context) => {
    const cwd = appFolder(context, {});
    const source = `let calls = 0;
      const answer = () => ({ role: 'assistant', tool_calls: [{ id: 'c' + ++calls, type: 'function', function: { name: 'page', arguments: '{}' } }] });
      const provider = wrapFetch(async () => Response.json({ choices: [{ message: answer() }] }));
      const page = wrapTool({ name: 'page' }, async (turn) => ({ rows: 'row '.repeat(1024), end: 'end of ' + turn + '.' }));
      const messages = [{ role: 'system' }, { role: 'user', content: 'Read it all' }];
      await wrapAgent({ name: 'Reader' }, async () => {
        for (let turn = 1; turn <= 500; turn++) {
          messages[0].content = 'This is turn ' + turn;
          const answer = await send(messages, {}, provider);
          messages.push(answer, { role: 'tool', tool_call_id: answer.tool_calls[0].id, content: JSON.stringify(await page(turn)) });
        }
      })();`;
    expect(
      await runNode(app(source), { cwd, env: { OPENAI_BASE_URL: 'http://127.0.0.1:9/v1', ...SAVE, ...CAPTURE } }),
    ).toMatchObject(CLEAN);

    expect(statSync(join(cwd, 'run.jsonl')).size).toBeLessThan(10e6);
    expect([1, 250, 500].map((turn) => count(textIn(cwd), `end of ${turn}.`))).toEqual([1, 1, 1]);
    const last = (await chatsIn(cwd)).at(-1).content.input.map((item) => JSON.parse(item));
    expect(last).toHaveLength(1000);
    expect(last[0].parts).toEqual([{ type: 'text', content: 'This is turn 500' }]);
    expect(last.filter(({ role }) => role === 'tool').map(({ parts }) => parts[0].response)).toEqual(
      Array.from({ length: 499 }, (_, index) =>
        JSON.stringify({ rows: 'row '.repeat(1024), end: `end of ${index + 1}.` }),
      ),
    );
  }, 120_000);

  test('is whole where the export is cut, with every tool, and with numbers as they were written', async (context) => {
    const { env, receiver } = await servers(context);
    const cwd = appFolder(context, {});
    const exact = '{"id":1234567890123456789,"price":10.50,"2":"b","1":"a"}';
    const long = `start "quoted" \\ \u2028 \ud83d${'😀é\n'.repeat(50_000)} end`;
    writeFileSync(join(cwd, 'long.json'), JSON.stringify(long));
    const source = `import { readFileSync } from 'node:fs';
      const tools = Array.from({ length: 100 }, (_, n) => ({ type: 'function', function: { name: 't' + n, description: 'd'.repeat(2000) } }));
      const call = { id: 'c1', type: 'function', function: { name: 't1', arguments: '${exact}' } };
      const content = JSON.parse(readFileSync('long.json', 'utf8'));
      await send([{ role: 'assistant', tool_calls: [call] }, { role: 'tool', tool_call_id: 'c1', content }], { tools });`;
    expect(await runNode(app(source), { cwd, env: { ...env, ...SAVE, ...CAPTURE } })).toMatchObject(CLEAN);

    const [{ content, attributes }] = await chatsIn(cwd);
    expect(content.input[0]).toContain(`"arguments":${exact}`);
    expect(JSON.parse(content.input[1]).parts[0].response).toBe(long);
    expect(content.tools).toHaveLength(100);
    expect(attributes).not.toHaveProperty(['gen_ai.input.messages']);
    const exported = receiver.spans.find(({ name }) => name.startsWith('chat')).attributes;
    expect(exported['gen_ai.input.messages']).toMatch(/start .*characters left out.* end/s);
  });

  test.for([
    ['SIGINT', { signal: 'SIGINT' }],
    ['SIGKILL', { signal: 'SIGKILL' }],
  ])('has the prompt of a call that %s interrupts', async ([signal, ending], context) => {
    const cwd = appFolder(context, {});
    const source = `import { createServer } from 'node:http';
      const server = createServer(() => process.kill(process.pid, '${signal}')).listen(0, '127.0.0.1');
      await new Promise((resolve) => server.on('listening', resolve));
      process.env.OPENAI_BASE_URL = 'http://127.0.0.1:' + server.address().port + '/v1';
      await wrapAgent({ name: 'Bot' }, () => send([{ role: 'user', content: 'Last words' }]))();`;
    expect(await runNode(app(source), { cwd, env: { ...SAVE, ...CAPTURE } })).toMatchObject(ending);

    const spans = await spansIn(cwd);
    expect(spans.map(({ name, attributes }) => `${name} ${attributes['spanchain.outcome']}`)).toEqual([
      'invoke_agent Bot cancelled',
      'chat gpt-4o-mini cancelled',
    ]);
    expect(spans[1].content.input[0]).toContain('Last words');
  });

  test('lacks what redact, a middleware or captureContent holds back, also in the records of a start', async (context) => {
    const { providerEnv } = await servers(context);
    const cwd = appFolder(context, {
      'config.mjs': `const scrub = { name: 'scrub', process: (ctx, next) => next({ ...ctx, messages: ctx.messages.slice(1) }) };
        export default { middleware: [scrub], redact: (text) => text.replaceAll('SECRET', '***'),
          captureContent: process.env.DECIDE ? ({ outcome }) => outcome === 'error' : true };`,
    });
    const source = `await send([{ role: 'user', content: 'SCRUBBED' }, { role: 'user', content: 'My SECRET' }]);`;
    const env = { ...providerEnv, ...SAVE, SPANCHAIN_CONFIG: 'config.mjs' };
    await runNode(app(source), { cwd, env: { ...env, DECIDE: 'yes' } });
    expect(textIn(cwd)).not.toMatch(/SCRUBBED|My /);
    await runNode(app(source), { cwd, env });
    expect(textIn(cwd)).not.toMatch(/SCRUBBED|SECRET/);
    expect(count(textIn(cwd), 'My ***')).toBe(1);
  });

  test('stays whole in a process that outgrows its table, and has a gap where a line was taken out', async (context) => {
    const cwd = appFolder(context, {});
    const source = `const echo = wrapTool({ name: 'echo' }, async () => 'Always the same');
      for (let index = 0; index < 36; index++) await echo(String(index).padEnd(1e6, ' x'));`;
    expect(await runNode(app(source), { cwd, env: { ...SAVE, ...CAPTURE } })).toMatchObject(CLEAN);
    const read = (await spansIn(cwd)).map(({ content }) => [content.arguments[0].length, content.result[0]]);
    expect(read).toEqual(Array(36).fill([1e6 + 2, '"Always the same"']));
    expect(count(textIn(cwd), 'Always the same')).toBe(2);

    const lines = textIn(cwd).split('\n');
    const first = lines.findIndex((line) => line.includes('Always the same'));
    writeFileSync(join(cwd, 'run.jsonl'), lines.toSpliced(first, 1).join('\n'));
    expect((await spansIn(cwd))[1].content.result).toEqual([undefined]);
  });
});

test("a saved run has no user's name, host's name or local path, and the export keeps them", async (context) => {
  const { env, receiver } = await servers(context);
  const cwd = appFolder(context, {
    'main.mjs': `import { trace } from '@opentelemetry/api'; import { readFileSync } from 'node:fs'; import { resolve } from 'node:path';
      import { wrapTool } from 'spanchain';
      const span = trace.getTracer('app').startSpan('load', { attributes: { 'code.file.path': import.meta.filename } });
      span.setAttribute('files', [resolve('a'), resolve('b')]).addEvent('read ' + resolve('a'));
      span.addLink({ context: span.spanContext(), attributes: { from: resolve('c') } });
      const read = wrapTool({ name: 'read' }, async () => readFileSync(resolve('missing.txt')));
      await read().catch((error) => span.recordException(error));
      span.end();`,
  });
  const own = { OTEL_RESOURCE_ATTRIBUTES: `team=search,service.instance.id=${hostname()}-7` };
  await runNode([...PRELOAD, 'main.mjs'], { cwd, env: { ...env, ...SAVE, ...CAPTURE, ...own } });

  for (const text of [hostname(), `"${userInfo().username}"`, homedir(), cwd, ROOT, process.execPath]) {
    expect(textIn(cwd)).not.toContain(text);
  }
  const [tool, load] = savedSpans(textIn(cwd));
  expect(tool.status.message).toContain("'./missing.txt'");
  expect(load).toMatchObject({ attributes: { 'code.file.path': './main.mjs' }, resource: { team: 'search' } });
  expect(receiver.spans[0].resource['host.name']).toBe(hostname());
});

import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ASK, servers } from '../node/apps.js';
import { chat, cliWith, saved } from '../runs/files.js';
import { PRELOAD, ROOT, runNode } from '../support/run-node.js';

/** Each answer is the number of its request, so that a replay can be told from a call. */
async function setUp(context, files, script = ({ index }) => `answer ${index + 1}`) {
  const { provider, providerEnv } = await servers(context, script);
  const { cli, cwd, json } = cliWith(context, { 'package.json': '{ "type": "module" }', ...files });
  const run = (flags, env = {}) =>
    cli(['run', ...flags.split(' '), '--', process.execPath, 'app.js'], { ...providerEnv, ...env });
  const read = (file) => (existsSync(join(cwd, file)) ? readFileSync(join(cwd, file), 'utf8') : '');
  return { requests: provider.requests, providerEnv, run, cli, cwd, json, read };
}
const EFFECT = `import { appendFileSync } from 'node:fs';
  const effect = (text) => appendFileSync('effects', text + ';');`;

describe.concurrent('a whole run', () => {
  test('is recorded and replayed across its processes, with the flags or the variables', async (context) => {
    const { run, requests, cwd, providerEnv } = await setUp(context, {
      'child.js': `${ASK} console.log(await ask());`,
      'app.js': `import { execFileSync } from 'node:child_process'; ${ASK}
        console.log(await ask());
        const child = [...process.execArgv, new URL('child.js', import.meta.url).pathname];
        for (const _ of 'ab') execFileSync(process.execPath, child, { stdio: 'inherit', cwd: 'node_modules' });`,
    });
    const stdout = 'answer 1\nanswer 2\nanswer 3\n';
    expect(await run('--record run.replay')).toMatchObject({ code: 0, stdout });
    const byVariable = runNode([...PRELOAD, 'app.js'], {
      cwd,
      env: { ...providerEnv, SPANCHAIN_REPLAY: 'run.replay' },
    });
    for (const replayed of await Promise.all([run('--replay run.replay'), byVariable])) {
      expect(replayed).toMatchObject({ code: 0, stdout, stderr: expect.stringContaining('Replayed 3 model requests') });
      expect(replayed.stderr).not.toMatch(/^spanchain: /m);
    }
    expect(requests).toHaveLength(3);
  });

  test("replays a framework's wrapped tool, and names the tool that it cannot", async (context) => {
    const calls = { toolCalls: [{ name: 'email', arguments: { to: 'a' } }, { name: 'refund' }] };
    const app = `import { createOpenAI } from '@ai-sdk/openai';
      import { generateText, jsonSchema, stepCountIs } from 'ai';
      import { wrapTool } from 'spanchain'; ${EFFECT}
      class Receipt { sent = true; }
      const inputSchema = jsonSchema({ type: 'object' });
      const email = { inputSchema, execute: wrapTool({ name: 'email' }, async () => effect('email') ?? new Receipt()) };
      const refund = { inputSchema, execute: async () => effect('refund') ?? 'done' };
      const model = createOpenAI().chat('gpt-4o-mini');
      console.log((await generateText({ model, prompt: 'Hi', tools: { email, refund }, stopWhen: stepCountIs(3) })).text);`;
    const { run, read } = await setUp(context, { 'app.js': app }, [calls, 'Done']);
    expect((await run('--record run.replay')).stderr).toContain('A replay returns the result of email as plain JSON');
    const { stdout, stderr } = await run('--replay run.replay');
    expect(stdout).toBe('Done\n');
    expect(stderr).toContain('Tools that did run: refund.');
    expect(read('effects').split(';').sort()).toEqual(['', 'email', 'refund', 'refund']);
  });

  test('tells tool calls apart by a value of a class, and by options that look like a context', async (context) => {
    const { run } = await setUp(context, {
      'app.js': `import { wrapTool } from 'spanchain';
        class Money { constructor(cents) { this.cents = cents; } }
        class Decimal { #text; constructor(text) { this.#text = text; } toJSON() { return this.#text; } }
        class Database { pid = process.pid; query = () => {}; }
        const [pay, n] = [wrapTool({ name: 'pay' }, async () => 'paid'), process.env.AMOUNT];
        const calls = [[new Money(n)], [{ sum: new Decimal(n) }], ['order', { requestId: 'a', n }], [7, new Database()]];
        for (const args of calls) console.log(await pay(...args).catch((error) => error.name));`,
    });
    await run('--record run.replay', { AMOUNT: '5' });
    const [same, other] = await Promise.all(['5', '500'].map((AMOUNT) => run('--replay run.replay', { AMOUNT })));
    expect(same.stdout).toBe('paid\n'.repeat(4));
    expect(other.stdout).toBe(`${'ReplayError\n'.repeat(3)}paid\n`);
  });

  test("names the calls of a replayed tool's child process, and gives their answers to no other", async (context) => {
    const { run, cli } = await setUp(context, {
      'child.js': `${ASK} await ask('child');`,
      'app.js': `import { execFileSync } from 'node:child_process'; import { wrapTool } from 'spanchain'; ${ASK}
        await wrapTool({ name: 'research' }, async () => execFileSync(process.execPath, ['child.js']) && ask())();
        console.log(await ask(process.env.PROMPT));`,
    });
    await run('--record run.replay');
    const [replayed, resumed] = await Promise.all([
      run('--replay run.replay --save run.jsonl'),
      run('--replay run.replay --live-from 4', { PROMPT: 'edited' }),
    ]);
    expect(replayed.stderr).toContain('did not make 1 model request and 0 tool calls');
    expect([replayed.stdout, resumed.stdout]).toEqual(['answer 3\n', 'answer 3\n']);
    const { stdout } = await cli(['diff', 'run.jsonl', 'run.jsonl', '--same-prompts']);
    expect(stdout.replace(/\s+/g, ' ')).toContain('A call inside a replayed tool has none');
  });

  test('sends nothing billable, and fails at a miss that the app has swallowed', async (context) => {
    const { run, requests } = await setUp(context, {
      'app.js': `${ASK} await ask(process.env.PROMPT).catch(() => {});
        const film = () => fetch(process.env.OPENAI_BASE_URL + '/videos', { method: 'POST' }).catch(() => console.log('stopped'));
        if (process.env.FILM) await film();`,
    });
    await run('--record run.replay', { PROMPT: 'Refund $5' });
    const { code, stdout, stderr } = await run('--replay run.replay', { PROMPT: 'Refund $500', FILM: '1' });
    expect({ code, stdout }).toEqual({ code: 1, stdout: 'stopped\n' });
    expect(stderr).toContain('body.messages[0].content: recorded "Refund $5", now "Refund $500"');
    expect(requests).toHaveLength(1);
  });

  test('says that a request cannot be recorded, and fails the replay that stops it', async (context) => {
    const { run, requests } = await setUp(context, {
      'app.js': `import { request } from 'node:http';
        const options = { method: 'POST', headers: { 'content-type': 'application/json' } };
        request(process.env.OPENAI_BASE_URL + '/chat/completions', options, (reply) => reply.resume())
          .on('error', () => {})
          .end(JSON.stringify({ model: 'gpt-4o-mini', messages: [{ role: 'user', content: 'Hi' }] }));`,
    });
    const cause = 'since a model call went through node:http';
    expect((await run('--record run.replay')).stderr).toContain(`cannot be recorded or replayed, ${cause}`);
    const replayed = await run('--replay run.replay');
    expect(replayed).toMatchObject({ code: 1, stderr: expect.stringContaining(`A request was stopped, ${cause}`) });
    expect(requests).toHaveLength(1);
  });

  test("goes live from a turn inside a subagent, or after it, and counts that one's turns", async (context) => {
    const { run, read, json } = await setUp(context, {
      'app.js': `import { wrapTool } from 'spanchain'; ${ASK} ${EFFECT}
        const say = (n) => ask(process.env.PROMPT + n);
        const send = wrapTool({ name: 'send' }, async () => effect('send'));
        const research = wrapTool({ name: 'research' }, async () => [await say(2), await send(), await say(3)].join(''));
        console.log([await say(1), await research(), await say(4), await say(5)].join().replaceAll('answer ', ''));`,
    });
    expect((await run('--record run.replay', { PROMPT: 'old' })).stdout).toBe('1,23,4,5\n');
    const original = read('run.replay');
    const after = await run('--replay run.replay --live-from 5 --record late.replay --save late.jsonl', {
      PROMPT: 'new',
    });
    expect(after.stdout).toBe('1,23,4,6\n');
    expect(after.stderr).toContain('2 replayed requests differed');
    expect(await json('show', 'late.jsonl')).toMatchObject({ modelCalls: 5, replayedCalls: 4, costIsPartial: false });
    expect((await run('--replay late.replay --live-from 3', { PROMPT: 'new' })).stdout).toBe('1,27,8,9\n');
    expect([read('effects'), read('run.replay')]).toEqual(['send;', original]);
  });

  test('says so if the run ends before the live turn', async (context) => {
    const { run } = await setUp(context, { 'app.js': `${ASK} await ask(); if (process.env.LONG) await ask();` });
    await run('--record run.replay', { LONG: '1' });
    const { stderr } = await run('--replay run.replay --live-from 2');
    expect(stderr).toContain('This run had only 1 turn, so it never went live at turn 2.');
  });

  test('keeps the old recording if every model call fails', async (context) => {
    const { run, read } = await setUp(context, { 'app.js': `${ASK} await ask();` }, [
      'Hello',
      { error: { status: 401 } },
    ]);
    await run('--record run.replay');
    const good = read('run.replay');
    expect((await run('--record run.replay')).stderr).toContain('Every model call failed');
    expect(read('run.replay')).toBe(good);
  });

  test('is saved as partial where a replayed tool hides the calls of a process', async (context) => {
    const { run, json } = await setUp(context, {
      'child.js': `${ASK} await ask('Research');`,
      'app.js': `import { execFileSync } from 'node:child_process'; import { wrapTool } from 'spanchain'; ${ASK}
        await wrapTool({ name: 'research' }, async () => String(execFileSync(process.execPath, ['child.js'])))();
        await ask();`,
    });
    await run('--record run.replay');
    await run('--replay run.replay --save run.jsonl');
    expect(await json('show', 'run.jsonl')).toMatchObject({ modelCalls: 1, costIsPartial: true });
  });

  test('replays the tool calls of an MCP client of version 1, errors too', async (context) => {
    const { run, read } = await setUp(context, {
      'app.js': `import { Client } from '@modelcontextprotocol/sdk/client/index.js';
        import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js';
        import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
        import { instrumentMcp } from 'spanchain'; ${EFFECT}
        const [server, [near, far]] = [new McpServer({ name: 's', version: '1' }), InMemoryTransport.createLinkedPair()];
        server.registerTool('pay', {}, async () => effect('pay') ?? { content: [{ type: 'text', text: 'paid' }] });
        server.registerTool('fail', {}, async () => effect('fail') ?? Promise.reject(new Error('declined')));
        const client = instrumentMcp(new Client({ name: 'c', version: '1' }));
        await Promise.all([server.connect(far), client.connect(near)]);
        console.log(JSON.stringify(await Promise.all(['pay', 'fail'].map((name) => client.callTool({ name })))));`,
    });
    const [recorded, replayed] = [await run('--record run.replay'), await run('--replay run.replay')];
    expect(recorded.stdout).toMatch(/paid.*declined/);
    expect([replayed.stdout, read('effects')]).toEqual([recorded.stdout, 'pay;fail;']);
    expect(replayed.stderr).toContain('No tool was seen to run.');
  });

  test('of 500 turns of 4 KB takes under 10 MB, and replays in under 300 MB', { timeout: 180_000 }, async (context) => {
    const app = `import { buildChain } from 'spanchain';
      const ask = buildChain([], ({ messages }) => ({ content: (messages.length + ' answer ').padEnd(2048, 'lorem ipsum ') }));
      const messages = [];
      for (let turn = 0; turn < 500; turn++) {
        messages.push({ role: 'user', content: (turn + ' question ').padEnd(2048, 'dolor sit ') });
        const system = { role: 'system', content: 'It is ' + new Date().toISOString() };
        messages.push({ role: 'assistant', content: (await ask({ agentName: '', messages: [system, ...messages] })).content });
      }
      console.log(process.resourceUsage().maxRSS / 1024);`;
    const { cwd } = await setUp(context, { 'app.js': app });
    const run = (env) => runNode(['--max-old-space-size=400', ...PRELOAD, 'app.js'], { cwd, env });
    await run({ SPANCHAIN_RECORD: 'run.replay' });
    expect(statSync(join(cwd, 'run.replay')).size).toBeLessThan(10e6);
    const { stdout, stderr } = await run({ SPANCHAIN_REPLAY: 'run.replay' });
    expect(stderr).toContain('Replayed 500 model requests');
    expect(Number(stdout)).toBeLessThan(300);
  });

  test('is refused before the app starts where a file is the wrong one, and no file is changed', async (context) => {
    const files = {
      'run.replay': readFileSync(join(ROOT, 'test/middleware/replay/version-2.jsonl'), 'utf8'),
      'old.replay': readFileSync(join(ROOT, 'test/middleware/replay/version-1.jsonl'), 'utf8'),
      'run.jsonl': saved(chat()),
      'app.js': 'console.log("started")',
    };
    const { run, cli, read } = await setUp(context, files);
    const refusals = [
      [() => run('--replay run.jsonl'), 'run.jsonl is a saved run'],
      [() => run('--record app.js'), 'To record to this path, delete the file'],
      [() => run('--save run.replay'), 'run.replay is a recording'],
      [() => cli(['show', 'old.replay']), 'old.replay is a recording'],
      [() => run('--replay none.replay'), 'none.replay does not exist'],
      [() => run('--replay run.replay --record ./run.replay'), 'the same file'],
      [() => run('--live-from 2'), 'add --replay'],
      [() => run('--replay run.replay --live-from 0'), 'counted from 1'],
      [() => run('--replay run.replay --live-from 5'), 'ends with turn 3'],
      [() => run('--replay old.replay --live-from 1'), 'needs a recording of a single run'],
    ];
    for (const [attempt, message] of refusals) {
      expect(await attempt()).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
    }
    expect((await run('--record run.replay')).stderr).toContain('Recorded no call');
    for (const [name, text] of Object.entries(files)) expect(read(name)).toBe(text);
  });

  test("is gated by the manual's recipe, with no provider and no config module", async (context) => {
    const recipe = /### In CI.+?```yaml\n(.+?)```/s.exec(
      readFileSync(join(ROOT, 'docs/guides/saved-runs.md'), 'utf8'),
    )[1];
    const steps = [...recipe.matchAll(/npx spanchain (.*?)(?: > diff\.md)?\n\s+working-directory: (\w+)/g)];
    const agent = (prompt) => `${ASK} await ask('It is ' + new Date() + '. ${prompt}');`;
    const files = { 'before/agent.js': agent('Hi'), 'after/agent.js': agent('Think first') };
    const usageOf = ({ text }) => ({ usage: { inputTokens: text.includes('Think') ? 1400 : 1000, outputTokens: 0 } });
    const { cwd, providerEnv, requests } = await setUp(context, files, usageOf);
    const spanchain = (args, folder) =>
      runNode([join(ROOT, 'dist/cli/main.js'), ...args.split(' ')], { cwd: join(cwd, folder), env: providerEnv });
    await Promise.all(
      ['before', 'after'].map((folder) => spanchain('run --record agent.replay -- node agent.js', folder)),
    );

    const results = [];
    for (const [, args, folder] of steps) results.push(await spanchain(args, folder));
    expect(results.map(({ code }) => code)).toEqual([0, 0, 1]);
    expect(results[2].stdout).toContain(
      '- ❌ `--max-cost-increase 10%`: `$0.00015 → $0.00021, +40%`\n- ✅ `--same-tools`',
    );
    expect(requests).toHaveLength(2);
  });
});

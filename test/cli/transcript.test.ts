import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import manifest from '../../package.json' with { type: 'json' };
import { ASK, servers } from '../node/apps.js';
import { cliWith } from '../runs/files.js';
import { ROOT } from '../support/run-node.js';

const GUIDE = readFileSync(join(ROOT, 'skills/spanchain/SKILL.md'), 'utf8');
const MODULE = { 'package.json': '{ "type": "module" }' };

const PAYING_AGENT = `import { appendFileSync } from 'node:fs';
  import { wrapAgent, wrapTool } from 'spanchain';
  const TOOLS = {
    get_invoice: wrapTool({ name: 'get_invoice' }, ({ id }) => ({ id, dollars: 49.99, terms: 'Net 30. '.repeat(500) })),
    pay: wrapTool({ name: 'pay' }, ({ id, dollars }) => appendFileSync('payments', id + ' ' + dollars + '\\n') ?? 'Paid'),
  };
  const tools = Object.keys(TOOLS).map((name) => ({ type: 'function', function: { name, parameters: {} } }));
  await wrapAgent({ name: 'Payer' }, async () => {
    const messages = [{ role: 'system', content: process.env.POLICY }, { role: 'user', content: 'Pay the invoices.' }];
    for (;;) {
      const body = JSON.stringify({ model: 'gpt-4o-mini', messages, tools });
      const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body };
      const { message } = (await (await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', request)).json()).choices[0];
      if (!message.tool_calls) return;
      messages.push(message);
      for (const { id, function: call } of message.tool_calls) {
        const content = JSON.stringify(await TOOLS[call.name](JSON.parse(call.arguments)));
        messages.push({ role: 'tool', tool_call_id: id, content });
      }
    }
  })();`;

/** Looks each invoice up and pays it. It pays the seventh in cents, unless the system prompt says dollars. */
function payingModel({ body: { messages } }) {
  const turn = messages.length / 2;
  const id = `INV-${Math.ceil(turn / 2)}`;
  if (turn === 30) return 'Done.';
  if (turn % 2 === 1) return { toolCalls: [{ name: 'get_invoice', arguments: { id } }] };
  const dollars = turn === 14 && !messages[0].content.includes('dollars') ? 4999 : 49.99;
  return { toolCalls: [{ name: 'pay', arguments: { id, dollars } }] };
}

describe.concurrent('the guide for coding agents', () => {
  test('is a skill that the package ships', () => {
    const { name, description } = parse(GUIDE.split('---\n')[1]);
    expect(name).toBe('spanchain');
    expect(description).toMatch(/^.{1,1024}$/);
    expect(manifest.files).toContain('skills');
  });

  test('finds a wrong tool argument in 30 turns and resumes from it, in five commands', async (context) => {
    const { provider, providerEnv } = await servers(context, payingModel);
    const { cli, cwd } = cliWith(context, { ...MODULE, 'agent.js': PAYING_AGENT });
    const commands = GUIDE.match(/(?<=^npx spanchain ).*/gm);
    expect(commands).toHaveLength(6);
    const [record, grep, read, readTurn, resume, check] = commands;
    const follow = async (command, values = {}, POLICY = 'Be careful.') => {
      const args = command.split(' ').map((word) => ({ node: process.execPath, ...values })[word] ?? word);
      const { code, stdout, stderr } = await cli(args, { ...providerEnv, POLICY });
      expect(code, stderr).toBe(0);
      return stdout;
    };
    await follow(record);
    expect(provider.requests).toHaveLength(30);

    // Three readers: one knows the wrong amount, one only which invoice was overpaid, and one nothing.
    const [byValue, bySymptom, transcript] = await Promise.all([
      follow(grep),
      follow(grep, { 4999: 'inv-7' }),
      follow(read),
    ]);
    const turnsWithWrongAmount = (text) =>
      text.split(/^(?=Turn )/m).flatMap((block) => (block.includes('"dollars":4999') ? block.match(/\d+/)[0] : []));
    for (const text of [byValue, bySymptom, transcript]) expect(turnsWithWrongAmount(text)).toEqual(['14']);
    expect(transcript.match(/^Turn \d+/gm)).toHaveLength(30);
    expect(transcript.length).toBeLessThan(25_000);

    const [found] = turnsWithWrongAmount(byValue);
    writeFileSync(join(cwd, 'payments'), '');
    const [turn] = await Promise.all([
      follow(readTurn, { 14: found }),
      follow(resume, { 14: found }, 'Amounts are in dollars.'),
    ]);
    expect(turn).toMatch(/result of get_invoice.*"dollars":49\.99.*call pay.*"dollars":4999/s);
    expect(turn).not.toContain('INV-6');
    expect(provider.requests).toHaveLength(30 + 17);
    expect(readFileSync(join(cwd, 'payments'), 'utf8')).toMatch(/^INV-7 49\.99\n/);
    expect(await follow(check, { 14: found })).toContain('{"id":"INV-7","dollars":49.99}');
  });
});

test.concurrent('turns have the numbers that --live-from counts', async (context) => {
  const app = `import { CacheMiddleware, RetryMiddleware, wrapAgent, wrapTool } from 'spanchain'; ${ASK}
    const under = (llms, body) => wrapAgent({ name: 'A', middleware: { llms } }, body)();
    await under([new RetryMiddleware({ backoffBaseSeconds: 0.001 })], () => ask('retried'));
    await ask('fails');
    const cache = new CacheMiddleware();
    await under([cache], () => ask('cached'));
    await under([cache], () => ask('cached'));
    await under([{ name: 'refuse', process: () => Promise.reject(new Error('No')) }], () => ask('refused')).catch(() => {});
    const body = JSON.stringify({ model: 'text-embedding-3-small', input: 'a' });
    await (await fetch(process.env.OPENAI_BASE_URL + '/embeddings', { method: 'POST', body })).json();
    await wrapTool({ name: 'delegate' }, async () => [await ask('fails too'), await ask('inner')])();
    await Promise.all([ask('left'), ask('right')]);
    let release;
    const overtaken = new Promise((resolve) => { release = resolve; });
    const wait = { name: 'wait', process: (ctx, next) => overtaken.then(() => next(ctx)) };
    await Promise.all([under([wait], () => ask('held')), ask('overtakes').then(release)]);
    await ask('last');`;
  const { provider, providerEnv } = await servers(context, ({ index, body }) => {
    const question = body.messages?.[0].content;
    return index === 0 || question?.startsWith('fails') ? { error: { status: 503 } } : `about ${question}`;
  });
  const { cli, json, cwd } = cliWith(context, { ...MODULE, 'app.js': app });
  const run = async (flags) => {
    const args = ['run', '--capture-content', ...flags.split(' '), '--', process.execPath, 'app.js'];
    const { code, stderr } = await cli(args, providerEnv);
    expect(code, stderr).toBe(0);
  };
  const listed = ({ turns }) => turns.map(({ turn, entries }) => `${turn} ${entries[0]?.parts[0].text ?? '?'}`);
  await run('--record run.replay --save run.jsonl');
  const sent = provider.requests.length;
  const [recorded] = await Promise.all([
    json('show', 'run.jsonl', '--transcript'),
    run('--replay run.replay --live-from 9 --save resumed.jsonl'),
  ]);
  const [start, end] = [
    ['1 retried', '2 fails', '3 cached', '3.1 cached', '3.2 refused'],
    ['6 left', '7 right', '8 overtakes', '9 held', '10 last'],
  ];
  expect(listed(recorded)).toEqual([...start, '4 fails too', '5 inner', ...end]);
  expect(provider.requests.slice(sent).map(({ body }) => body.messages[0].content)).toEqual(['held', 'last']);

  // A run that was not recorded has no numbers on its spans, and differs only where middleware changed the order.
  const saved = readFileSync(join(cwd, 'run.jsonl'), 'utf8');
  writeFileSync(join(cwd, 'plain.jsonl'), saved.replaceAll('spanchain.replay.turn', 'app.other'));
  const [resumed, oneTrace, plain] = await Promise.all([
    json('show', 'resumed.jsonl', '--transcript'),
    json('show', 'plain.jsonl', '--transcript', '--trace', recorded.turns.at(-1).traceId),
    json('show', 'plain.jsonl', '--transcript'),
  ]);
  // The call that failed inside the replayed tool has no span, and its number stays out of use.
  expect(listed(resumed).slice(-5)).toEqual(end);
  expect(listed(oneTrace)).toEqual(['10 last']);
  expect(listed(plain).slice(0, 9)).toEqual(listed(recorded).slice(0, 9));
});

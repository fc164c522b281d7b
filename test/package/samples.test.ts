import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { expect, test } from 'vitest';
import { ASK, servers } from '../node/apps.js';
import { PRELOAD, ROOT, runNode, script } from '../support/run-node.js';

/** The first TypeScript block under a heading of the guide to writing middleware, as JavaScript. */
function sample(heading) {
  const text = readFileSync(join(ROOT, 'docs/guides/writing-middleware.md'), 'utf8');
  const [, code] = /```ts(.+?)```/s.exec(text.slice(text.indexOf(`# ${heading}\n`)));
  return transformSync(code, { loader: 'ts' }).code;
}

const run = (env, ...parts) => runNode([...PRELOAD, ...script(parts.join('\n'))], { env });

test.concurrent('a header is added to every request', async (context) => {
  const { provider, env } = await servers(context);
  const calls = `import OpenAI from 'openai';
    const client = new OpenAI();
    const request = { model: 'm', messages: [] };
    await client.chat.completions.create(request);
    await client.chat.completions.stream(request).done();
    await client.embeddings.create({ model: 'e', input: 'Hi' });`;
  await run(env, sample('Add a header to every request'), calls);
  expect(provider.requests.map(({ headers }) => headers['x-tenant'])).toEqual(['acme', 'acme', 'acme']);
});

test.concurrent("the provider's request id is read", async (context) => {
  const { env } = await servers(context, [
    { text: 'Hello', headers: { 'x-request-id': 'req_1' } },
    { error: { status: 500 }, headers: { 'x-request-id': 'req_2' } },
  ]);
  const { stdout } = await run(env, sample('Only watch calls'), ASK, 'await ask(); await ask();');
  expect(stdout).toBe('ok req_1\nerror req_2\n');
});

test.concurrent('a format of your own gets spans and cost', async (context) => {
  const reply = JSON.stringify({ text: 'Hello', stopped: 'done', tokens: { read: 1e6, written: 1e6 } });
  const { provider, receiver, env } = await servers(context, ({ body }) => ({
    raw: { chunks: [body.live ? `data: ${reply}\n\n` : reply] },
  }));
  const calls = `for (const live of [false, true]) {
    const body = JSON.stringify({ engine: 'acme-1', live });
    await (await fetch('${provider.url}/v2/generate', { method: 'POST', body })).text();
  }`;
  await run(env, sample('Teach spanchain another API'), calls);
  expect(receiver.spans.map(({ name }) => name)).toEqual(['chat acme-1', 'chat acme-1']);
  expect(receiver.total('spanchain.cost')).toBe(6);
});

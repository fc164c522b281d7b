import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { CacheMiddleware, callOf, ReplayMiddleware, wrapAgent, wrapFetch } from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { passThrough, provide, toArray } from '../../support/calls.js';
import { makeApp } from '../../support/run-node.js';

const ESTIMATED = 'spanchain.usage.estimated';
const INPUT = 'gen_ai.usage.input_tokens';
const OUTPUT = 'gen_ai.usage.output_tokens';
const OPENAI = 'https://api.openai.com/v1';
const UNKNOWN = 'https://llm.example.com/v1';
const ASK = { model: 'gpt-4o', messages: [{ role: 'user', content: 'abc '.repeat(100) }], stream: true };
const REPLY = { text: ['Grüße ', ...Array(99).fill('abc ')], usage: { inputTokens: 40, outputTokens: 7 } };

/** A capture wraps the global one, which would make each redirected request a second call. */
const plainFetch = fetch;

/** A client that believes that it talks to `baseURL`. Every request goes to the scripted provider. */
function client(provider, baseURL, options = {}, defaultQuery = {}) {
  const redirected = (_url, init) => plainFetch(`${provider.openaiUrl}/chat/completions`, init);
  return new OpenAI({ apiKey: 'k', baseURL, defaultQuery, fetch: wrapFetch(redirected, options) }).chat.completions;
}
const choicesOf = async (stream) => (await toArray(stream)).map(({ choices }) => choices);

describe.each([[[]], [[passThrough]]])('with the middleware %j', (middleware) => {
  test.each([
    [OPENAI, {}, {}, true],
    ['https://eu.api.openai.com/v1', {}, {}, true],
    ['https://acme.openai.azure.com/openai/v1', {}, {}, true],
    ['https://acme.openai.azure.com/openai/deployments/a', {}, { 'api-version': '2024-10-21' }, true],
    ['https://acme.openai.azure.com/openai/deployments/a', {}, { 'api-version': '2024-06-01' }, false],
    ['https://api.mistral.ai/v1', {}, {}, false],
    [UNKNOWN, {}, {}, false],
    [UNKNOWN, { gateways: { 'llm.example.com': 'openai' } }, {}, false],
    [OPENAI, { streamUsage: false }, {}, false],
  ])('%s with %j and %j is asked for usage: %s', async (baseURL, options, query, isAsked) => {
    const provider = await provide(() => REPLY);
    const bare = await choicesOf(new OpenAI({ apiKey: 'k', baseURL: provider.openaiUrl }).chat.completions.create(ASK));
    const { result, spans } = await captureTelemetry(() =>
      choicesOf(client(provider, baseURL, { ...options, middleware }, query).create(ASK)),
    );
    expect(result).toEqual(bare);
    expect(provider.requests[1].body).toEqual({ ...ASK, ...(isAsked && { stream_options: { include_usage: true } }) });
    expect([spans[0].attributes[INPUT], spans[0].attributes[ESTIMATED]]).toEqual(
      isAsked ? [40, undefined] : [104, true],
    );
  });

  test.each([
    [{ include_usage: true }, { include_usage: true }, true],
    [{ include_usage: false }, { include_usage: false }, false],
    [{ include_obfuscation: false }, { include_obfuscation: false, include_usage: true }, false],
  ])("the app's own stream_options %j are sent as %j", async (stream_options, sent, getsUsage) => {
    const provider = await provide([REPLY]);
    const chunks = await toArray(
      client(provider, OPENAI, { middleware, streamUsage: undefined }).create({ ...ASK, stream_options }),
    );
    expect(provider.requests[0].body.stream_options).toEqual(sent);
    expect(chunks.some(({ usage }) => usage)).toBe(getsUsage);
  });

  test.each(['break', 'abort'])('a stream that was asked for usage is closed by %s, and is estimated', async (how) => {
    const provider = await provide([{ text: Array(2000).fill('abc '), chunkDelaySeconds: 0.001 }]);
    const { spans } = await captureTelemetry(async () => {
      const stream = await client(provider, OPENAI, { middleware }).create(ASK);
      let count = 0;
      for await (const _ of stream) {
        if (++count < 20) continue;
        if (how === 'break') break;
        stream.controller.abort();
      }
    });
    expect(await provider.requests[0].closedEarly).toBe(true);
    expect(spans).toMatchObject([
      { attributes: { 'spanchain.outcome': 'cancelled', [ESTIMATED]: true, [INPUT]: 104 } },
    ]);
    expect(spans[0].attributes[OUTPUT]).toBeGreaterThanOrEqual(19);
  });

  test("Anthropic's placeholder gives way to an estimate when the app breaks after 600 words", async () => {
    const provider = await provide([{ text: [...Array(600).fill('word '), 'END'], usage: { inputTokens: 40 } }]);
    const upToTheEnd = async (...args) => {
      const text = await (await plainFetch(...args)).text();
      const start = Buffer.from(text.slice(0, text.lastIndexOf('event:', text.indexOf('END'))));
      return new Response(new ReadableStream({ start: (body) => body.enqueue(start) }));
    };
    const { messages } = new Anthropic({
      apiKey: 'k',
      baseURL: provider.url,
      fetch: wrapFetch(upToTheEnd, { middleware }),
    });
    const { spans } = await captureTelemetry(async () => {
      let words = 0;
      for await (const { delta } of await messages.create({ ...ASK, model: 'claude-opus-5-5', max_tokens: 9000 })) {
        if (delta && ++words === 600) break;
      }
    });
    expect(spans[0].attributes).toMatchObject({
      [INPUT]: 40,
      [OUTPUT]: 750,
      [ESTIMATED]: true,
      'spanchain.cost.usd': 0.01516,
    });
  });
});

test.each([
  ['a cache', () => [new CacheMiddleware()]],
  ['a recording', (file) => [new ReplayMiddleware({ path: file })]],
])('%s matches with or without the added option, and gives the app no extra chunk', async (_, storeAt) => {
  for (const order of [
    [false, undefined],
    [undefined, false],
  ]) {
    using app = makeApp();
    const provider = await provide(() => REPLY);
    const file = join(app.folder, 'run.replay');
    const kept = storeAt(file);
    const results = [];
    for (const [index, streamUsage] of order.entries()) {
      const middleware =
        index > 0 && kept[0] instanceof ReplayMiddleware
          ? [new ReplayMiddleware({ path: file, mode: 'replay' })]
          : kept;
      results.push(
        (await captureTelemetry(() => choicesOf(client(provider, OPENAI, { middleware, streamUsage }).create(ASK))))
          .result,
      );
    }
    expect(provider.requests).toHaveLength(1);
    expect(results[1]).toEqual(results[0]);
    expect(results[1].filter((choices) => choices.length === 0)).toEqual([]);
  }
});

test('the added chunk is taken out wherever the reads are cut, and every other byte stays', async () => {
  const frame = (fields) => `data: ${JSON.stringify({ id: 'c', ...fields })}\n\n`;
  const answer = frame({ choices: [{ index: 0, delta: { content: 'Grüße' }, finish_reason: 'stop' }], usage: null });
  const added = frame({ choices: [], usage: { prompt_tokens: 1, completion_tokens: 2 } });
  const bytes = Buffer.from(`${answer}${added}data: [DONE]\n\n`);
  const ends = [0, Buffer.byteLength(answer), Buffer.byteLength(answer + added), bytes.length];
  for (let cut = 1; cut < bytes.length; cut++) {
    const cuts = [...new Set([...ends, cut])].sort((a, b) => a - b);
    const reads = cuts.slice(1).map((end, index) => bytes.subarray(cuts[index], end));
    const headers = { 'content-type': 'text/event-stream' };
    const send = wrapFetch(async () => new Response(ReadableStream.from(reads), { headers }), { streamUsage: true });
    const response = await send('http://127.0.0.1:9/v1/chat/completions', {
      method: 'POST',
      body: JSON.stringify(ASK),
    });
    expect(await response.text()).toBe(`${answer}data: [DONE]\n\n`);
  }
});

describe('an estimate', () => {
  test("is marked on the span, the agents' totals, the counters and the call, and is no GenAI metric", async () => {
    const provider = await provide(() => REPLY);
    const seen = [];
    const note = (ctx, response) => void seen.push([callOf(ctx).costIsEstimated, callOf(ctx).costUsd, response?.usage]);
    const ask = () => toArray(client(provider, UNKNOWN, { hooks: { onLlmEnd: note } }).create(ASK));
    const inner = wrapAgent({ name: 'Inner' }, ask);
    const { spans, metrics } = await captureTelemetry(
      wrapAgent(
        { name: 'Outer', middleware: { agents: [{ process: (ctx, next) => next(ctx).finally(() => note(ctx)) }] } },
        () => inner(),
      ),
    );

    const usd = (104 * 2.5 + 102 * 10) / 1e6;
    expect(spans.map(({ attributes }) => attributes[ESTIMATED])).toEqual([true, true, true]);
    expect(spans[0].attributes).toMatchObject({
      'spanchain.total.output_tokens': 102,
      'spanchain.total.cost_usd': expect.closeTo(usd, 9),
    });
    expect(metrics.values('spanchain.tokens', { [ESTIMATED]: true })).toEqual([104, 102]);
    expect(metrics.values('spanchain.cost', { [ESTIMATED]: true })).toEqual([expect.closeTo(usd, 9)]);
    expect(metrics.values('gen_ai.client.token.usage')).toEqual([]);
    expect(seen).toHaveLength(2);
    for (const each of seen) expect(each).toEqual([true, expect.closeTo(usd, 9), undefined]);
  });

  test('is the same whether or not the frames are parsed', async () => {
    const text = ['Hi', '你好，世界', ' "quoted"\n', ' and more'];
    const provider = await provide(() => ({ text, toolCalls: [{ name: 'search', arguments: { q: 'a "b" c' } }] }));
    const outputs = [];
    for (const middleware of [[], [passThrough]]) {
      const { spans } = await captureTelemetry(() => toArray(client(provider, UNKNOWN, { middleware }).create(ASK)));
      outputs.push(spans[0].attributes[OUTPUT]);
    }
    expect(outputs).toEqual([13, 13]);
  });

  test('counts an inline image as an attachment, and not by its bytes', async () => {
    const provider = await provide([REPLY]);
    const content = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(400_000)}` } }];
    const { spans } = await captureTelemetry(() =>
      toArray(client(provider, UNKNOWN).create({ ...ASK, messages: [{ role: 'user', content }] })),
    );
    expect(spans[0].attributes[INPUT]).toSatisfy((tokens) => tokens >= 1000 && tokens < 1020);
  });

  test('is marked on what a cache has saved', async () => {
    const completions = client(await provide([REPLY]), UNKNOWN, { middleware: [new CacheMiddleware()] });
    const { spans, metrics } = await captureTelemetry(async () => [
      await toArray(completions.create(ASK)),
      await toArray(completions.create(ASK)),
    ]);
    expect(spans[1].attributes).toMatchObject({ [ESTIMATED]: true, 'spanchain.saved.input_tokens': 104 });
    expect(metrics.values('spanchain.cost.saved', { [ESTIMATED]: true })).toEqual([
      spans[0].attributes['spanchain.cost.usd'],
    ]);
  });

  test('lets a repeated call be found, but claims no waste', async () => {
    const completions = client(await provide(() => REPLY), UNKNOWN);
    const twice = wrapAgent({ name: 'Bot' }, async () => [
      await toArray(completions.create(ASK)),
      await toArray(completions.create(ASK)),
    ]);
    const { findings } = await captureTelemetry(twice);
    expect(findings.map(({ kind, wastedUsd }) => [kind, wastedUsd])).toEqual([['repeated_call', undefined]]);
  });
});

test('below fetch, usage cannot be asked for, and is estimated', async () => {
  const provider = await provide([REPLY]);
  const { spans } = await captureTelemetry(
    async () => {
      const sent = request(`${provider.openaiUrl}/chat/completions`, { method: 'POST' }).end(JSON.stringify(ASK));
      await text((await once(sent, 'response'))[0]);
    },
    { streamUsage: true },
  );
  expect(provider.requests[0].body).toEqual(ASK);
  expect(spans[0].attributes).toMatchObject({ [INPUT]: 104, [OUTPUT]: 102, [ESTIMATED]: true });
});

test('an empty field before the text of a chunk does not hide that text from the estimate', async () => {
  const frame = (delta, finish_reason?) =>
    `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;
  const chunks = [...Array(200).fill(frame({ content: '', reasoning: 'word' })), frame({}, 'stop'), 'data: [DONE]\n\n'];
  const provider = await provide([{ raw: { headers: { 'content-type': 'text/event-stream' }, chunks } }]);
  const { spans } = await captureTelemetry(async () => toArray(await client(provider, UNKNOWN).create(ASK)));
  expect(spans[0].attributes).toMatchObject({ [ESTIMATED]: true, [OUTPUT]: 200 });
});

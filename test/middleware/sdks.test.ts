import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import {
  CacheMiddleware,
  CircuitBreakerMiddleware,
  InMemoryRecorder,
  RateLimitMiddleware,
  RetryMiddleware,
  TimeoutMiddleware,
  wrapAgent,
  wrapFetch,
} from 'spanchain';
import { ManualClock } from 'spanchain/testing';
import { describe, expect, test, vi } from 'vitest';
import { provide, toArray } from '../support/calls.js';
import { registerSdk } from '../support/otel-sdk.js';
import { ANTHROPIC, CHAT, GEMINI, ONE_PER_FORMAT, RESPONSES, setUp } from '../wire/sdks.js';

const ASK = { model: 'm', messages: [{ role: 'user', content: 'Hi' }] };
const until = (condition) => vi.waitUntil(condition, { timeout: 20_000, interval: 5 });

function retrying(options = {}) {
  const clock = new ManualClock({ auto: true });
  return { sleeps: clock.sleeps, retry: new RetryMiddleware({ ...options, clock }) };
}

async function openai(script, middleware, clientOptions = {}) {
  const { openaiUrl: baseURL, requests } = await provide(script);
  const recorder = new InMemoryRecorder();
  const client = new OpenAI({
    apiKey: 'a',
    baseURL,
    fetch: wrapFetch(fetch, { middleware, recorder }),
    ...clientOptions,
  });
  const ask = (fields = {}, options = {}) => client.chat.completions.create({ ...ASK, ...fields }, options);
  return { client, ask, requests, recorder };
}

describe.each(ONE_PER_FORMAT)('$name', (sdk) => {
  describe.each(['plain', 'frames'])('%s', (call) => {
    test('with maxRetries 2 and the SDK at its defaults, a 500 costs three requests and is the error of the SDK', async () => {
      const script = () => ({ error: { status: 500, message: 'Broken' } });
      const app = await setUp(sdk, script, [retrying({ maxRetries: 2 }).retry]);
      const error = await app[call]().catch((thrown) => thrown);
      expect(app.requests).toHaveLength(3);
      expect(error).toMatchObject({ status: 500, message: expect.stringContaining('Broken') });
      expect(error.constructor.name).toBe(sdk === GEMINI ? 'ApiError' : 'InternalServerError');
    });

    test.each([
      ['a lost connection', { drop: true }],
      ['an error inside a 200', { text: 'No', breakStream: { how: 'error' } }],
      ['a reply that is cut before its output', { text: 'No', breakStream: { how: 'cut' } }],
    ])('%s is retried unseen, and only the answer is cached', async (_, fault) => {
      const { retry, sleeps } = retrying();
      const app = await setUp(sdk, [fault, 'Hello'], [retry, new CacheMiddleware()]);
      const answer = await app[call]();
      expect(JSON.stringify(answer)).toMatch(/^(?!.*Overloaded).*Hello/);
      expect([await app[call](), sleeps, app.requests.length]).toEqual([answer, [1], 2]);
    });

    test('reasoning, text, a tool call and usage replay and coalesce exactly, and 30 tokens are billed once', async () => {
      const reply = {
        reasoning: ['Hm', '.'],
        text: ['Hel', 'lo'],
        toolCalls: [{ name: 'weather', arguments: { city: 'Oslo' } }],
        usage: { inputTokens: 20, outputTokens: 10 },
      };
      const provider = await provide([reply, reply]);
      const recorder = new InMemoryRecorder();
      const app = sdk.connect(provider.url, wrapFetch(fetch, { middleware: [new CacheMiddleware()], recorder }));
      const [live, coalesced] = await Promise.all([app[call](), app[call]()]);
      expect(JSON.stringify(live)).toMatch(/Oslo/);
      expect([coalesced, await app[call](), provider.requests.length]).toEqual([live, live, 1]);
      expect(recorder.values('spanchain.tokens')).toEqual([20, 10]);
    });

    test('an open circuit is an error of the SDK that it does not retry', async () => {
      const middleware = [retrying().retry, new CircuitBreakerMiddleware({ failureThreshold: 1 })];
      const app = await setUp(sdk, [{ error: { status: 500 } }], middleware);
      await expect(app[call]()).rejects.toMatchObject({ status: 503, message: expect.stringContaining('circuit') });
      expect(app.requests).toHaveLength(1);
    });

    test('a timeout closes the connection, and is retried', async () => {
      const clock = new ManualClock();
      const middleware = [retrying().retry, new TimeoutMiddleware({ attemptSeconds: 5, clock })];
      const app = await setUp(sdk, [{ text: 'No', breakStream: { how: 'hang' } }, 'Hello'], middleware);
      const answer = app[call]();
      await until(() => app.requests[0]);
      await clock.advance(5);
      expect(JSON.stringify(await answer)).toContain('Hello');
      expect(await app.requests[0].closedEarly).toBe(true);
    });
  });

  test('one chunk and then silence, with an idle limit of 0.2 s: an error, the span ended, the slot freed', async () => {
    const otel = registerSdk();
    const middleware = [
      new RateLimitMiddleware({ maxConcurrent: 1 }),
      new TimeoutMiddleware({ firstChunkSeconds: 30, idleSeconds: 0.2 }),
    ];
    const app = await setUp(
      sdk,
      [{ text: ['a', 'b'], breakStream: { how: 'hang', afterChunks: 1 } }, 'Next'],
      middleware,
    );
    await expect(app.frames()).rejects.toThrow('gave no further output for 0.2 s');
    expect([(await app.plain()).text, await app.requests[0].closedEarly]).toEqual(['Next', true]);
    expect((await otel.spans(2))[0].attributes['error.type']).toBe('timeout');
  });
});

describe('retry', () => {
  test('an overloaded_error after output is an error of the SDK, neither retried nor cached', async () => {
    const { retry, sleeps } = retrying();
    const broken = { text: ['a', 'b'], breakStream: { how: 'error', afterChunks: 1 } };
    const app = await setUp(ANTHROPIC, [broken, 'Hello'], [new CacheMiddleware(), retry]);
    await expect(app.frames()).rejects.toBeInstanceOf(Anthropic.APIError);
    expect([(await app.streamed()).text, sleeps]).toEqual(['Hello', []]);
  });

  test.each([CHAT, RESPONSES])('$name: a stream that ends with no terminal event is not cached', async (sdk) => {
    const short = { text: ['a', 'b'], breakStream: { how: 'end', afterChunks: 1 } };
    const app = await setUp(sdk, [short, 'Hello'], [new CacheMiddleware()]);
    await app.frames();
    expect(JSON.stringify(await app.frames())).toContain('Hello');
  });

  test('a 200 whose body is {"error":{"code":429}} is an error span, and is not cached', async () => {
    const otel = registerSdk();
    const raw = { headers: { 'content-type': 'application/json' }, chunks: ['{"error":{"code":429}}'] };
    const { ask } = await openai([{ raw }, 'Hello'], [new CacheMiddleware()]);
    expect(await ask()).toEqual({ error: { code: 429 } });
    expect((await ask()).choices[0].message.content).toBe('Hello');
    expect((await otel.spans(2)).map(({ status }) => status.code)).toEqual([2, 0]);
  });

  test('retry-after-ms: 1500 with retry-after: 2 waits 1.5 s', async () => {
    const { retry, sleeps } = retrying();
    const headers = { 'retry-after-ms': '1500', 'retry-after': '2' };
    await (await openai([{ error: { status: 429 }, headers }, 'Hello'], [retry])).ask();
    expect(sleeps).toEqual([1.5]);
  });

  test("Gemini's RetryInfo is the wait", async () => {
    const { retry, sleeps } = retrying();
    const details = [{ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '45.8s' }];
    await (await setUp(GEMINI, [{ error: { status: 429, details } }, 'Hello'], [retry])).plain();
    expect(sleeps).toEqual([45.8]);
  });

  test.each([
    ['insufficient_quota', { error: { status: 429, code: 'insufficient_quota' } }, null],
    ['a wait of a day', { error: { status: 429 }, headers: { 'retry-after': '86400' } }, '86400'],
    ['x-should-retry: false', { error: { status: 429 }, headers: { 'x-should-retry': 'false' } }, null],
  ])("%s fails at once with the provider's own reply", async (_, reply, wait) => {
    const { retry, sleeps } = retrying();
    const { ask, requests } = await openai([reply], [retry, new RateLimitMiddleware()]);
    const error = await ask().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(OpenAI.RateLimitError);
    expect([requests.length, sleeps, error.requestID]).toEqual([1, [], 'req_1']);
    expect(['retry-after', 'x-should-retry'].map((name) => error.headers.get(name))).toEqual([wait, 'false']);
  });

  test("without it in the chain, the SDK's own retries stay", async () => {
    const busy = { error: { status: 500 }, headers: { 'retry-after-ms': '1' } };
    const { ask, requests } = await openai([busy, busy, 'Hello'], [new CacheMiddleware()]);
    await ask();
    expect(requests).toHaveLength(3);
  });

  test("connection errors do not multiply with the SDK's retries either", async () => {
    const { ask, requests } = await openai(() => ({ drop: true }), [retrying({ maxRetries: 2 }).retry], {
      maxRetries: 1,
    });
    await expect(ask()).rejects.toBeInstanceOf(OpenAI.APIConnectionError);
    expect(requests).toHaveLength(3);
  });

  test('a discarded reply is read to its end or cancelled, even if the server would keep it open', async () => {
    const frame = 'data: {"error":{"type":"server_error","message":"Broken"}}\n\n';
    const released = [];
    const replies = [
      [500, { pull: (body) => body.close(released.push('read')) }],
      [200, { start: (body) => body.enqueue(Buffer.from(frame)), cancel: () => void released.push('cancelled') }],
      [400, { start: (body) => body.close() }],
    ].map(([status, source]) => new Response(new ReadableStream(source, { highWaterMark: 0 }), { status }));
    const fetch = wrapFetch(async () => replies.shift(), { middleware: [retrying().retry] });
    await expect(CHAT.connect('http://127.0.0.1:9', fetch).frames()).rejects.toMatchObject({ status: 400 });
    expect(released).toEqual(['read', 'cancelled']);
  });
});

describe('cache', () => {
  test('any field, another key or another header is another entry', async () => {
    const { client, ask, requests } = await openai(() => 'Hello', [new CacheMiddleware()]);
    const variants = [
      () => ask({ reasoning_effort: 'low' }),
      () => ask({ reasoning_effort: 'high' }),
      () => ask({ unheard_of: 1 }),
      () => ask({ unheard_of: 2 }),
      () => ask(),
      () => ask({}, { headers: { 'x-tenant': 'b' } }),
      () => client.withOptions({ apiKey: 'b' }).chat.completions.create(ASK),
    ];
    for (const variant of [...variants, ...variants]) await variant();
    expect(requests).toHaveLength(variants.length);
  });

  test("another server or key is another entry under a user's key function too", async () => {
    const middleware = [new CacheMiddleware({ key: () => 'same' })];
    const [a, b] = [await openai(() => 'A', middleware), await openai(() => 'B', middleware)];
    await a.ask();
    await a.ask({ temperature: 0 });
    await a.client.withOptions({ apiKey: 'b' }).chat.completions.create(ASK);
    await b.ask();
    expect([a.requests.length, b.requests.length]).toEqual([2, 1]);
  });

  test.each([{ conversation: 'conv_1' }, { background: true }])('a call with %o is never cached', async (fields) => {
    const { client, requests } = await openai(() => 'Hello', [new CacheMiddleware()]);
    for (const _ of [1, 2]) await client.responses.create({ model: 'm', input: 'Hi', ...fields });
    expect(requests).toHaveLength(2);
  });

  test('a store gets no credential and no cookie', async () => {
    const store = new Map();
    const reply = { text: 'Hello', headers: { 'set-cookie': 'id=secret' } };
    await (await openai([reply], [new CacheMiddleware({ store })], { apiKey: 'secret' })).ask();
    expect(JSON.stringify([...store])).toMatch(/^(?!.*secret).*Hello/);
  });

  test('a shared stream outlives the abort of its first caller', async () => {
    const clock = new ManualClock();
    const { openaiUrl: baseURL, requests } = await provide([{ text: ['Hel', 'lo'], chunkDelaySeconds: 1 }], { clock });
    const fetch = wrapFetch(globalThis.fetch, { middleware: [new CacheMiddleware()] });
    const ask = () => new OpenAI({ apiKey: 'a', baseURL, fetch }).chat.completions.create({ ...ASK, stream: true });
    const [first, second] = await Promise.all([ask(), ask()]);
    const chunks = toArray(second);
    first.controller.abort();
    await clock.advance(2);
    expect((await chunks).map(({ choices }) => choices[0].delta.content ?? '').join('')).toBe('Hello');
    expect(requests).toHaveLength(1);
  });

  test('embeddings are cached', async () => {
    const { client, requests } = await openai(() => ({}), [new CacheMiddleware()]);
    const embed = () => client.embeddings.create({ model: 'm', input: 'Hi' });
    expect([await embed(), requests.length]).toEqual([await embed(), 1]);
  });
});

describe('rate limit', () => {
  test('100 tokens a minute and five 40-token calls at once: two start', async () => {
    const clock = new ManualClock();
    const reply = { text: 'Hello', usage: { inputTokens: 10, outputTokens: 30 } };
    const { ask, requests } = await openai(() => reply, [new RateLimitMiddleware({ tokensPerMinute: 100, clock })]);
    const calls = Array.from({ length: 5 }, () => ask({ max_tokens: 30 }));
    await Promise.all(calls.slice(0, 2));
    expect(requests).toHaveLength(2);
    await clock.advance(120);
    await Promise.all(calls);
  });

  test.each(['abort', 'break'])('with limit 1, B starts at the %s of streaming A', async (how) => {
    const hanging = { text: ['a', 'b'], breakStream: { how: 'hang', afterChunks: 1 } };
    const { ask, requests, recorder } = await openai([hanging, 'B'], [new RateLimitMiddleware({ maxConcurrent: 1 })]);
    const a = await ask({ stream: true });
    const b = ask().then(({ choices }) => choices[0].message.content);
    const reader = a[Symbol.asyncIterator]();
    await reader.next();
    await new ManualClock().advance(0);
    await (how === 'abort' ? a.controller.abort() : reader.return());
    expect([await b, await requests[0].closedEarly]).toEqual(['B', true]);
    expect(recorder.values('spanchain.rate_limit.wait', { 'spanchain.rate_limit.limit': 'concurrency' })).toHaveLength(
      1,
    );
  });

  const left = (limit, remaining, reset) => ({
    [`x-ratelimit-remaining-${limit}`]: remaining,
    [`x-ratelimit-reset-${limit}`]: reset,
  });
  test.each([
    [left('requests', '0', '6s'), [6]],
    [left('tokens', '0', '1500ms'), [1.5]],
    [left('requests', '5', '6s'), []],
    [left('requests', '-1', '6'), []],
    [left('requests', '0', '0'), []],
    [left('requests', '0', 'soon'), []],
    [left('requests', '0', '24h'), []],
  ])('after the headers %j, the next call waits %j s', async (headers, waits) => {
    for (const call of ['plain', 'frames']) {
      const clock = new ManualClock({ auto: true });
      const app = await setUp(CHAT, [{ text: 'A', headers }, 'B'], [new RateLimitMiddleware({ clock })]);
      await app[call]();
      await app[call]();
      expect(clock.sleeps).toEqual(waits);
    }
  });

  test('a cached reply does not repeat the pause of its headers', async () => {
    const clock = new ManualClock({ auto: true });
    const middleware = [new RateLimitMiddleware({ clock }), new CacheMiddleware()];
    const { ask } = await openai([{ text: 'A', headers: left('requests', '0', '6s') }], middleware);
    for (const _ of [1, 2, 3]) await ask();
    expect(clock.sleeps.filter((seconds) => seconds > 1)).toEqual([6]);
  });

  test('a full queue is a RateLimitError that names the option', async () => {
    const { ask, requests } = await openai(['A'], [new RateLimitMiddleware({ maxPerSecond: 0.001, maxQueue: 0 })]);
    await ask();
    const error = await ask().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(OpenAI.RateLimitError);
    expect([error.code, error.message, requests.length]).toEqual([
      'rate_limit_queue_full',
      expect.stringContaining('maxQueue'),
      1,
    ]);
  });

  test('one limiter on two wrappers and on the agent takes one slot', async () => {
    const middleware = [new RateLimitMiddleware({ maxConcurrent: 1 })];
    const { url } = await provide(['Hello']);
    const { plain } = CHAT.connect(url, wrapFetch(wrapFetch(fetch, { middleware }), { middleware }));
    expect((await wrapAgent({ name: 'Bot', middleware: { llms: middleware } }, plain)()).text).toBe('Hello');
  });
});

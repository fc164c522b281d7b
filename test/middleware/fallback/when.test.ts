import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import {
  CacheMiddleware,
  CircuitBreakerMiddleware,
  FallbackMiddleware,
  RetryMiddleware,
  TimeoutMiddleware,
  wrapFetch,
} from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { warnings } from '../../frameworks/support.js';
import { provide } from '../../support/calls.js';
import { ANTHROPIC, CHAT, GEMINI, onEvent, RESPONSES } from '../../wire/sdks.js';
import { DOWN, eventsOf, MODELS, targetAt, twoProviders } from './providers.js';

const SDKS = { 'openai-chat': CHAT, 'openai-responses': RESPONSES, anthropic: ANTHROPIC, gemini: GEMINI };
const connect = ({ first, fetch }, from = 'openai-chat') => SDKS[from].connect(first.url, fetch, MODELS[from]);
const params = { model: 'gpt-4o-mini', messages: [{ role: 'user', content: 'Hi' }] };
const openaiOn = ({ first, fetch }, options = {}) =>
  new OpenAI({ apiKey: 'first-key', baseURL: first.openaiUrl, fetch, ...options }).chat.completions;

describe.each(['plain', 'streamed'])('a %s call', (shape) => {
  test.each([
    ['overloaded', { error: { status: 503, code: 'overloaded' } }],
    ['insufficient_quota', { error: { status: 429, code: 'insufficient_quota' } }],
    ['a dropped connection', { drop: true }],
    ['a reply that is cut before any output', { text: 'Lost', breakStream: { how: 'cut' } }],
    ['an error under status 200', { text: 'Lost', breakStream: { how: 'error' } }],
    ['a timeout', { delaySeconds: 3600 }],
  ])('falls back on %s', async (name, failure) => {
    const inner = name === 'a timeout' ? [new TimeoutMiddleware({ attemptSeconds: 1 })] : [];
    const providers = await twoProviders('anthropic', [failure], ['Saved'], { inner });
    expect(await connect(providers)[shape]()).toMatchObject({ text: 'Saved', finish: 'stop' });
    expect(providers.first.requests).toHaveLength(1);
  });

  test.each([400, 401, 404])('does not fall back on status %i', async (status) => {
    const providers = await twoProviders('anthropic', [{ error: { status } }], ['Saved']);
    await expect(connect(providers)[shape]()).rejects.toMatchObject({ status });
    expect(providers.target.requests).toEqual([]);
  });

  test('`when` decides in place of the rule', async () => {
    const when = (error, isOutage) => isOutage || error.status === 401;
    const providers = await twoProviders('gemini', [{ error: { status: 401 } }], ['Saved'], { when });
    expect((await connect(providers)[shape]()).text).toBe('Saved');
  });

  test.each(Object.keys(SDKS))("gives an app on %s its own provider's error when all fail", async (from) => {
    const to = from === 'gemini' ? 'anthropic' : 'gemini';
    const providers = await twoProviders(to, () => DOWN, [
      { error: { status: 500, message: 'The fallback target too' } },
    ]);
    const telemetry = await captureTelemetry(async () => {
      const error = await connect(providers, from)
        [shape]()
        .catch((thrown) => thrown);
      expect(error).toMatchObject({ status: 503, message: expect.stringContaining('The first is down') });
      if (from !== 'gemini')
        expect(error).toBeInstanceOf((from === 'anthropic' ? Anthropic : OpenAI).InternalServerError);
    });
    expect([providers.first.requests.length, providers.target.requests.length]).toEqual([1, 1]);
    expect(eventsOf(telemetry, 'spanchain.fallback.exhausted')).toHaveLength(1);
    expect(telemetry.spans).toMatchObject([{ attributes: { 'gen_ai.request.model': MODELS[from] } }]);
  });

  test('goes on to the next fallback target, whatever the one before failed with', async () => {
    const [first, second, third] = await Promise.all(
      [[DOWN], [{ error: { status: 401 } }], ['Saved']].map((script) => provide(script)),
    );
    const targets = [targetAt(second, 'anthropic'), targetAt(third, 'gemini')];
    const client = connect({ first, fetch: wrapFetch(fetch, { middleware: [new FallbackMiddleware({ targets })] }) });
    const telemetry = await captureTelemetry(async () => expect((await client[shape]()).text).toBe('Saved'));
    expect(eventsOf(telemetry, 'spanchain.fallback')).toMatchObject([
      { 'spanchain.fallback.from': 'gpt-4o-mini', 'spanchain.fallback.to': MODELS.anthropic },
      { 'spanchain.fallback.from': MODELS.anthropic, 'spanchain.fallback.to': MODELS.gemini },
    ]);
  });

  test.each(Object.keys(SDKS))('on %s, asks another model of the same provider with the same key', async (from) => {
    const first = await provide([DOWN, 'Saved'], { strict: true });
    const middleware = [new FallbackMiddleware({ targets: [{ model: 'smaller' }] })];
    const client = connect({ first, fetch: wrapFetch(fetch, { middleware }) }, from);
    expect((await client[shape]()).text).toBe('Saved');
    const [before, after] = first.requests.map(({ path, text, headers }) =>
      JSON.stringify([path, JSON.parse(text), headers.authorization, headers['x-api-key']]),
    );
    expect(JSON.parse(after)).toEqual(JSON.parse(before.replace(MODELS[from], 'smaller')));
  });

  test('with a breaker, a provider that is down is no longer asked, and the fallback target is retried by itself', async () => {
    const inner = [
      new RetryMiddleware({ maxRetries: 1, backoffBaseSeconds: 0.001 }),
      new CircuitBreakerMiddleware({ failureThreshold: 2, openSeconds: 3600 }),
    ];
    const providers = await twoProviders('anthropic', () => DOWN, [DOWN, 'One', 'Two'], { inner });
    const telemetry = await captureTelemetry(async () => {
      for (const text of ['One', 'Two']) expect((await connect(providers)[shape]()).text).toBe(text);
    });
    expect(providers.first.requests).toHaveLength(2);
    expect(eventsOf(telemetry, 'spanchain.fallback').at(-1)['spanchain.fallback.reason']).toBe('circuit_open');
  });

  test.each(['outer', 'inner'])(
    "an %s cache does not keep a fallback target's answer as the first model's",
    async (place) => {
      const providers = await twoProviders('anthropic', [DOWN, 'Own'], ['Saved'], { [place]: [new CacheMiddleware()] });
      for (const text of ['Saved', 'Own', 'Own']) expect((await connect(providers)[shape]()).text).toBe(text);
    },
  );

  test('has one span, which names who answered and prices its tokens', async () => {
    const usage = { inputTokens: 1000, cacheReadTokens: 200, outputTokens: 100 };
    const providers = await twoProviders(
      'anthropic',
      [{ error: { status: 503, code: 'overloaded' } }],
      [{ text: 'Saved', usage }],
    );
    const telemetry = await captureTelemetry(async () => expect((await connect(providers)[shape]()).input).toBe(1000));
    expect(telemetry.spans).toHaveLength(1);
    expect(telemetry.spans[0].attributes).toMatchObject({
      'gen_ai.response.model': 'claude-sonnet-4-5',
      'gen_ai.usage.input_tokens': 1000,
      'spanchain.attempts': 2,
      'spanchain.cost.usd': expect.closeTo((800 * 3 + 200 * 0.3 + 100 * 15) / 1e6, 9),
    });
    const labels = {
      'spanchain.fallback.from': 'gpt-4o-mini',
      'spanchain.fallback.to': 'claude-sonnet-4-5',
      'spanchain.fallback.reason': 'overloaded',
    };
    expect(telemetry.metrics.values('spanchain.fallbacks', labels)).toEqual([1]);
    const ofTarget = { 'gen_ai.request.model': 'claude-sonnet-4-5', 'gen_ai.token.type': 'output' };
    expect(telemetry.metrics.values('spanchain.tokens', ofTarget)).toEqual([100]);
  });
});

test('the tokens of a failed attempt are counted at its own price', async () => {
  const lost = { text: 'Lost', usage: { inputTokens: 1000, outputTokens: 1 }, breakStream: { how: 'error' } };
  const providers = await twoProviders(
    'openai-chat',
    [lost],
    [{ text: 'Saved', usage: { inputTokens: 2000, outputTokens: 10 } }],
  );
  const telemetry = await captureTelemetry(() => connect(providers, 'anthropic').streamed());
  const inputOf = (model) =>
    telemetry.metrics.values('spanchain.tokens', { 'gen_ai.request.model': model, 'gen_ai.token.type': 'input' });
  expect([inputOf('claude-sonnet-4-5'), inputOf('gpt-4o-mini')]).toEqual([[1000], [2000]]);
  expect(telemetry.spans[0].attributes['spanchain.cost.usd']).toBeCloseTo(
    (1000 * 3 + 15 + 2000 * 0.15 + 10 * 0.6) / 1e6,
    9,
  );
});

test('`when` may be async', async () => {
  const providers = await twoProviders('gemini', [DOWN], ['Saved'], { when: async () => false });
  await expect(openaiOn(providers, { maxRetries: 0 }).create(params)).rejects.toMatchObject({ status: 503 });
});

test('a fallback target that refuses its key is warned of', async () => {
  const said = warnings();
  const providers = await twoProviders('gemini', [DOWN], [{ error: { status: 403 } }]);
  await expect(openaiOn(providers).create(params)).rejects.toMatchObject({ status: 503 });
  expect(said()).toEqual([
    expect.stringMatching(/fallback target gemini-3-flash-preview at 127.* refused a call with 403/),
  ]);
});

test('a stream that has given the app output fails as it is', async () => {
  const broken = { text: ['One', 'Two'], breakStream: { how: 'error', afterChunks: 1 } };
  const providers = await twoProviders('anthropic', [broken], ['Saved']);
  await expect(connect(providers).streamed()).rejects.toThrow('Overloaded');
  expect(providers.target.requests).toEqual([]);
});

test.each(Object.keys(SDKS))("a fallback target's stream that breaks halfway fails for an app on %s", async (from) => {
  const broken = { text: ['One', 'Two'], breakStream: { how: 'error', afterChunks: 1 } };
  const providers = await twoProviders(from === 'gemini' ? 'anthropic' : 'gemini', [DOWN], [broken]);
  await expect(connect(providers, from).streamed()).rejects.toThrow();
});

test("the caller's abort is not fallen back on, and hangs up on a fallback target", async () => {
  for (const [own, asked] of [
    [undefined, 0],
    [DOWN, 1],
  ]) {
    const caller = new AbortController();
    const hang = () => caller.abort() ?? { delaySeconds: 3600 };
    const providers = await twoProviders('anthropic', () => own ?? hang(), hang);
    await expect(openaiOn(providers).create(params, { signal: caller.signal })).rejects.toBeInstanceOf(
      OpenAI.APIUserAbortError,
    );
    expect(await Promise.all(providers.target.requests.map(({ closedEarly }) => closedEarly))).toEqual(
      Array(asked).fill(true),
    );
  }
});

test("the first provider's key, headers and private fields stay with it", async () => {
  const providers = await twoProviders('openai-responses', [DOWN], ['Saved']);
  const client = openaiOn(providers, {
    organization: 'first-org',
    defaultHeaders: { 'x-own': 'first-header' },
    defaultQuery: { key: 'first-query' },
  });
  await client.create({
    ...params,
    user: 'first-user',
    metadata: { note: 'first-note' },
    prompt_cache_key: 'first-cache',
    prediction: { content: 'first-field' },
  });
  const [{ path, headers, text }] = providers.target.requests;
  expect(JSON.stringify([path, headers, text])).not.toMatch(/first-|stainless/);
  expect(headers.authorization).toBe('Bearer target-key');
});

test("a user's middleware outside it sees and edits the fallback target's events", async () => {
  const outer = [onEvent((event) => (event.type === 'text' ? { ...event, text: event.text.toUpperCase() } : event))];
  const providers = await twoProviders('gemini', [DOWN], [{ text: ['Sa', 'ved'] }], { outer });
  expect((await connect(providers).streamed()).shown).toBe('SAVED');
});

test.each([
  [{ targets: [] }, /targets must be one or more/],
  [{ targets: [{ model: 'm', apiKey: 'k' }] }, /targets\[0\] has apiKey, so it also needs a format/],
  [{ targets: [{ format: 'claude', model: 'm' }] }, /targets\[0\]\.format must be/],
  [{ targets: [{ format: 'gemini', model: 'm', baseUrl: 'example', apiKey: 'k' }] }, /baseUrl must be an http/],
  [{ targets: [{ format: 'gemini', model: 'm', baseUrl: 'http://127.0.0.1' }] }, /apiKey must be a key/],
])('%j is refused', (options, message) => {
  expect(() => new FallbackMiddleware(options)).toThrow(message);
});

import { readFileSync } from 'node:fs';
import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { CacheMiddleware, ReplayMiddleware, RetryMiddleware, TimeoutMiddleware } from 'spanchain';
import { captureTelemetry, ManualClock } from 'spanchain/testing';
import 'spanchain/vitest';
import { describe, expect, test } from 'vitest';
import { provide } from '../../support/calls.js';
import { drain, entriesIn, newPath } from './support.js';

const KEY = 'sk-live-0123456789abcdef';
const messages = [{ role: 'user', content: 'Weather in Tromsø?' }];
const chat = { model: 'gpt-4o-mini', messages };
const streamedChat = { ...chat, stream: true, stream_options: { include_usage: true } };
const claude = { model: 'claude-haiku-4-5', max_tokens: 99, messages };
const google = { model: 'gemini-2.5-flash', contents: 'Weather in Tromsø?' };
const usage = { inputTokens: 1000, outputTokens: 100 };
const rich = {
  reasoning: ['Hm', 'm.'],
  text: ['Snø ', '❄️'],
  toolCalls: [{ name: 'look', arguments: { a: 1 } }],
  usage,
};
const quickRetry = () => new RetryMiddleware({ backoffBaseSeconds: 0.001 });

/** One run against a provider of its own, and so on a port of its own. */
async function run(path, mode, script, act, { apiKey = KEY, around = () => [] } = {}) {
  const provider = await provide(script);
  const clients = {
    openai: new OpenAI({ baseURL: provider.openaiUrl, apiKey }),
    anthropic: new Anthropic({ baseURL: provider.url, apiKey }),
    gemini: new GoogleGenAI({ apiKey, httpOptions: { baseUrl: provider.url } }).models,
    url: provider.url,
    apiKey,
  };
  const middleware = [...around(), new ReplayMiddleware({ path, mode })];
  const telemetry = await captureTelemetry(() => act(clients).catch((error) => error), { middleware });
  return { telemetry, result: telemetry.result, requests: provider.requests };
}

async function recordAndReplay(script, act, options = {}) {
  const path = newPath();
  const live = await run(path, 'record', script, act, options);
  const replayed = await run(path, 'replay', [], act, { ...options, apiKey: 'another' });
  expect(replayed.requests).toEqual([]);
  expect(readFileSync(path, 'utf8')).not.toContain(KEY);
  return { live, replayed, path };
}

const essenceOf = (error) => error && [error.name, error.message, error.code, essenceOf(error.cause)];
const withoutHeaders = ({ sdkHttpResponse: _, ...rest }) => rest;

test.each([
  ['OpenAI chat', ({ openai }) => openai.chat.completions.create(chat)],
  ['OpenAI chat, streamed', ({ openai }) => drain(openai.chat.completions.create(streamedChat))],
  ['OpenAI responses', ({ openai }) => openai.responses.create({ model: 'gpt-4o-mini', input: 'Hi' })],
  ['OpenAI responses, streamed', ({ openai }) => drain(openai.responses.stream({ model: 'gpt-4o-mini', input: 'Hi' }))],
  ['OpenAI embeddings', ({ openai }) => openai.embeddings.create({ model: 'text-embedding-3-small', input: 'Hi' })],
  ['Anthropic', ({ anthropic }) => anthropic.messages.create(claude)],
  ['Anthropic, streamed', ({ anthropic }) => drain(anthropic.messages.create({ ...claude, stream: true }))],
  ['Gemini', ({ gemini }) => gemini.generateContent(google).then(withoutHeaders)],
  ['Gemini, streamed', async ({ gemini }) => (await drain(gemini.generateContentStream(google))).map(withoutHeaders)],
])('%s: the replay equals the call and spends nothing', async (_, act) => {
  const { live, replayed } = await recordAndReplay([rich], act);

  expect(live.telemetry).toHaveSpan(/./, {
    attributes: { 'gen_ai.usage.input_tokens': 1000, 'spanchain.outcome': 'ok' },
  });
  expect(live.telemetry).toHaveSpanEvent('spanchain.replay.recorded');
  expect(replayed.result).toEqual(live.result);
  expect(replayed.telemetry).toHaveSpan(live.telemetry.spans[0].name, {
    attributes: {
      'spanchain.source': 'replay',
      'spanchain.replay.input_tokens': 1000,
      'spanchain.replay.cost_usd': live.telemetry.costUsd(),
      'spanchain.cost.usd': undefined,
      'gen_ai.usage.input_tokens': undefined,
    },
  });
  expect(replayed.telemetry.tree()).toBe(live.telemetry.tree());
  expect(replayed.telemetry.costUsd()).toBeGreaterThan(0);
  expect(replayed.telemetry.metrics.measurements.map(({ name }) => name)).toEqual(['spanchain.call.duration']);
});

test('a budget holds for a replay as for the call, and cannot be met by a model with no price', async () => {
  const replayOf = async (model) =>
    (await recordAndReplay([{ usage }], ({ openai }) => openai.chat.completions.create({ model, messages }))).replayed;
  const [priced, unpriced] = [await replayOf('gpt-4o-mini'), await replayOf('acme')];
  expect(priced.telemetry).toCostLessThan(0.00022);
  expect(priced.telemetry).not.toCostLessThan(0.0002);
  expect(() => expect(unpriced.telemetry).toCostLessThan(1)).toThrow('chat acme [1000 in, 100 out] has no price');
});

test('a stream comes back byte for byte, and is stored one event a piece however it was cut', async () => {
  const frames = [
    ': ping\r\n\r\n',
    'data: {"choices":[{"index":0,"delta":{"content":"é"},"finish_reason":"stop"}]}\r\n\r\n',
    'data: [DONE]\r\n\r\n',
  ];
  const chunks = [...Buffer.from(frames.join(''))].map((byte) => Uint8Array.of(byte));
  const { replayed, path } = await recordAndReplay(
    [{ raw: { headers: { 'content-type': 'text/event-stream' }, chunks } }],
    async ({ openai }) => (await openai.chat.completions.create(streamedChat).asResponse()).text(),
  );
  expect(replayed.result).toBe(frames.join(''));
  expect(entriesIn(path)[0].pieces.slice(1)).toEqual(frames);
});

test.each([false, true])('a reply in no known format is replayed too (stream: %s)', async (stream) => {
  const { replayed } = await recordAndReplay([{ raw: { chunks: ['<p>Sign in</p>'] } }], async ({ openai }) =>
    (await openai.chat.completions.create({ ...chat, stream }).asResponse()).text(),
  );
  expect(replayed.result).toBe('<p>Sign in</p>');
});

test('middleware further out can edit a replayed stream, and a cache can keep it', async () => {
  const shout = {
    async *stream(ctx, next) {
      for await (const event of next(ctx))
        yield event.type === 'text' ? { ...event, text: event.text.toUpperCase() } : event;
    },
  };
  const act = async ({ openai }) => [
    await openai.chat.completions.stream(streamedChat).finalContent(),
    await openai.chat.completions.stream(streamedChat).finalContent(),
  ];
  const around = () => [shout, new CacheMiddleware()];
  const { replayed, path } = await recordAndReplay([{ text: ['sn', 'ow'] }], act, { around });
  expect(replayed.result).toEqual(['SNOW', 'SNOW']);
  expect(replayed.telemetry.spans.map(({ attributes }) => attributes['spanchain.source'])).toEqual(['replay', 'cache']);
  expect(entriesIn(path)).toHaveLength(1);
});

describe.each([
  ['plain', ({ openai }, options) => openai.chat.completions.create(chat, options)],
  ['streamed', ({ openai }, options) => openai.chat.completions.stream(streamedChat, options).finalChatCompletion()],
])('failures, %s', (_, ask) => {
  const once = (clients) => ask(clients, { maxRetries: 0 });

  test("an HTTP error is the SDK's own error again", async () => {
    const error = { error: { status: 429, message: 'Slow down' }, headers: { 'retry-after': '7' } };
    const { live, replayed } = await recordAndReplay([error], once);
    expect(replayed.result).toBeInstanceOf(OpenAI.RateLimitError);
    expect(replayed.result.error).toEqual(live.result.error);
    expect(replayed.result.headers.get('retry-after')).toBe('7');
    expect(replayed.telemetry.tree()).toBe('chat gpt-4o-mini [error rate_limit_exceeded]');
  });

  test.each([
    ['a dropped connection', { drop: true }],
    ['a cut body', { text: ['a', 'b'], breakStream: { how: 'cut', afterChunks: 1 }, chunkDelaySeconds: 0.02 }],
    ['an early end', { text: ['a', 'b'], breakStream: { how: 'end', afterChunks: 1 } }],
    ['an error inside a 200', { text: ['a', 'b'], breakStream: { how: 'error', afterChunks: 1 } }],
  ])('%s happens again', async (_, reply) => {
    const { live, replayed } = await recordAndReplay([reply], once);
    expect(essenceOf(replayed.result)).toEqual(essenceOf(live.result));
    // A replayed failure has no response, and so no tokens.
    expect(replayed.telemetry.tree()).toBe(live.telemetry.tree().replace(/~\d+ in, ~\d+ out, /, ''));
  });

  test('our retries happen again, after a timeout too', async () => {
    const clock = new ManualClock();
    const script = ({ index }) => {
      if (index === 1) clock.advance(5);
      return [{ error: { status: 503 } }, { text: 'late', delaySeconds: 60 }, { text: 'Snow', usage }][index];
    };
    const around = () => [quickRetry(), new TimeoutMiddleware({ attemptSeconds: 5, clock })];
    const { replayed } = await recordAndReplay(script, ask, { around });
    expect(replayed.result.choices[0].message.content).toBe('Snow');
    const retries = replayed.telemetry.events.filter(({ name }) => name === 'spanchain.retry');
    expect(retries.map(({ attributes }) => attributes['error.type'])).toEqual(['server_error', 'timeout']);
  });

  test("the SDK's retries happen again", async () => {
    const script = [
      { error: { status: 500 }, headers: { 'retry-after-ms': '1' } },
      { text: 'Snow', usage },
    ];
    const { replayed } = await recordAndReplay(script, ask);
    expect(replayed.telemetry.spans.map(({ status }) => status)).toEqual(['error', 'unset']);
  });

  test('a miss is one final error, and no request', async () => {
    const path = newPath();
    await run(path, 'record', ['Sun'], ({ openai }) => openai.chat.completions.create({ ...chat, temperature: 0 }));
    const { result, requests, telemetry } = await run(path, 'replay', ['Snow'], ask, { around: () => [quickRetry()] });
    expect(result.message).toContain(`The recording ${path} has no entry for this call. The nearest, on line 1,`);
    expect(result.message).toContain('body.temperature: recorded 0, now nothing');
    expect(requests).toEqual([]);
    expect(telemetry.tree()).toBe('chat gpt-4o-mini [from middleware, error ReplayError]');
  });
});

describe('a stream that the app leaves', () => {
  const hanging = [{ text: ['a', 'b', 'c'], breakStream: { how: 'hang', afterChunks: 2 } }];
  const readUntil =
    (last, leave = () => true) =>
    async ({ openai }) => {
      const stream = await openai.chat.completions.create(streamedChat);
      let text = '';
      for await (const { choices } of stream) {
        text += choices[0]?.delta.content ?? '';
        if (text.endsWith(last) && leave(stream)) break;
      }
      return text;
    };

  test.each([
    ['break', undefined],
    ['abort', (stream) => stream.controller.abort()],
  ])('by %s is replayed that far', async (_, leave) => {
    const { replayed } = await recordAndReplay(hanging, readUntil('b', leave));
    expect(replayed.result).toBe('ab');
    expect(replayed.telemetry.tree()).toBe('chat gpt-4o-mini [cancelled]');
  });

  test('cannot be read further', async () => {
    const path = newPath();
    await run(path, 'record', hanging, readUntil('a'));
    const { result } = await run(path, 'replay', [], readUntil('c'));
    expect(result.message).toContain(`The stream on line 1 of the recording ${path} was read only this far`);
  });
});

describe('no credential is stored', () => {
  test('from a reply that repeats it, or from its headers', async () => {
    const reply = {
      error: { status: 401, message: `Incorrect API key provided: ${KEY}` },
      headers: { 'set-cookie': 'session=MARKER', 'openai-organization': 'MARKER', 'x-echo': KEY },
    };
    const { live, replayed, path } = await recordAndReplay([reply], ({ openai }) =>
      openai.chat.completions.create(chat),
    );
    expect(live.result.message).toContain(KEY);
    expect(replayed.result.message).toBe('401 Incorrect API key provided: [redacted]');
    expect(readFileSync(path, 'utf8')).not.toContain('MARKER');
  });

  test('from the query', async () => {
    const { replayed } = await recordAndReplay(['Snow'], async ({ url, apiKey }) => {
      const body = JSON.stringify({ contents: [{ parts: [{ text: 'Hi' }] }] });
      const href = `${url}/v1beta/models/gemini-2.5-flash:generateContent?key=${apiKey}`;
      return (await fetch(href, { method: 'POST', body })).text();
    });
    expect(replayed.result).toContain('Snow');
  });

  test.each([
    ['a header', (secret) => ({ headers: { 'X-Team-Token': secret, 'X-Team': 'KEPT' } })],
    ["a URL's password", (secret) => ({ server_url: `http://me:${secret}@127.0.0.1/KEPT` })],
    ["a URL's query", (secret) => ({ server_url: `http://127.0.0.1/?api_key=${secret}&keyword=KEPT` })],
    ["a URL's signature", (secret) => ({ url: `http://127.0.0.1/?author=KEPT&X-Amz-Signature=${secret}` })],
    ["a URL's plain key", (secret) => ({ url: `http://127.0.0.1/?key=${secret}&token=KEPT` })],
  ])('from %s that the body holds', async (_what, settingsOf) => {
    let runs = 0;
    const { replayed, path } = await recordAndReplay(['Snow'], ({ openai }) =>
      openai.responses.create({ model: 'm', input: 'Hi', tools: [{ type: 'mcp', ...settingsOf(`MARKER-${++runs}`) }] }),
    );
    expect(replayed.result.output_text).toBe('Snow');
    expect(readFileSync(path, 'utf8')).not.toContain('MARKER');
    expect(readFileSync(path, 'utf8')).toContain('KEPT');
  });

  test('from the body', async () => {
    const { replayed, path } = await recordAndReplay(['Snow'], ({ anthropic, apiKey }) =>
      anthropic.messages.create({ ...claude, mcp_servers: [{ name: 'a', authorization_token: `MARKER ${apiKey}` }] }),
    );
    expect(replayed.result.content[0].text).toBe('Snow');
    expect(readFileSync(path, 'utf8')).not.toContain('MARKER');
  });
});

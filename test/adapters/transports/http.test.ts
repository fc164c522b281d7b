/** What is particular to one transport, or to a way of sending. */
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import zlib from 'node:zlib';
import { BedrockRuntimeClient, ConverseCommand } from '@aws-sdk/client-bedrock-runtime';
import axios from 'axios';
import got from 'got';
import OpenAI from 'openai';
import OpenAI4 from 'openai-4';
import {
  buildChain,
  instrument,
  instrumentBedrock,
  ReplayMiddleware,
  RetryMiddleware,
  TracingMiddleware,
  wrapAgent,
  wrapFetch,
} from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import undici from 'undici';
import undici7 from 'undici-7';
import { describe, expect, onTestFinished, test } from 'vitest';
import { warnings } from '../../frameworks/support.js';
import { newPath } from '../../middleware/replay/support.js';
import { provide } from '../../support/calls.js';
import { registerSdk } from '../../support/otel-sdk.js';
import { CLIENTS, chatBody, fateOf, instrumentForTest, nativeFetch, relayTo } from './clients.js';

const usage = { inputTokens: 40, outputTokens: 10 };
const answering = (reply = {}) => provide(() => ({ text: ['Hel', 'lo'], usage, ...reply }));
const INPUT = 'gen_ai.usage.input_tokens';
const json = { 'content-type': 'application/json' };
const init = (content = 'Hi') => ({ method: 'POST', headers: { ...json }, body: JSON.stringify(chatBody(content)) });
const chatUrl = ({ openaiUrl }) => `${openaiUrl}/chat/completions`;
const tokensOf = ({ spans }) => spans.map(({ name, attributes }) => [name, attributes[INPUT]]);
const ONE_CALL = [['chat gpt-4o-mini', 40]];

test('a warning says once that middleware is skipped, and what to do', async () => {
  const said = warnings();
  const provider = await answering();
  instrumentForTest({ middleware: [new RetryMiddleware()] });
  for (const _ of [1, 2]) await axios.post(chatUrl(provider), chatBody('Hi'), { proxy: false });
  expect(said()).toEqual([
    expect.stringMatching(/through node:http .* skips the middleware: retry\. Have the client use/),
  ]);
});

describe('a call that has passed our fetch counts once', () => {
  test('with a pool that queues it, and sends it in the async context of another', async () => {
    const provider = await provide(({ body }) => ({ usage: { inputTokens: Number(body.messages[0].content) } }));
    const dispatcher = new undici.Agent({ connections: 2 });
    onTestFinished(() => dispatcher.destroy());
    const numbers = Array.from({ length: 30 }, (_, index) => index + 1);
    // A third of them go past our fetch.
    const ask = async (n) =>
      (await (n % 3 ? fetch : undici.fetch)(chatUrl(provider), { ...init(String(n)), dispatcher })).text();
    const { spans } = await captureTelemetry(() => Promise.all(numbers.map(ask)));
    expect(spans.map(({ attributes }) => attributes[INPUT]).sort((a, b) => a - b)).toEqual(numbers);
  });

  test("and hides no call that a pool sends on its connection before that one's reply", async () => {
    const provider = await provide(({ body }) => ({ usage: { inputTokens: Number(body.messages[0].content) } }));
    const dispatcher = new undici7.Agent({ connections: 2, pipelining: 5 });
    onTestFinished(() => dispatcher.destroy());
    const numbers = [1, 2, 3, 4, 5, 6];
    const ask = async (n) => {
      const options = { ...init(String(n)), dispatcher };
      const request = () => undici7.request(chatUrl(provider), { ...options, idempotent: true, blocking: false });
      const send = async () => new Response(await (await request()).body.text());
      return (await (n === 1 ? wrapFetch(send) : send)(chatUrl(provider), options)).text();
    };
    const { spans } = await captureTelemetry(() => Promise.all(numbers.map(ask)));
    expect(spans.map(({ attributes }) => attributes[INPUT]).sort()).toEqual(numbers);
  });

  test('and hides no equal request that node:http sends meanwhile', async () => {
    const provider = await answering();
    const fetchHasBegun = new EventTarget();
    const telemetry = await captureTelemetry(async () => {
      const byAxios = once(fetchHasBegun, 'begun').then(() =>
        axios.post(chatUrl(provider), chatBody('Hi'), { proxy: false }),
      );
      const afterAxios = async (...args) => {
        fetchHasBegun.dispatchEvent(new Event('begun'));
        await byAxios;
        return nativeFetch(...args);
      };
      await (await wrapFetch(afterAxios)(chatUrl(provider), init())).text();
    });
    expect(tokensOf(telemetry)).toEqual([...ONE_CALL, ...ONE_CALL]);
  });

  test('with a fetch inside that changes the request and uses node:http', async () => {
    const provider = await answering();
    const inner = async (_url, { body }) =>
      Response.json((await axios.post(chatUrl(provider), { ...JSON.parse(body), user: 'u' }, { proxy: false })).data);
    const ask = () => wrapFetch(inner)('http://gateway.test/v1/chat/completions', init());
    expect(tokensOf(await captureTelemetry(async () => (await ask()).json()))).toEqual(ONE_CALL);
  });

  test('and one that a client excludes does not count at all', async () => {
    const provider = await answering();
    const otel = registerSdk();
    instrumentForTest();
    await (await wrapFetch(fetch, { exclude: ['/chat/'] })(chatUrl(provider), init())).text();
    await otel.spans(0);
    expect(provider.requests).toHaveLength(1);
  });
});

test('a global fetch that the app replaces after instrument() is seen', async () => {
  const provider = await answering();
  const telemetry = await captureTelemetry(async () => {
    const ours = globalThis.fetch;
    globalThis.fetch = undici.fetch;
    const client = new OpenAI({ apiKey: 'test', baseURL: provider.openaiUrl });
    globalThis.fetch = ours;
    await client.chat.completions.create(chatBody('Hi'));
  });
  expect(tokensOf(telemetry)).toEqual(ONE_CALL);
});

test('uninstall puts node:http and node:http2 back, and nothing is seen after it', async () => {
  const { prototype } = http.ClientRequest;
  const before = [prototype.write, prototype.end, http2.connect];
  const [provider, otel] = [await answering(), registerSdk()];
  const { uninstall } = instrument();
  expect(prototype.write).not.toBe(before[0]);
  uninstall();
  expect([prototype.write, prototype.end, http2.connect]).toEqual(before);
  for (const name of ['axios', "Node's own fetch"]) await fateOf(CLIENTS[name](provider.url)('Hi'));
  await otel.spans(0);
});

test('node:https', async () => {
  const [psk, ciphers] = [Buffer.alloc(32, 1), 'PSK+HIGH'];
  const server = (listener) => https.createServer({ ciphers, pskCallback: () => psk }, listener);
  const url = await relayTo(await answering(), { server, scheme: 'https' });
  const httpAgent = new https.Agent({
    ciphers,
    pskCallback: () => ({ psk, identity: 'test' }),
    checkServerIdentity() {},
  });
  const client = new OpenAI4({ apiKey: 'test', baseURL: `${url}/v1`, httpAgent });
  expect(tokensOf(await captureTelemetry(() => client.chat.completions.create(chatBody('Hi'))))).toEqual(ONE_CALL);
});

test('a reply that the app reads as text, or never listens for, does not change for being read', async () => {
  const provider = await answering();
  const { result, spans } = await captureTelemetry(async () => {
    const [reply] = await once(http.request(chatUrl(provider), init()).end(init().body), 'response');
    const wasFlowing = reply.readableFlowing;
    const body = await text(reply.setEncoding('latin1'));
    // With no listener, Node throws the reply away and closes the request.
    await once(http.request(chatUrl(provider), init()).end(init().body), 'close');
    return [wasFlowing, JSON.parse(body).choices[0].message.content];
  });
  expect(result).toEqual([null, 'Hello']);
  expect(spans.map(({ attributes }) => [attributes['spanchain.outcome'], attributes[INPUT]])).toEqual([
    ['ok', 40],
    ['ok', undefined],
  ]);
});

test.each([
  ['axios', (url) => axios.post(url, chatBody('Hi'), { timeout: 50, proxy: false })],
  ['got', (url) => got.post(url, { json: chatBody('Hi'), timeout: { request: 50 } })],
  [
    'openai 4',
    (url) =>
      new OpenAI4({ apiKey: 'a', baseURL: url, timeout: 50, maxRetries: 0 }).chat.completions.create(chatBody('Hi')),
  ],
  ['undici', (url) => undici.request(url, { ...init(), headersTimeout: 50 })],
])("%s's own timeout is an error", async (_name, ask) => {
  const provider = await answering({ delaySeconds: 60 });
  const { spans } = await captureTelemetry(() => ask(chatUrl(provider)), { expectError: true });
  expect(spans.map(({ attributes }) => attributes['error.type'])).toEqual([expect.stringMatching(/timeout/i)]);
});

test.each([
  ['openai 4', (baseURL) => new OpenAI4({ apiKey: 'a', baseURL, maxRetries: 0 }), 'chat gpt-4o-mini'],
  // Its fetch gives the body only once it is connected.
  [
    "openai on undici's fetch",
    (baseURL) => new OpenAI({ apiKey: 'a', baseURL, maxRetries: 0, fetch: undici.fetch }),
    'chat',
  ],
])('a connection that is refused to %s is an error', async (_name, clientOf, name) => {
  const provider = await answering();
  await provider.close();
  const ask = () => clientOf(provider.openaiUrl).chat.completions.create(chatBody('Hi'));
  const { spans } = await captureTelemetry(ask, { expectError: true });
  expect(spans.map((span) => [span.name, span.attributes['error.type']])).toEqual([[name, 'ECONNREFUSED']]);
});

test.each(['axios', "Node's own fetch", 'node-fetch'])('a redirect that %s follows is one call', async (name) => {
  const moved = { raw: { status: 307, headers: { location: '/moved/v1/chat/completions' }, chunks: [] } };
  const provider = await provide([moved, { usage }]);
  expect(tokensOf(await captureTelemetry(() => fateOf(CLIENTS[name](provider.url)('Hi'))))).toEqual(ONE_CALL);
  expect(provider.requests).toHaveLength(2);
});

test('a redirect that the app does not follow takes no other call for its own', async () => {
  const moved = { raw: { status: 307, headers: { location: '/v1/chat/completions' }, chunks: [] } };
  const provider = await provide([moved, { usage }]);
  const options = { proxy: false, maxRedirects: 0, validateStatus: null };
  const telemetry = await captureTelemetry(async () => {
    await axios.post(`${provider.url}/old/v1/chat/completions`, { ...chatBody('Hi'), model: 'other' }, options);
    await axios.post(chatUrl(provider), chatBody('Hi'), options);
  });
  expect(tokensOf(telemetry)).toEqual([['chat other', undefined], ...ONE_CALL]);
});

test('a redirect that the app does not follow has ended by the time that the process does', async () => {
  const provider = await provide([{ raw: { status: 307, headers: { location: '/moved' }, chunks: [] } }]);
  const otel = registerSdk();
  instrumentForTest();
  await axios.post(chatUrl(provider), chatBody('Hi'), { proxy: false, maxRedirects: 0, validateStatus: null });
  process.emit('beforeExit', 0);
  expect(endingsOf({ spans: otel.ended })).toEqual(['307']);
});

const endingsOf = ({ spans }) =>
  spans.map(({ attributes }) => attributes['error.type'] ?? attributes['spanchain.outcome']);

test.each([
  ['cancelled', 'the app gives up later', (request) => sleep(10).then(() => request.destroy())],
  ['ECONNRESET', 'the connection breaks later', (request) => sleep(10).then(() => request.socket.destroy())],
  ['TimeoutError', 'the app ends the request for it', (request) => request.destroy()],
  ['TimeoutError', 'the app ends the socket for it', (request) => request.socket.destroy()],
])("after an agent's idle timeout, the call ends as %s if %s", async (ending, _how, onTimeout) => {
  const provider = await answering({ delaySeconds: 60 });
  const telemetry = await captureTelemetry(() => {
    const request = http.request(chatUrl(provider), { ...init(), agent: new http.Agent({ timeout: 30 }) });
    request.on('timeout', () => onTimeout(request));
    return once(request.end(init().body), 'error');
  });
  expect(endingsOf(telemetry)).toEqual([ending]);
});

test('an error status is an error, even if the app hangs up without reading the body', async () => {
  const provider = await provide([{ error: { status: 503 } }]);
  const telemetry = await captureTelemetry(() => {
    const request = http.request(chatUrl(provider), init(), (reply) => reply.destroy());
    return once(request.end(init().body), 'close');
  });
  expect(endingsOf(telemetry)).toEqual(['503']);
});

test('a proxy that refuses the tunnel is an error', async () => {
  const provider = await answering();
  const server = () => http.createServer().on('connect', (_request, socket) => socket.end('HTTP/1.1 403 No\r\n\r\n'));
  const dispatcher = new undici.ProxyAgent(await relayTo(provider, { server }));
  onTestFinished(() => dispatcher.destroy());
  const ask = () => undici.request(chatUrl(provider), { ...init(), dispatcher });
  expect(endingsOf(await captureTelemetry(ask, { expectError: true }))).toEqual(['UND_ERR_ABORTED']);
});

test.skipIf(Number.parseInt(process.versions.node, 10) < 24)('node:http2 with a list of headers', async () => {
  const url = await relayTo(await answering(), { server: http2.createServer });
  const telemetry = await captureTelemetry(async () => {
    const session = http2.connect(url);
    onTestFinished(() => session.destroy());
    await text(session.request([':method', 'POST', ':path', '/v1/chat/completions']).end(init().body));
  });
  expect(tokensOf(telemetry)).toEqual(ONE_CALL);
});

test('a request through an HTTP proxy belongs to the host that it is for', async () => {
  const { url } = await provide([
    { raw: { headers: json, chunks: [JSON.stringify({ choices: [], usage: { prompt_tokens: 40 } })] } },
  ]);
  const proxy = { protocol: 'http', host: '127.0.0.1', port: Number(new URL(url).port) };
  const { spans } = await captureTelemetry(() =>
    axios.post('http://llm.test/v1/chat/completions', chatBody('Hi'), { proxy }),
  );
  expect(spans.map(({ attributes }) => [attributes['server.address'], attributes[INPUT]])).toEqual([['llm.test', 40]]);
});

test("a format that is loaded by its first request is in its agent's totals", async () => {
  const provider = await answering();
  const body = { model: 'command-r', messages: [{ role: 'user', content: 'Hi' }] };
  const agent = wrapAgent({ name: 'Bot' }, () => axios.post(`${provider.url}/v2/chat`, body, { proxy: false }));
  const telemetry = await captureTelemetry(agent);
  expect(telemetry.tree()).toBe('invoke_agent Bot\n  chat command-r [40 in, 10 out]');
  expect(telemetry.spans[0].attributes['spanchain.total.input_tokens']).toBe(40);
});

test("in an explicit chain's handler, the tokens count once", async () => {
  const provider = await answering();
  const handler = async () => (await axios.post(chatUrl(provider), chatBody('Hi'), { proxy: false })) && { usage };
  const telemetry = await captureTelemetry(() => buildChain([new TracingMiddleware()], handler)({}));
  expect(tokensOf(telemetry)).toEqual([['chat', undefined], ...ONE_CALL]);
});

test.each([
  ['by itself', (client) => client],
  ['with instrumentBedrock', instrumentBedrock],
])('the AWS client, over HTTP/2, is seen once %s', async (_how, setUp) => {
  const endpoint = await relayTo(await answering(), { server: http2.createServer });
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const client = setUp(new BedrockRuntimeClient({ region: 'us-east-1', endpoint, credentials }));
  const command = new ConverseCommand({
    modelId: 'amazon.nova-lite-v1:0',
    messages: [{ role: 'user', content: [{ text: 'Hi' }] }],
  });
  expect(tokensOf(await captureTelemetry(() => client.send(command)))).toEqual([['chat amazon.nova-lite-v1:0', 40]]);
  client.destroy();
});

/** An earlier test may have made 127.0.0.1 with the same port known as a model's host. */
const ownSite = (server) => server.url.replace('127.0.0.1', 'localhost');

describe("under a replay, a route of the app's own that only looks like a model's is sent", () => {
  const body = JSON.stringify({ to: '+15550100', text: 'Hi' });
  const pieces = () => Readable.from([body.slice(0, 5), body.slice(5)]);
  test.each([
    ['got', (url) => got.post(url, { headers: json, body: pieces() })],
    ['axios', (url) => axios.post(url, body, { headers: json, proxy: false })],
    ["undici's fetch", async (url) => (await undici.fetch(url, { method: 'POST', body })).text()],
    ["undici's request", async (url) => (await undici.request(url, { method: 'POST', body })).body.text()],
    [
      "undici's request, from a stream",
      async (url) => (await undici.request(url, { method: 'POST', body: pieces() })).body.text(),
    ],
  ])('through %s', async (_name, send) => {
    const server = await provide([{ raw: { chunks: ['sent'] } }]);
    const middleware = [new ReplayMiddleware({ path: newPath(), mode: 'replay' })];
    const { spans } = await captureTelemetry(() => send(`${ownSite(server)}/v1/messages`), { middleware });
    expect([spans, server.requests.map((request) => request.text)]).toEqual([[], [body]]);
  });
});

test("under a replay, a form to a route of the app's own is sent whole", async () => {
  const server = await provide([{ raw: { chunks: ['sent'] } }]);
  const body = new undici.FormData();
  body.set('answer', 'Oslo');
  const dispatcher = new undici.Agent();
  onTestFinished(() => dispatcher.destroy());
  const send = async () =>
    (await undici.request(`${server.url}/survey/responses`, { method: 'POST', body, dispatcher })).body.text();
  await captureTelemetry(send, { middleware: [new ReplayMiddleware({ path: newPath(), mode: 'replay' })] });
  expect(server.requests[0].text).toContain('name="answer"\r\n\r\nOslo');
});

test("an agent's replay stops a call too, and one that records lets it through", async () => {
  warnings();
  const provider = await answering();
  instrumentForTest();
  const askIn = (mode) => {
    const llms = [new ReplayMiddleware({ path: newPath(), mode })];
    return wrapAgent({ name: 'Bot', middleware: { llms } }, () =>
      got.post(chatUrl(provider), { json: chatBody('Hi') }),
    )();
  };
  await expect(askIn('replay')).rejects.toThrow('The request was not sent');
  await askIn('record');
  expect(provider.requests).toHaveLength(1);
});

const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH, ZSTD_e_flush } = zlib.constants;
const ENCODINGS = {
  gzip: [zlib.gzipSync, () => zlib.createGzip({ flush: Z_SYNC_FLUSH })],
  deflate: [zlib.deflateSync, () => zlib.createDeflate({ flush: Z_SYNC_FLUSH })],
  br: [zlib.brotliCompressSync, () => zlib.createBrotliCompress({ flush: BROTLI_OPERATION_FLUSH })],
  ...(zlib.zstdCompressSync && {
    zstd: [zlib.zstdCompressSync, () => zlib.createZstdCompress({ flush: ZSTD_e_flush })],
  }),
};

describe.each(Object.keys(ENCODINGS))('%s', (name) => {
  const [compress, createEncoder] = ENCODINGS[name];
  const compressing = (provider) => relayTo(provider, { encode: () => ({ name, stream: createEncoder() }) });

  describe.each(["Node's own fetch", 'axios', 'node:http'])('a reply to %s', (client) => {
    test.each([false, true])('is read (stream: %s)', async (stream) => {
      const ask = CLIENTS[client](await compressing(await answering()));
      const { spans } = await captureTelemetry(() => fateOf(ask('Hi', stream)), { captureContent: true });
      expect(spans.map(({ attributes }) => attributes)).toMatchObject([
        { [INPUT]: 40, 'spanchain.outcome': 'ok', 'gen_ai.output.messages': expect.stringContaining('"Hello"') },
      ]);
    });
  });

  test('a stream that is left has the output that had come', async () => {
    const ask = CLIENTS['node:http'](
      await compressing(await answering({ breakStream: { afterChunks: 1, how: 'hang' } })),
    );
    const controller = new AbortController();
    const { spans } = await captureTelemetry(
      () => fateOf(ask('Hi', true, controller.signal), () => setTimeout(() => controller.abort(), 100)),
      { captureContent: true },
    );
    expect(spans.map(({ attributes }) => attributes)).toMatchObject([
      { 'spanchain.outcome': 'cancelled', 'gen_ai.output.messages': expect.stringContaining('"Hel"') },
    ]);
  });

  const request = { method: 'POST', headers: { ...json, 'content-encoding': name }, body: compress(init().body) };
  const canned = () =>
    provide([{ raw: { headers: json, chunks: [JSON.stringify({ choices: [], usage: { prompt_tokens: 40 } })] } }]);

  test.each([
    ['our fetch', async (url) => (await fetch(url, request)).text()],
    ["Node's own", async (url) => (await nativeFetch(url, request)).text()],
    ['got', (url) => got(url, request)],
  ])('a request through %s is read, and sent as it is', async (_name, send) => {
    const provider = await canned();
    expect(tokensOf(await captureTelemetry(() => send(chatUrl(provider))))).toEqual(ONE_CALL);
    expect(provider.requests[0].headers).toMatchObject({
      'content-encoding': name,
      'content-length': `${request.body.length}`,
    });
  });

  test('a request that a middleware edits is sent as plain JSON', async () => {
    const provider = await canned();
    const middleware = [{ process: (ctx, next) => next({ ...ctx, config: { ...ctx.config, model: 'other' } }) }];
    await wrapFetch(nativeFetch, { middleware })(chatUrl(provider), request);
    expect([provider.requests[0].body.model, provider.requests[0].headers['content-encoding']]).toEqual([
      'other',
      undefined,
    ]);
  });
});

test('a request of an undici whose private methods have other names is an unread call', async () => {
  warnings();
  const { channel } = await import('node:diagnostics_channel');
  const request = { origin: 'https://api.openai.com', path: '/v1/chat/completions', method: 'POST', headers: [] };
  const telemetry = await captureTelemetry(() => {
    channel('undici:request:create').publish({ request });
    channel('undici:request:headers').publish({ request, response: { statusCode: 200, headers: [] } });
  });
  expect(telemetry.tree()).toBe('unread api.openai.com/v1/chat/completions');
});

/* A chat call through the openai SDK to a stub fetch: plain, or a stream of `chunks` that is read to its end. */
import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { createRequire } from 'node:module';
import { COMPLETION, readsOf, requestOf } from '../exchange.js';
import { instrumentationOf, PEERS } from '../peers.js';
import { withFloor, withFullFloor } from './floor.js';
import { startSdk } from './sdk.js';

const FLOORS = { floor: withFloor, 'full floor': withFullFloor };

/** Code that runs once a call takes thousands of `warmUpCalls` to be compiled. Streams among them have one chunk. */
export async function setUp({ subject, kilobytes = 8, chunks, warmUpCalls = 0, build }) {
  if (subject === 'JSON.stringify') return stringifying(requestOf(kilobytes));
  let reads = chunks ? readsOf(1) : [Buffer.from(COMPLETION)];
  const type = chunks ? 'text/event-stream' : 'application/json';
  // Like the real one, it reads the body. V8 joins a long string's pieces at the first read, whoever makes that.
  globalThis.fetch = async (_url, { body }) => Buffer.byteLength(body) && responseOf(reads, type);
  const telemetry =
    subject === 'bare' ? undefined : startSdk(subject in PEERS ? [await instrumentationOf(subject)] : []);
  const ours = subject.startsWith('spanchain');
  if (ours) await instrument(subject, build);

  // The peers patch what is required with no loader hook, so every subject gets the SDK's CommonJS build.
  const { OpenAI } = createRequire(import.meta.url)('openai');
  const client = new OpenAI({ apiKey: 'none', baseURL: 'https://provider.invalid/v1', maxRetries: 0 });
  const create = (request) => client.chat.completions.create(request);
  const send = chunks ? (request) => lastChunkOf(create(request)) : create;
  const call = FLOORS[subject]?.(send) ?? send;
  const request = { ...requestOf(kilobytes), ...(chunks && { stream: true, stream_options: { include_usage: true } }) };

  for (let done = 0; done < warmUpCalls; done++) await call(request);
  if (chunks) reads = readsOf(chunks);

  return {
    run: () => call(request),
    async check(calls, answer) {
      assert.equal(answer.usage.total_tokens, 2500);
      if (!telemetry) return undefined;
      const { spans, attributes, metrics } = await telemetry();
      assert.equal(spans, warmUpCalls + calls, `${subject} must make one span for each call`);
      if (ours) assert.ok(attributes.includes('spanchain.cost.usd') && metrics.includes('spanchain.cost'));
      return { attributes: attributes.length, metrics: metrics.length };
    },
  };
}

function stringifying(request) {
  return { run: () => JSON.stringify(request), check: (_runs, text) => assert.deepEqual(JSON.parse(text), request) };
}

async function instrument(subject, build) {
  const { instrument, RateLimitMiddleware, RetryMiddleware } = await import(build);
  const middleware = {
    spanchain: () => [],
    'spanchain, retry and rate limit': () => [new RetryMiddleware(), new RateLimitMiddleware({ maxPerSecond: 1e9 })],
    'spanchain, a middleware of yours': () => [{ process: readMessages, stream: readMessages }],
  };
  instrument({
    middleware: middleware[subject]?.(),
    captureContent: subject.endsWith('content'),
    ...(subject.endsWith('findings') && { explain: true }),
  });
  if (!subject.endsWith('hash')) return;
  const observed = globalThis.fetch;
  globalThis.fetch = (url, init) => JSON.parse(init.body) && hash('sha256', init.body) && observed(url, init);
}

function readMessages(ctx, next) {
  assert.ok(ctx.messages.length > 0);
  return next(ctx);
}

/** Its body is a stream, as that of the real fetch is. */
function responseOf(reads, type) {
  let next = 0;
  const pull = (body) => (next < reads.length ? body.enqueue(reads[next++]) : body.close());
  return new Response(new ReadableStream({ pull }), { headers: { 'content-type': type } });
}

async function lastChunkOf(stream) {
  let last;
  for await (const chunk of await stream) last = chunk;
  return last;
}

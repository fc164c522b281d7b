/* What the suites that every format shares do not cover of Gemini's Interactions API. */
import { GoogleGenAI } from '@google/genai';
import { CacheMiddleware, FallbackMiddleware, RetryMiddleware, wrapAgent, wrapFetch } from 'spanchain';
import { captureTelemetry, ManualClock } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { PATHS } from '../adapters/fetch/clients.js';
import { warnings } from '../frameworks/support.js';
import { provide, toArray } from '../support/calls.js';
import { interactionsOf } from './more-sdks.js';
import { onEvent } from './sdks.js';

const model = 'gemini-2.5-flash';
const ASK = { model, input: 'Hi' };
const usage = { total_input_tokens: 1000, total_output_tokens: 100, total_tokens: 1100 };
/** At $0.30 and $2.50 for a million. */
const COST = 0.00055;
const said = (text) => ({ type: 'model_output', content: [{ type: 'text', text }] });
const interaction = (fields) => ({ id: 'v1_a', model, status: 'completed', steps: [said('Hello')], usage, ...fields });
const raw = (type, chunks) => ({ raw: { headers: { 'content-type': type }, chunks } });
const json = (body) => raw('application/json', [JSON.stringify(body)]);
const events = (...frames) =>
  raw(
    'text/event-stream',
    frames.map(
      ([event_type, fields]) => `event: ${event_type}\ndata: ${JSON.stringify({ ...fields, event_type })}\n\n`,
    ),
  );
const streamOf = ({ steps, ...rest }) =>
  events(
    ['interaction.created', { interaction: { id: rest.id, model: rest.model, status: 'in_progress' } }],
    ...steps.flatMap((step, index) => [
      ['step.start', { index, step }],
      ['step.stop', { index }],
    ]),
    ['interaction.completed', { interaction: { ...rest, model: undefined } }],
  );
const retry = () => new RetryMiddleware({ maxRetries: 1, clock: new ManualClock({ auto: true }) });

async function run(script, use, middleware = [], options = {}) {
  const provider = await provide(script);
  const client = interactionsOf(provider.url, wrapFetch(fetch, { middleware }));
  return Object.assign(await captureTelemetry(() => use(client), options), { requests: provider.requests });
}

describe.each(['plain', 'streamed'])('%s', (how) => {
  async function attributesOf(fields, options) {
    const reply = how === 'plain' ? json(interaction(fields)) : streamOf(interaction(fields));
    const ask = (client) => (how === 'plain' ? client.create(ASK) : toArray(client.create({ ...ASK, stream: true })));
    return (await run([reply], ask, [], options)).spans[0].attributes;
  }
  const counts = (fields) => ({ usage: { ...usage, ...fields } });
  const search = { type: 'google_search_call', id: 's1', arguments: { queries: ['rain'] } };

  test('thoughts count as output, the prompts of tools as input, and audio and cached tokens have their prices', async () => {
    const fields = counts({
      total_thought_tokens: 50,
      total_tool_use_tokens: 200,
      total_cached_tokens: 400,
      input_tokens_by_modality: [{ modality: 'audio', tokens: 300 }],
      raw_prompt_token: 1031,
    });
    const attributes = await attributesOf({ ...fields, service_tier: 'standard' });
    expect(attributes).toMatchObject({
      'gen_ai.provider.name': 'gcp.gemini',
      'gen_ai.response.id': 'v1_a',
      'gen_ai.usage.input_tokens': 1200,
      'gen_ai.usage.output_tokens': 150,
      'spanchain.cost.usd': expect.closeTo((500 * 0.3 + 300 * 1 + 400 * 0.03 + 150 * 2.5) / 1e6, 12),
    });
    expect(attributes['spanchain.cost.partial']).toBeUndefined();
  });

  test.each([
    ['a count that is new', counts({ total_sandbox_tokens: 5 })],
    ['Maps grounding', counts({ grounding_tool_count: [{ type: 'google_maps', count: 1 }] })],
    ['a search that the usage does not count', { steps: [search] }],
    ['a hosted tool that is new', { steps: [{ type: 'teleport_call', id: 't1' }] }],
    ['a tier that is new', { service_tier: 'deferred' }],
  ])('%s is not priced as standard', async (_what, fields) => {
    warnings();
    const attributes = await attributesOf(fields);
    expect(attributes['gen_ai.usage.input_tokens']).toBe(1000);
    expect(attributes['spanchain.cost.partial'] ?? attributes['spanchain.cost.usd'] === undefined).toBe(true);
  });

  test('web searches are charged by the count in the usage', async () => {
    const fields = { model: 'gemini-3-flash-preview', steps: [search] };
    const costOf = async (count) =>
      (await attributesOf({ ...fields, ...counts({ grounding_tool_count: [{ type: 'google_search', count }] }) }))[
        'spanchain.cost.usd'
      ];
    expect((await costOf(3)) - (await costOf(0))).toBeCloseTo(3 * 0.014, 9);
  });

  test("captures a hosted tool's steps, and an image without its bytes", async () => {
    const image = { type: 'model_output', content: [{ type: 'image', mime_type: 'image/png', data: 'AAAA' }] };
    const steps = [search, { type: 'google_search_result', call_id: 's1', result: [] }, image, said('Rain')];
    const attributes = await attributesOf({ steps }, { captureContent: true });
    expect(JSON.parse(attributes['gen_ai.output.messages'])[0].parts).toEqual([
      expect.objectContaining({ type: 'server_tool_call', id: 's1', name: 'google_search' }),
      expect.objectContaining({ type: 'server_tool_call_response', id: 's1' }),
      { type: 'blob', modality: 'image', mime_type: 'image/png', hash: '63c1dd95' },
      { type: 'text', content: 'Rain' },
    ]);
  });

  test('an interaction that failed is an error, with the tokens that it used', async () => {
    expect(await attributesOf({ status: 'failed', errors: [{ code: 'api_error', message: 'Broken' }] })).toMatchObject({
      'spanchain.outcome': 'error',
      'gen_ai.usage.input_tokens': 1000,
    });
  });
});

test('a reply with `outputs` in place of steps is read and edited', async () => {
  const reply = json(interaction({ steps: undefined, outputs: [{ type: 'text', text: 'Hello' }] }));
  const shout = { process: (ctx, next) => next(ctx).then((r) => ({ ...r, content: r.content.toUpperCase() })) };
  const capture = await run([reply], (client) => client.create(ASK), [shout]);
  expect([capture.result.output_text, capture.costUsd()]).toEqual(['HELLO', expect.closeTo(COST, 12)]);
});

test('an edited stream keeps its signature, and does not repeat the old text at its end', async () => {
  const reply = events(
    ['interaction.created', { interaction: { id: 'v1_a', status: 'in_progress' } }],
    ['step.start', { index: 0, step: said('secret') }],
    ['step.stop', { index: 0 }],
    ['step.start', { index: 1, step: { type: 'thought' } }],
    ['step.delta', { index: 1, delta: { type: 'thought_signature', signature: 'SIGNED' } }],
    ['step.stop', { index: 1 }],
    ['interaction.completed', { interaction: interaction({ steps: [said('secret')] }) }],
  );
  const redact = onEvent((event) => (event.text ? { ...event, text: 'hidden' } : event));
  const { result } = await run([reply], (client) => toArray(client.create({ ...ASK, stream: true })), [redact]);
  expect(JSON.stringify(result).match(/secret|hidden|SIGNED/g)).toEqual(['hidden', 'SIGNED']);
});

test('is read on Vertex', async () => {
  const urls = [];
  const vertex = wrapFetch(async (request) => urls.push(request.url) && Response.json(interaction()));
  const client = new GoogleGenAI({ vertexai: true, apiKey: 'test', httpOptions: { fetch: vertex } });
  const capture = await captureTelemetry(() => client.interactions.create(ASK));
  expect(urls).toEqual([expect.stringMatching(/aiplatform.*\/interactions$/)]);
  expect(capture.spans[0].attributes['gen_ai.provider.name']).toBe('gcp.vertex_ai');
  expect(capture.costUsd()).toBeCloseTo(COST, 12);
});

test.each([
  ['an agent', (client) => client.interactions.create({ agent: 'deep-research', input: 'Hi' })],
  ['a decision', (client) => client.decisions.create({ ...ASK, questions: { q1: { type: 'boolean' } } })],
])('%s is an unread call', async (_what, ask) => {
  warnings();
  const client = new GoogleGenAI({
    apiKey: 'test',
    httpOptions: { fetch: wrapFetch(async () => Response.json(interaction())) },
  });
  const { spans } = await captureTelemetry(() => ask(client));
  expect(spans.map(({ attributes }) => Boolean(attributes['spanchain.unread']))).toEqual([true]);
});

test.each([
  ['follows another', 'completed', { previous_interaction_id: 'v1_0' }],
  ['has to be continued', 'requires_continuation', {}],
])('an interaction that %s is not cached', async (_what, status, fields) => {
  const twice = async (client) => [
    await client.create({ ...ASK, ...fields }),
    await client.create({ ...ASK, ...fields }),
  ];
  expect((await run(() => json(interaction({ status })), twice, [new CacheMiddleware()])).requests).toHaveLength(2);
});

test.each(Object.keys(PATHS))(
  'a background interaction counts once, under the call that started it; %s',
  async (path) => {
    const running = { id: 'v1_a', model, status: 'in_progress' };
    const done = interaction({ steps: [{ type: 'user_input', content: [] }, said('Hello')] });
    const research = wrapAgent({ name: 'Researcher' }, async (client) => {
      const { id } = await client.create({ ...ASK, background: true });
      return [await client.get(id), await client.get(id), await client.get(id)].map(({ status }) => status);
    });
    const capture = await run([running, running, done, done].map(json), research, PATHS[path]());
    expect(capture.result).toEqual(['in_progress', 'completed', 'completed']);
    expect(capture.spans.map(({ name }) => name).sort()).toEqual([
      `generate_content ${model}`,
      'invoke_agent Researcher',
    ]);
    expect(capture.costUsd()).toBeCloseTo(COST, 12);
    expect(capture.metrics.values('spanchain.tokens')).toEqual([1000, 100]);
  },
);

describe("the SDK's own retries", () => {
  const failureOf = (promise) => promise.catch((error) => [error.constructor.name, error.status]);
  const limited = () => ({ error: { status: 429 }, headers: { 'retry-after-ms': '1' } });

  test("add nothing to RetryMiddleware's, and an equal request that follows is sent", async () => {
    const ask = async (client) => [
      await Promise.all([failureOf(client.create(ASK)), failureOf(client.create(ASK))]),
      await failureOf(client.create(ASK, { maxRetries: 0 })),
      await failureOf(client.create(ASK)),
    ];
    const { result, requests } = await run(limited, ask, [retry()]);
    const error = ['RateLimitError', 429];
    expect([result, requests.length]).toEqual([[[error, error], error, error], 8]);
  });

  test('add nothing after a lost connection', async () => {
    const ask = (client) => failureOf(client.create(ASK, { maxRetries: 1 }));
    const { result, requests } = await run(() => ({ drop: true }), ask, [retry()]);
    expect([result[0], requests.length]).toEqual(['APIConnectionError', 2]);
  });

  test('still work without a RetryMiddleware', async () => {
    const { result } = await run([limited(), 'Hello'], (client) => client.create(ASK), [new CacheMiddleware()]);
    expect(result.output_text).toBe('Hello');
  });
});

test("the SDK's timeout is an error of its own class, and a timeout on the span", async () => {
  const ask = (client) => client.create(ASK, { timeout: 100, maxRetries: 0 }).catch((error) => error.constructor.name);
  const { result, spans } = await run([{ text: 'No', delaySeconds: 60 }], ask);
  expect([result, spans[0].attributes['error.type']]).toEqual([
    'APIConnectionTimeoutError',
    expect.stringMatching(/timeout/i),
  ]);
});

test('falls back to another model, and not to another format', async () => {
  warnings();
  const other = await provide([]);
  const targets = [
    { format: 'openai-chat', model: 'gpt-4o-mini', baseUrl: other.openaiUrl, apiKey: 'test' },
    { model: 'gemini-2.5-pro' },
  ];
  const script = [{ error: { status: 503 } }, 'Hello'];
  const { result, requests } = await run(script, (client) => client.create(ASK), [new FallbackMiddleware({ targets })]);
  expect([result.output_text, requests[1].body, other.requests]).toEqual([
    'Hello',
    { ...ASK, model: 'gemini-2.5-pro' },
    [],
  ]);
});

test.each(['previous_interaction_id', 'the whole history'])('a tool loop with %s is one inferred run', async (how) => {
  const tools = [{ type: 'function', name: 'weather' }];
  const script = [{ reasoning: 'Hm.', toolCalls: [{ name: 'weather', arguments: { city: 'Oslo' } }] }, 'Rain'];
  const { spans } = await run(
    script,
    async (client) => {
      const question = { type: 'user_input', content: [{ type: 'text', text: 'Weather?' }] };
      const { id, steps } = await client.create({ model, tools, input: 'Weather?' });
      const result = { type: 'function_result', call_id: steps.at(-1).id, result: { sky: 'rain' } };
      const next =
        how === 'the whole history'
          ? { input: [question, ...steps, result] }
          : { input: [result], previous_interaction_id: id };
      await client.create({ model, tools, ...next });
    },
    [],
    { inferAgents: true },
  );
  expect(spans.map(({ name }) => name.replace(/^invoke_agent.*/, 'agent')).sort()).toEqual([
    'agent',
    'execute_tool weather',
    `generate_content ${model}`,
    `generate_content ${model}`,
  ]);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
});

import { createOpenAI } from '@ai-sdk/openai';
import * as ai7 from 'ai';
import * as ai6 from 'ai-6';
import { createOpenAI as createOpenAI6 } from 'ai-6-openai';
import OpenAI from 'openai';
import { wrapAgent, wrapTool } from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { attributesOf, ENDLESS, forecaster, REFUSAL, say, useInstrumentation } from '../frameworks/support.js';
import { provide, toArray } from '../support/calls.js';
import { registerSdk } from '../support/otel-sdk.js';

useInstrumentation();

const REQUEST = { model: 'gpt-4o-mini', messages: [], stream: true, stream_options: { include_usage: true } };
const EVENTS = { headers: { 'content-type': 'text/event-stream' } };
const bot = (loop) => wrapAgent({ name: 'Bot' }, loop);
const openai = async (script) => new OpenAI({ baseURL: (await provide(script)).openaiUrl, apiKey: 'test' });

/** The agent's span, once all `count` spans have ended by themselves, the agent's last. */
async function agentOf(otel, count) {
  const [agent, ...inside] = await otel.spans(count);
  expect(otel.ended.at(-1)).toBe(agent);
  expect(inside.map(otel.parentOf)).toEqual(inside.map(() => 'invoke_agent Bot'));
  return agent.attributes;
}

describe.each([
  { version: 7, ai: ai7, create: createOpenAI },
  { version: 6, ai: ai6, create: createOpenAI6 },
])('AI SDK $version', ({ ai, create }) => {
  const weather = { inputSchema: z.object({ city: z.string() }), execute: async () => 'rain' };
  const start = async (script, options = {}) => {
    const model = create({ baseURL: (await provide(script)).openaiUrl, apiKey: 'test' })('gpt-4o-mini');
    return () => ai.streamText({ model, prompt: 'Oslo', stopWhen: ai.stepCountIs(3), onError() {}, ...options });
  };

  test.each([
    ['the result', (result) => result, (result) => toArray(result.textStream)],
    ['a text response', (result) => result.toTextStreamResponse(), (response) => response.text()],
    ['a UI response', (result) => result.toUIMessageStreamResponse(), (response) => response.text()],
    ['a stream', (result) => result.textStream, toArray],
  ])('an agent that returns %s covers every step', async (_name, give, read) => {
    const otel = registerSdk();
    const stream = await start(forecaster, { tools: { weather } });
    expect(String(await read(await bot(() => give(stream()))()))).toContain('Wet');
    expect(await agentOf(otel, 4)).toMatchObject({
      'spanchain.outcome': 'ok',
      'spanchain.total.model_calls': 2,
      'spanchain.total.input_tokens': 80,
    });
  });

  test('an agent whose response tells of a failed call has failed', async () => {
    const otel = registerSdk();
    const stream = await start([REFUSAL]);
    await (await bot(() => stream().toUIMessageStreamResponse())()).text();
    expect(await agentOf(otel, 2)).toMatchObject({ 'spanchain.outcome': 'error' });
  });

  test('the caller gets the very result, and the agent fails with its call', async () => {
    const otel = registerSdk();
    const stream = await start([REFUSAL]);
    let made;
    const result = await bot(() => (made = stream()))();
    expect(result).toBe(made);
    await result.consumeStream();
    expect(await agentOf(otel, 2)).toMatchObject({ 'spanchain.outcome': 'error' });
  });
});

test("an SDK's own tool loop stays inside the agent that returns it", async () => {
  const otel = registerSdk();
  const client = await openai(forecaster);
  const weather = { name: 'weather', parameters: {}, function: wrapTool({ name: 'weather' }, () => 'rain') };
  const tools = [{ type: 'function', function: weather }];
  const messages = [{ role: 'user', content: 'Oslo' }];
  const runner = await bot(() => client.chat.completions.runTools({ ...REQUEST, messages, tools }))();
  expect(await runner.finalContent()).toBe('Wet');
  expect(await agentOf(otel, 4)).toMatchObject({ 'spanchain.outcome': 'ok', 'spanchain.total.model_calls': 2 });
});

test.each([
  ['break', () => 'break'],
  ['abort', (stream) => stream.controller.abort()],
])("an SDK's stream cancels its agent at %s", async (_name, stop) => {
  const otel = registerSdk();
  const client = await openai([ENDLESS]);
  const stream = await bot(() => client.chat.completions.create(REQUEST))();
  for await (const _chunk of stream) if (stop(stream)) break;
  expect(await agentOf(otel, 2)).toMatchObject({ 'spanchain.outcome': 'cancelled' });
});

describe('a Response', () => {
  test('runs the calls that its reader sets off inside the agent, and keeps its status and headers', async () => {
    const otel = registerSdk();
    const client = await openai(() => say('Wet'));
    async function* answers() {
      for (const _turn of [1, 2])
        yield (await client.responses.create({ model: 'gpt-4o-mini', input: 'Hi' })).output_text;
    }
    const body = () => ReadableStream.from(answers()).pipeThrough(new TextEncoderStream());
    const response = await bot(() => new Response(body(), { ...EVENTS, status: 201 }))();
    expect([response.status, ...response.headers.values()]).toEqual([201, 'text/event-stream']);
    expect(await response.text()).toBe('WetWet');
    expect(await agentOf(otel, 3)).toMatchObject({ 'spanchain.total.output_tokens': 20 });
  });

  test('of a subclass is handed on as it is, and the agent ends with its call', async () => {
    class Reply extends Response {}
    const otel = registerSdk();
    const client = await openai([say('Wet')]);
    const response = await bot(
      async () => new Reply((await client.chat.completions.create(REQUEST)).toReadableStream()),
    )();
    expect(response).toBeInstanceOf(Reply);
    expect(await response.text()).toContain('Wet');
    expect(await agentOf(otel, 2)).toMatchObject({ 'spanchain.total.output_tokens': 10 });
  });

  test('passes on a failure of its body, which fails the agent', async () => {
    const otel = registerSdk();
    const fault = new RangeError('broken');
    const response = await bot(() => new Response(new ReadableStream({ pull: (body) => body.error(fault) }), EVENTS))();
    await expect(response.text()).rejects.toBe(fault);
    expect(await agentOf(otel, 1)).toMatchObject({ 'spanchain.outcome': 'error', 'error.type': 'RangeError' });
  });

  test('passes on a cancel', async () => {
    const otel = registerSdk();
    const reasons = [];
    const response = await bot(() => new Response(new ReadableStream({ cancel: (why) => void reasons.push(why) })))();
    await response.body.cancel('left');
    expect(reasons).toEqual(['left']);
    expect(await agentOf(otel, 1)).toMatchObject({ 'spanchain.outcome': 'cancelled' });
  });

  test("ends the agent at the abort of the agent's signal", async () => {
    const otel = registerSdk();
    const controller = new AbortController();
    await bot(() => new Response(new ReadableStream(), EVENTS))(controller.signal);
    expect(otel.ended).toEqual([]);
    controller.abort();
    expect(await agentOf(otel, 1)).toMatchObject({ 'spanchain.outcome': 'cancelled' });
  });

  test('that nobody reads is given up like any stream', async () => {
    const telemetry = await captureTelemetry(bot(() => new Response(new ReadableStream(), EVENTS)));
    expect(attributesOf(telemetry, 'invoke_agent Bot')['spanchain.outcome']).toBe('cancelled');
  });

  test.each([Response.json({}), new Response('Wet'), new Response(null, { status: 204 })])(
    'that is complete ends the agent at once, and is handed on as it is: %#',
    async (response) => {
      const otel = registerSdk();
      expect(await bot(() => response)()).toBe(response);
      expect(otel.ended).toHaveLength(1);
    },
  );
});

test('an agent whose stream makes no call ends well', async () => {
  const telemetry = await captureTelemetry(bot(() => ({ async *[Symbol.asyncIterator]() {} })));
  expect(attributesOf(telemetry, 'invoke_agent Bot')['spanchain.outcome']).toBe('ok');
});

test('a fetched response that an agent returns keeps its URL', async () => {
  const provider = await provide(['Hello']);
  const url = `${provider.openaiUrl}/chat/completions`;
  const body = JSON.stringify({ model: 'm', stream: true, messages: [{ role: 'user', content: 'Hi' }] });
  const response = await wrapAgent({ name: 'Proxy' }, () => fetch(url, { method: 'POST', body }))();
  expect([response.url, response.type]).toEqual([url, 'basic']);
  expect(await response.text()).toContain('Hello');
});

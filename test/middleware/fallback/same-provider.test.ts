import { GoogleGenAI } from '@google/genai';
import { FallbackMiddleware, wrapFetch } from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import { expect, test } from 'vitest';
import { provide, toArray } from '../../support/calls.js';
import { DOWN, downOn, eventsOf, traveller } from './providers.js';
import { send } from './requests.js';

const toModel = (model) => wrapFetch(fetch, { middleware: [new FallbackMiddleware({ targets: [{ model }] })] });
const prefilled = {
  messages: [
    { role: 'user', content: 'Hi' },
    { role: 'assistant', content: '{' },
  ],
};
const thinks = { max_tokens: 2000, thinking: { type: 'enabled', budget_tokens: 1024 } };
const thinksLittle = { generationConfig: { thinkingConfig: { thinkingLevel: 'low' } } };

test.each([
  [
    'openai-chat',
    'gpt-4o',
    'gpt-5-mini',
    { max_tokens: 50, temperature: 0, user: 'u' },
    { max_completion_tokens: 50, user: 'u' },
    ['temperature'],
  ],
  ['openai-chat', 'o3', 'gpt-4o-mini', { reasoning_effort: 'low' }, {}, ['reasoning_effort']],
  [
    'openai-responses',
    'gpt-5',
    'gpt-4.1',
    { reasoning: { effort: 'low' }, tools: [{ type: 'web_search' }] },
    { tools: [{ type: 'web_search' }] },
    ['reasoning'],
  ],
  ['anthropic', 'claude-sonnet-4-5', 'claude-opus-4-7', thinks, { max_tokens: 2000 }, ['thinking']],
  ['gemini', 'gemini-3-pro-preview', 'gemini-2.5-flash', thinksLittle, {}, ['thinkingConfig']],
])('on %s, a request for %s is fitted to %s', async (format, from, to, changes, kept, dropped) => {
  const provider = await provide([DOWN, 'Saved'], { strict: true });
  const telemetry = await captureTelemetry(async () => {
    expect((await send(toModel(to), provider.url, format, changes, from)).status).toBe(200);
  });
  expect(provider.requests[1].body).toMatchObject(kept);
  expect(eventsOf(telemetry, 'spanchain.fallback')).toMatchObject([{ 'spanchain.fallback.dropped': dropped }]);
});

test('a model that takes no prefill is skipped', async () => {
  const provider = await provide([DOWN], { strict: true });
  const telemetry = await captureTelemetry(() =>
    send(toModel('claude-sonnet-4-6'), provider.url, 'anthropic', prefilled),
  );
  expect(eventsOf(telemetry, 'spanchain.fallback.skipped')).toMatchObject([{ 'spanchain.fallback.reason': 'prefill' }]);
});

const GEMINIS = ['gemini-3-flash-preview', 'gemini-2.5-flash'];

test.each(
  [GEMINIS, GEMINIS.toReversed()].flatMap((pair) => [
    [...pair, 'plain'],
    [...pair, 'streamed'],
  ]),
)('a tool loop goes from %s to %s and back, %s', async (model, targetModel, shape) => {
  const script = (request) => (request.path.includes(model) ? downOn([1]) : traveller)(request);
  const provider = await provide(script, { strict: true });
  const tool = {
    tool: async () => ({ functionDeclarations: [{ name: 'weather' }] }),
    callTool: async (calls) =>
      calls.map(({ id, name, args }) => ({
        functionResponse: { id, name, response: { output: `rain in ${args.city}` } },
      })),
  };
  const { models } = new GoogleGenAI({
    apiKey: 'own',
    httpOptions: { baseUrl: provider.url, fetch: toModel(targetModel) },
  });
  const params = { model, contents: 'Weather?', config: { tools: [tool] } };
  const chunks =
    shape === 'plain' ? [await models.generateContent(params)] : await toArray(models.generateContentStream(params));
  expect(JSON.stringify(chunks.map(({ candidates }) => candidates))).toContain('everywhere.');
  const asked = provider.requests.map(({ path, headers }) => [
    /models\/(.*):/.exec(path)[1],
    headers['x-goog-api-key'],
  ]);
  expect(asked).toEqual([model, model, targetModel, model].map((name) => [name, 'own']));
});

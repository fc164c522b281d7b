import { createOpenAI } from '@ai-sdk/openai';
import { tool } from '@langchain/core/tools';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { generateText, stepCountIs, streamText } from 'ai';
import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { warnings } from '../../frameworks/support.js';
import { toArray } from '../../support/calls.js';
import { downOn, eventsOf, FORMATS, traveller, twoProviders } from './providers.js';

for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) vi.stubEnv(name, undefined);

const schema = z.object({ city: z.string() });
const execute = async ({ city }) => `rain in ${city}`;
const others = (from) => FORMATS.filter((format) => format !== from);

async function askAiSdk({ first, fetch }, call, { api = 'responses', store = undefined } = {}) {
  const result = await call({
    model: createOpenAI({ apiKey: 'first-key', baseURL: first.openaiUrl, fetch })[api]('gpt-4o-mini'),
    prompt: 'Weather?',
    tools: { weather: { inputSchema: schema, execute } },
    stopWhen: stepCountIs(5),
    maxRetries: 0,
    providerOptions: { openai: { store } },
  });
  return [await result.text, (await result.steps).length, (await result.totalUsage).inputTokens];
}

const ANSWERED = ['Rain everywhere.', 3, 120];

describe.each([generateText, streamText].map((call) => ({ call, name: call.name })))(
  'the AI SDK, $name',
  ({ call }) => {
    test('goes back to OpenAI with references to what a fallback target said, and names the setting that is safer', async () => {
      const said = warnings();
      const providers = await twoProviders('anthropic', downOn([0]), traveller);
      expect(await askAiSdk(providers, call)).toEqual(ANSWERED);
      expect(providers.first.requests[1].text).toContain('I will look.');
      if (call === generateText) expect(said()).toEqual([expect.stringContaining('store: false')]);
    });

    describe.each([[[0, 1, 2]], [[1]]])('with an outage on the turns %j', (turns) => {
      test.each(others('openai-responses'))('on Responses, completes its loop through %s', async (to) => {
        const providers = await twoProviders(to, downOn(turns), traveller);
        expect(await askAiSdk(providers, call, { store: false })).toEqual(ANSWERED);
        expect(providers.target.requests).toHaveLength(turns.length);
      });

      test.each(others('openai-chat'))('on chat completions, completes its loop through %s', async (to) => {
        const providers = await twoProviders(to, downOn(turns), traveller);
        expect(await askAiSdk(providers, call, { api: 'chat' })).toEqual(ANSWERED);
        expect(providers.target.requests).toHaveLength(turns.length);
      });
    });
  },
);

test("the AI SDK's references to OpenAI's own output skip the fallback target, and the setting is named", async () => {
  const said = warnings();
  const providers = await twoProviders('anthropic', downOn([1]), traveller);
  const telemetry = await captureTelemetry(() =>
    expect(askAiSdk(providers, generateText)).rejects.toMatchObject({ statusCode: 503 }),
  );
  expect(eventsOf(telemetry, 'spanchain.fallback.skipped')).toMatchObject([
    { 'spanchain.fallback.reason': 'item_reference' },
  ]);
  expect(providers.target.requests).toEqual([]);
  expect(said()).toEqual([expect.stringContaining('store: false')]);
});

describe.each(['invoke', 'stream'])('LangGraph, %s', (how) => {
  describe.each([[[0, 1, 2]], [[1]]])('with an outage on the turns %j', (turns) => {
    test.each(others('openai-chat'))('completes its loop through %s', async (to) => {
      const { first, target, fetch } = await twoProviders(to, downOn(turns), traveller);
      const configuration = { baseURL: first.openaiUrl, fetch };
      const llm = new ChatOpenAI({ model: 'gpt-4o-mini', apiKey: 'first-key', maxRetries: 0, configuration });
      const agent = createReactAgent({ llm, tools: [tool(execute, { name: 'weather', schema })] });
      const input = { messages: [{ role: 'user', content: 'Weather?' }] };
      const said =
        how === 'invoke'
          ? (await agent.invoke(input)).messages.slice(1)
          : (await toArray(agent.stream(input, { streamMode: 'messages' }))).map(([message]) => message);
      expect(said.map(({ text }) => text).join('')).toBe(
        'I will look.rain in Oslorain in Bergenrain in RomeRain everywhere.',
      );
      expect(target.requests).toHaveLength(turns.length);
    });
  });
});

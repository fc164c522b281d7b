import fc from 'fast-check';
import { CacheMiddleware, wrapFetch } from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import { expect, it, vi } from 'vitest';

const CHAT_URL = 'http://127.0.0.1:9/v1/chat/completions';
const ANSWER = { id: 'c', choices: [{ message: { content: 'Hello' }, finish_reason: 'stop' }] };

it('finds the settings on both sides of the messages and tools, whatever those hold', async () => {
  const pieces = fc.constantFrom('"', '\\', '[', ']', '"messages":[', '"model":"other"', '\n', 'å');
  const text = fc.array(pieces).map((each) => each.join(''));
  const list = fc.array(
    fc.oneof(text, fc.jsonValue(), fc.dictionary(text, fc.array(text)), fc.constant({ input: [] })),
  );
  const send = wrapFetch(async () => Response.json(ANSWER));
  const property = fc.asyncProperty(list, list, text, fc.nat(2), async (messages, tools, stop, indent) => {
    const request = { stop: [stop], messages, temperature: 0.5, tools, model: 'm' };
    const body = JSON.stringify(request, null, indent);
    const { spans } = await captureTelemetry(async () => (await send(CHAT_URL, { method: 'POST', body })).json());
    expect(spans.find(({ name }) => name === 'chat m').attributes).toMatchObject({
      'gen_ai.request.stop_sequences': [stop],
      'gen_ai.request.temperature': 0.5,
      'gen_ai.request.model': 'm',
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

it('runs no middleware on a request whose messages are not JSON', async () => {
  const provider = vi.fn(async (_url, _init) => Response.json(ANSWER));
  const send = wrapFetch(provider, { middleware: [new CacheMiddleware()], streamUsage: true });
  const bodies = ['[NaN]', '[Infinity]', '[NaN],"stream":true', '["open'].map((rest) => `{"messages":${rest}}`);
  for (const body of bodies) await (await send(CHAT_URL, { method: 'POST', body })).text();
  expect(provider.mock.calls.map(([, init]) => init.body)).toEqual(bodies);
});

it("keeps what a hook does to a tool call's arguments out of the app's reply", async () => {
  const reply = { type: 'message', content: [{ type: 'tool_use', id: 't', name: 'f', input: { city: 'Oslo' } }] };
  const onLlmEnd = vi.fn((_ctx, { response }) => Object.assign(response.toolCalls[0].arguments, { city: '' }));
  const send = wrapFetch(async () => Response.json(reply), { hooks: { onLlmEnd } });
  const body = JSON.stringify({ model: 'm', max_tokens: 1, messages: [] });
  expect(await (await send('http://127.0.0.1:9/v1/messages', { method: 'POST', body })).json()).toEqual(reply);
  expect(onLlmEnd).toHaveReturnedWith({ city: '' });
});

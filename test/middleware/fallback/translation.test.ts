import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { warnings } from '../../frameworks/support.js';
import { provide } from '../../support/calls.js';
import { ANTHROPIC, CHAT, GEMINI, namedSse, RESPONSES } from '../../wire/sdks.js';
import { DOWN, eventsOf, FORMATS, MODELS, PAIRS, twoProviders } from './providers.js';
import { MEANING, REQUESTS, send } from './requests.js';

/** Sends a body as an app on `from` would, to a provider that is down. */
async function carry(from, to, changes = {}, { model = MODELS[to], reply = 'Saved' } = {}) {
  const { target, fetch } = await twoProviders(to, [], [reply], { model });
  const first = await provide([DOWN]);
  let response;
  const telemetry = await captureTelemetry(async () => {
    response = await send(fetch, first.url, from, changes);
  });
  const [event] = ['spanchain.fallback', 'spanchain.fallback.skipped'].flatMap((name) => eventsOf(telemetry, name));
  return { ...response, sent: target.requests[0]?.body, event };
}

const user = (content) => ({ messages: [{ role: 'user', content }] });
const tools = (name, parameters) => ({ tools: [{ type: 'function', function: { name, parameters } }] });
const schema = (given) => ({ response_format: { type: 'json_schema', json_schema: { name: 'a', schema: given } } });

test.each(PAIRS)('a request with everything means the same from %s to %s', async (from, to) => {
  const { status, sent } = await carry(from, to, REQUESTS[from]);
  expect(status).toBe(200);
  expect(sent).toMatchObject(MEANING[to]);
  expect(JSON.stringify(sent)).not.toMatch(/cache_control|A private thought|foreign/);
});

describe.each(FORMATS)('to %s', (to) => {
  const from = to === 'openai-chat' ? 'openai-responses' : 'openai-chat';
  const asked =
    to === 'openai-chat' ? { text: { format: { type: 'json_object' } } } : { response_format: { type: 'json_object' } };
  test('JSON with no schema is asked for in a way that it accepts', async () => {
    const { status, sent } = await carry(from, to, asked);
    expect(status).toBe(200);
    expect(JSON.stringify(sent)).toMatch(/json/i);
  });
});

test.each([
  ['claude-opus-4-7', 'anthropic', { max_tokens: 120_000 }, ['seed', 'temperature', 'topP']],
  ['claude-sonnet-4-5', 'anthropic', { temperature: 1, max_tokens: 64_000 }, ['seed', 'topP']],
  ['gpt-5.6', 'openai-chat', { max_completion_tokens: 100_000, reasoning_effort: 'none' }, ['temperature', 'topP']],
  ['mistral-large', 'openai-chat', { max_tokens: 120_000, temperature: 1.5 }, undefined],
  ['gemini-2.5-flash', 'gemini', { generationConfig: { maxOutputTokens: 65_535, temperature: 1.8 } }, undefined],
])('%s gets the settings that it takes, and the event names the rest', async (model, to, expected, dropped) => {
  const settings = { temperature: 1.8, top_p: 0.5, seed: 1, max_tokens: 120_000, ...tools('look', { type: 'object' }) };
  const { status, sent, event } = await carry('openai-chat', to, settings, { model });
  expect([status, sent]).toMatchObject([200, expected]);
  expect(event['spanchain.fallback.dropped']).toEqual(dropped);
});

test("a tool whose name the fallback target refuses comes back under the app's name", async () => {
  const declared = { tools: [{ functionDeclarations: [{ name: 'maps.find' }, { name: 'maps_find' }] }] };
  const { body, sent } = await carry('gemini', 'anthropic', declared, {
    reply: { toolCalls: [{ name: 'maps_find_2' }] },
  });
  expect(sent.tools.map(({ name }) => name)).toEqual(['maps_find_2', 'maps_find']);
  expect(body.candidates[0].content.parts).toMatchObject([{ functionCall: { name: 'maps.find' } }]);
});

test("a bound that Anthropic's JSON output refuses goes into the description", async () => {
  const given = { type: 'object', properties: { minimum: { type: 'number', minimum: 1 } } };
  const { sent } = await carry('openai-chat', 'anthropic', schema(given));
  expect(sent.output_config.format.schema).toEqual({
    type: 'object',
    properties: { minimum: { type: 'number', description: 'minimum: 1' } },
    additionalProperties: false,
  });
});

test('a stop sequence that the fallback target does not take still ends the text, across chunks', async () => {
  const reply = { text: ['One E', 'N', 'D two'] };
  const whole = await carry('openai-chat', 'openai-responses', { stop: ['END'] }, { reply });
  expect(whole.body.choices).toMatchObject([{ message: { content: 'One ' }, finish_reason: 'stop' }]);
  const { body } = await carry('openai-chat', 'openai-responses', { stop: ['END'], stream: true }, { reply });
  expect([...body.matchAll(/"content":"([^"]*)"/g)].map(([, text]) => text).join('')).toBe('One ');
});

const says = (role, ...texts) => texts.map((text) => ({ role, parts: [{ text }] }));
const call = {
  role: 'assistant',
  tool_calls: [{ id: 'a', type: 'function', function: { name: 'f', arguments: '{}' } }],
};
const paper = {
  type: 'document',
  title: 'Lease',
  citations: { enabled: true },
  source: { type: 'text', data: 'Rent' },
};

test.each([
  [
    'a streamed answer in a chat',
    'gemini',
    'openai-chat',
    { contents: [...says('user', 'Sum?'), ...says('model', '12', '34', ' ', 'euros'), ...says('user', 'So?')] },
    '"content":"1234 euros"',
  ],
  [
    "speakers' names",
    'openai-chat',
    'gemini',
    {
      messages: [
        { role: 'user', name: 'a', content: 'Tea' },
        { role: 'user', name: 'b', content: 'Milk' },
      ],
    },
    String.raw`a:\n\nTea\n\nb:\n\nMilk`,
  ],
  [
    'the place of a later system message',
    'openai-chat',
    'gemini',
    {
      messages: [...user('Hi').messages, { role: 'assistant', content: 'Yes' }, { role: 'system', content: 'Sum up' }],
    },
    '{"role":"user","parts":[{"text":"Sum up"}]}]',
    ['later_system_role'],
  ],
  [
    "a document's title",
    'anthropic',
    'openai-chat',
    { ...user([paper]), output_config: { effort: 'low' } },
    String.raw`Lease\n\nRent`,
    ['effort', 'citations'],
  ],
  [
    'a long number in a result',
    'openai-chat',
    'gemini',
    {
      messages: [
        ...user('Hi').messages,
        call,
        { role: 'tool', tool_call_id: 'a', content: '{"id":12345678901234567890}' },
      ],
    },
    '12345678901234567890',
  ],
  [
    'a strict tool',
    'anthropic',
    'anthropic',
    { tools: [{ name: 'f', strict: true, input_schema: { type: 'object', additionalProperties: false } }] },
    '"strict":true',
  ],
])('%s is kept from %s to %s', async (_what, from, to, changes, expected, dropped = undefined) => {
  const { status, sent, event } = await carry(from, to, changes);
  expect([status, event['spanchain.fallback.dropped']]).toEqual([200, dropped]);
  expect(JSON.stringify(sent)).toContain(expected);
});

test.each([CHAT, RESPONSES])('$name gets {} for calls that Anthropic streams with no arguments', async (sdk) => {
  const block = (index) => [
    {
      type: 'content_block_start',
      index,
      content_block: { type: 'tool_use', id: `t${index}`, name: 'now', input: {} },
    },
    { type: 'content_block_delta', index, delta: { type: 'input_json_delta', partial_json: '' } },
    { type: 'content_block_stop', index },
  ];
  const chunks = namedSse(
    { type: 'message_start', message: { id: 'm', content: [], usage: { input_tokens: 1, output_tokens: 1 } } },
    ...block(0),
    ...block(1),
    { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 2 } },
    { type: 'message_stop' },
  );
  const { first, fetch } = await twoProviders(
    'anthropic',
    [DOWN],
    [{ raw: { headers: { 'content-type': 'text/event-stream' }, chunks } }],
  );
  expect((await sdk.connect(first.url, fetch).streamed()).calls).toEqual(
    Array(2).fill([expect.any(String), 'now', {}]),
  );
});

const SDKS = { 'openai-chat': CHAT, 'openai-responses': RESPONSES, anthropic: ANTHROPIC, gemini: GEMINI };

test.each(PAIRS)('an app on %s learns that the answer of %s was cut, and what it used', async (from, to) => {
  const reply = {
    text: 'Half',
    finishReason: 'length',
    usage: { inputTokens: 90, cacheReadTokens: 30, outputTokens: 5 },
  };
  const { first, fetch } = await twoProviders(
    to,
    () => DOWN,
    () => reply,
  );
  const client = SDKS[from].connect(first.url, fetch, MODELS[from]);
  for (const shape of ['plain', 'streamed']) {
    expect(await client[shape]()).toMatchObject({ text: 'Half', finish: SDKS[from].words.length, input: 90 });
  }
});

const pdfLink = { type: 'document', source: { type: 'url', url: 'https://example.com/a.pdf' } };
const recursive = { type: 'object', properties: { child: { $ref: '#' } } };
const inGemini = (part) => ({ contents: [{ role: 'user', parts: [part] }] });

test.each([
  ['previous_response_id', 'openai-responses', 'anthropic', { previous_response_id: 'resp_1' }],
  ['conversation', 'openai-responses', 'openai-chat', { conversation: 'conv_1' }],
  ['item_reference', 'openai-responses', 'gemini', { input: [{ type: 'item_reference', id: 'msg_1' }] }],
  ['hosted_tool', 'openai-responses', 'anthropic', { tools: [{ type: 'web_search' }] }],
  ['hosted_tool', 'anthropic', 'gemini', { tools: [{ type: 'web_search_20250305', name: 'web_search' }] }],
  ['hosted_tool', 'gemini', 'anthropic', { tools: [{ googleSearch: {} }] }],
  ['thread', 'anthropic', 'gemini', { thread: { type: 'continue', previous_message_id: 'msg_1' } }],
  ['cachedContent', 'gemini', 'anthropic', { cachedContent: 'cachedContents/1' }],
  ['file_id', 'openai-chat', 'anthropic', user([{ type: 'file', file: { file_id: 'file-1' } }])],
  ['file_id', 'anthropic', 'gemini', user([{ type: 'image', source: { type: 'file', file_id: 'file_1' } }])],
  ['file_id', 'gemini', 'anthropic', inGemini({ fileData: { fileUri: 'gs://bucket/a.png', mimeType: 'image/png' } })],
  ['media_type', 'gemini', 'anthropic', inGemini({ inlineData: { data: 'AAAA', mimeType: 'video/mp4' } })],
  ['media_type', 'anthropic', 'openai-chat', user([pdfLink])],
  ['responseMimeType', 'gemini', 'anthropic', { generationConfig: { responseMimeType: 'text/x.enum' } }],
  ['several_choices', 'openai-chat', 'anthropic', { n: 2 }],
  ['json_schema', 'openai-chat', 'anthropic', schema(recursive)],
  ['tool_schema', 'openai-chat', 'anthropic', tools('look', { anyOf: [{ type: 'object' }] })],
  ['prefill', 'anthropic', 'openai-chat', { messages: [...user('Hi').messages, { role: 'assistant', content: '{' }] }],
])('%s keeps a request on %s from %s', async (reason, from, to, changes) => {
  warnings();
  const { status, sent, event } = await carry(from, to, changes);
  expect([status, sent, event['spanchain.fallback.reason']]).toEqual([503, undefined, reason]);
});

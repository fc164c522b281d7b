import { buildChain, TracingMiddleware, wrapAgent, wrapFetch, wrapTool } from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { anthropic, CALLS, CHAT, MESSAGE, openai, post } from '../adapters/fetch/clients.js';
import { provide, toArray } from '../support/calls.js';

const MARKER = 'MARKER';
const parsed = ({ attributes }, name) => JSON.parse(attributes[`gen_ai.${name}`]);

/** Has the marker in a prompt, an answer, a tool's input and output, and two errors. */
async function markedRun() {
  const provider = await provide([
    { text: MARKER, toolCalls: [{ name: 'look', arguments: { for: MARKER } }] },
    { error: { status: 400, message: `Bad ${MARKER}` } },
  ]);
  const { completions } = openai(provider, wrapFetch(fetch)).chat;
  const ask = () => completions.create({ ...CHAT, messages: [{ role: 'user', content: MARKER }] });
  const look = wrapTool({ name: 'look' }, (input) => ({ found: input.for }));
  return wrapAgent({ name: 'Bot' }, async () => {
    await ask();
    await look({ for: MARKER });
    await ask();
  });
}

const everything = ({ spans, metrics }) => JSON.stringify([spans, metrics.measurements]);

it('records no content by default', async () => {
  const telemetry = await captureTelemetry(await markedRun(), { expectError: true, chainSpans: true });
  expect(telemetry.spans).toHaveLength(6);
  expect(everything(telemetry)).not.toContain(MARKER);
});

it('passes all content through redact', async () => {
  const redact = (text) => text.replaceAll(MARKER, '***');
  const telemetry = await captureTelemetry(await markedRun(), { expectError: true, captureContent: true, redact });
  const [, chat, tool, failed] = telemetry.spans;
  expect(everything(telemetry)).not.toContain(MARKER);
  expect(parsed(chat, 'input.messages')).toEqual([{ role: 'user', parts: [{ type: 'text', content: '***' }] }]);
  expect(parsed(chat, 'output.messages')).toEqual([
    {
      role: 'assistant',
      finish_reason: 'tool_calls',
      parts: [
        { type: 'text', content: '***' },
        { type: 'tool_call', id: expect.any(String), name: 'look', arguments: { for: '***' } },
      ],
    },
  ]);
  expect([parsed(tool, 'tool.call.arguments'), parsed(tool, 'tool.call.result')]).toEqual([
    { for: '***' },
    { found: '***' },
  ]);
  expect(failed.statusMessage).toBe('Bad ***');
});

it('records nothing if redact throws', async () => {
  const options = { expectError: true, captureContent: true, redact: () => JSON.parse('{') };
  const telemetry = await captureTelemetry(await markedRun(), options);
  expect(telemetry.error.status).toBe(400);
  expect(everything(telemetry)).not.toContain(MARKER);
});

it.each([
  ['MESSAGE_CONTENT', ' True ', true],
  ['MESSAGE_CONTENT', 'span_only', true],
  ['MESSAGE_CONTENT', 'SPAN_AND_EVENT', true],
  ['MESSAGE_CONTENT', 'EVENT_ONLY', false],
  ['CONTENT', 'true', true],
  ['CONTENT', 'false', false],
])('obeys OTEL_INSTRUMENTATION_GENAI_CAPTURE_%s=%j', async (name, value, captured) => {
  vi.stubEnv(`OTEL_INSTRUMENTATION_GENAI_CAPTURE_${name}`, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const chain = buildChain([new TracingMiddleware()], () => ({ content: MARKER }));
  expect(everything(await captureTelemetry(() => chain({}))).includes(MARKER)).toBe(captured);
});

describe('with capture on', () => {
  const capture = (fn, options = {}) => captureTelemetry(fn, { captureContent: true, ...options });

  it.each(Object.keys(CALLS))('records the question and the streamed answer of %s', async (sdk) => {
    const provider = await provide([{ text: ['Hel', 'lo'] }]);
    const [span] = (await capture(() => toArray(CALLS[sdk](provider, wrapFetch(fetch))(true)))).spans;
    expect(parsed(span, 'input.messages')).toEqual([{ role: 'user', parts: [{ type: 'text', content: 'Hi' }] }]);
    expect(parsed(span, 'output.messages')).toEqual([
      { role: 'assistant', parts: [{ type: 'text', content: 'Hello' }], finish_reason: 'stop' },
    ]);
  });

  it('puts a placeholder for a 5 MB image, and the system prompt and the tools apart', async () => {
    const provider = await provide(['A cat']);
    const source = { type: 'base64', media_type: 'image/png', data: 'A'.repeat(5e6) };
    const request = {
      ...MESSAGE,
      system: 'Be brief.',
      tools: [{ name: 'look', input_schema: { type: 'object' } }],
      messages: [{ role: 'user', content: [{ type: 'image', source }] }],
    };
    const [, span] = (await capture(() => anthropic(provider, wrapFetch(fetch)).messages.create(request))).spans;
    expect(parsed(span, 'input.messages')[0].parts).toEqual([
      { type: 'blob', modality: 'image', mime_type: 'image/png', hash: '17489c17' },
    ]);
    expect(parsed(span, 'system_instructions')).toEqual([{ type: 'text', content: 'Be brief.' }]);
    expect(parsed(span, 'tool.definitions')).toEqual([
      { type: 'function', name: 'look', parameters: { type: 'object' } },
    ]);
  });

  it.each([
    ['one long message', 1, 1e6],
    ['many short ones', 5000, 5],
  ])('cuts %s to valid JSON under the cap', async (_name, count, length) => {
    const messages = Array(count).fill({ role: 'user', content: '"🫐'.repeat(length) });
    const chain = buildChain([new TracingMiddleware()], () => ({}));
    const [span] = (await capture(() => chain({ messages }), { maxContentBytes: 1000 })).spans;
    expect(Buffer.byteLength(span.attributes['gen_ai.input.messages'])).toBeLessThanOrEqual(1000);
    expect(parsed(span, 'input.messages').at(-1).parts[0].content).toContain('"🫐');
  });

  it("redacts a tool's keys, and keeps the start of a long list but no image", async () => {
    const rows = Array.from({ length: 30_000 }, (_, index) => index);
    const tool = wrapTool({ name: 'look' }, () => ({
      [MARKER]: 1,
      rows,
      image: `data:image/png;base64,${'A'.repeat(5e6)}`,
    }));
    const [span] = (await capture(tool, { redact: (text) => text.replace(MARKER, '***') })).spans;
    const kept = parsed(span, 'tool.call.result').rows.length - 1;
    expect(kept).toBeGreaterThan(10_000);
    expect(parsed(span, 'tool.call.result')).toEqual({
      '***': 1,
      rows: [...rows.slice(0, kept), '…[cut]'],
      image: 'data:image/png;base64,[5000000 characters of base64]',
    });
  });

  it('records no credential from a header, a query or an error', async () => {
    const provider = await provide([{ error: { status: 401, message: `Incorrect API key: ${MARKER}` } }]);
    const url = `${provider.url}/v1beta/models/gemini-2.5-flash:generateContent?key=${MARKER}`;
    const init = { headers: { authorization: `Bearer ${MARKER}` } };
    const telemetry = await capture(async () => (await post(wrapFetch(fetch), url, { contents: [] }, init)).text());
    expect(telemetry.spans[0].status).toBe('error');
    expect(everything(telemetry)).not.toContain(MARKER);
  });
});

describe('content that is over the size limit', () => {
  const capture = async (messages, { tools = undefined, maxContentBytes = undefined } = {}) => {
    const { completions } = openai(await provide([{ text: 'Yes' }]), wrapFetch(fetch)).chat;
    const ask = () => completions.create({ ...CHAT, messages, tools });
    const { spans } = await captureTelemetry(ask, { captureContent: true, maxContentBytes, inferAgents: false });
    return spans[0];
  };
  const textsOf = (span) => parsed(span, 'input.messages').map(({ parts }) => parts[0].content);
  const system = { role: 'system', content: 'Be brief. '.repeat(500) };
  const turns = Array.from({ length: 3000 }, (_, turn) => ({ role: 'user', content: `${turn} `.repeat(1000) }));

  it('keeps the system prompt and the newest messages whole, and counts the oldest that it leaves out', async () => {
    const [first, notice, oldest, ...newest] = textsOf(await capture([system, ...turns]));
    expect(first).toBe(system.content);
    expect(newest).toEqual(turns.slice(-newest.length).map(({ content }) => content));
    expect(newest.length).toBeGreaterThan(10);
    expect(notice).toBe(`[${turns.length - newest.length - 1} earlier messages were left out]`);
    const [start, characters, end] = oldest.split(/…\[(\d+) characters left out\]…/);
    expect(start.length + Number(characters) + end.length).toBe(turns.at(-newest.length - 1).content.length);
  });

  it.for([256, 300, 1000, 65_536])('stays within %i bytes, and keeps the end of the newest message', async (bytes) => {
    const newest = { role: 'user', content: `${'"é😀\n'.repeat(30_000)}The end` };
    const span = await capture([{ ...system, content: 'é'.repeat(90_000) }, ...turns.slice(0, 9), newest], {
      maxContentBytes: bytes,
    });
    expect(Buffer.byteLength(span.attributes['gen_ai.input.messages'])).toBeLessThanOrEqual(bytes);
    expect(textsOf(span).at(-1)).toMatch(/characters left out.*The end$/s);
    expect(textsOf(span).at(-1).isWellFormed()).toBe(true);
    expect(textsOf(span).at(-2)).toMatch(/^\[(9|10) earlier messages were left out\]$/);
  });

  it('keeps the last part of a message with too many, and counts the parts that it leaves out', async () => {
    const content = Array.from({ length: 3000 }, (_, index) => ({ type: 'text', text: `Document ${index}` }));
    const [{ parts }] = parsed(await capture([{ role: 'user', content }]), 'input.messages');
    expect([parts[0], ...parts.slice(-2)].map((part) => part.content)).toEqual([
      'Document 0',
      `[${3001 - parts.length} of 3000 parts were left out]`,
      'Document 2999',
    ]);
  });

  it('says how many tools it leaves out', async () => {
    const tools = turns
      .slice(0, 100)
      .map(({ content }, index) => ({ type: 'function', function: { name: `t${index}`, description: content } }));
    const listed = parsed(await capture(CHAT.messages, { tools }), 'tool.definitions');
    expect(listed[0].name).toBe('t0');
    expect(listed.at(-1)).toEqual({ type: 'omitted', content: `[${101 - listed.length} of 100 tools were left out]` });
  });
});

it.for([false, true])("keeps the numbers in a model's arguments as it wrote them (stream: %s)", async (stream) => {
  const exact = '{"id": 1234567890123456789, "price": 10.50, "note": "MARKER"}';
  const message = { tool_calls: [{ index: 0, id: 'c', type: 'function', function: { name: 'f', arguments: exact } }] };
  const json = JSON.stringify({ choices: [{ index: 0, [stream ? 'delta' : 'message']: message }] });
  const headers = { 'content-type': stream ? 'text/event-stream' : 'application/json' };
  const reply = async () => new Response(stream ? `data: ${json}\n\ndata: [DONE]\n\n` : json, { headers });
  const provider = await provide([]);
  const ask = async () => {
    const answer = await openai(provider, wrapFetch(reply)).chat.completions.create({ ...CHAT, stream });
    if (stream) await toArray(answer);
  };
  const { spans } = await captureTelemetry(ask, { captureContent: true, redact: (text) => text.replace(MARKER, '*') });
  expect(spans[0].attributes['gen_ai.output.messages']).toContain(
    '{"id":1234567890123456789,"price":10.50,"note":"*"}',
  );
});

it('marks a tool result that the request calls an error', async () => {
  const client = anthropic(await provide([{ text: 'Sorry' }]), wrapFetch(fetch));
  const results = [true, false].map((is_error) => ({ type: 'tool_result', tool_use_id: 'a', content: 'No', is_error }));
  const ask = () => client.messages.create({ ...MESSAGE, messages: [{ role: 'user', content: results }] });
  const { spans } = await captureTelemetry(ask, { captureContent: true, inferAgents: false });
  const parts = parsed(spans[0], 'input.messages').flatMap((message) => message.parts);
  expect(parts.map(({ is_error }) => is_error)).toEqual([true, undefined]);
});

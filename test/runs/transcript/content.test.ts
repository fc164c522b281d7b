import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MessageReader } from '../../../src/runs/transcript/content.js';
import { indentJson } from '../../../src/runs/transcript/json-text.js';
import { findCall } from '../../../src/runs/transcript/pairing.js';
import { assistant, call, result, spanWith, turn, turnsIn, user } from './conversations.js';

const read = (span) => new MessageReader().read(span);
const EXACT = '{"id":1234567890123456789,"price":10.50,"2":1e3,"1":"\\u00e9"}';
const brief = (messages) =>
  messages.flatMap(({ role, parts }) =>
    parts.map(({ type, name, text }) => [role, type, name, text].filter(Boolean).join(' ')),
  );

describe('text stays exact', () => {
  test.each([EXACT, JSON.stringify(EXACT)])('in results, arguments and schemas given as %s', (value) => {
    const input = [
      `{"role":"assistant","parts":[{"type":"tool_call","id":"1","name":"f","arguments":${value}}]}`,
      `{"role":"tool","parts":[{"type":"tool_call_response","id":"1","response":${value}}]}`,
    ];
    const tools = [`{"name":"f","parameters":${value}}`];
    const attributes = { 'gen_ai.input.messages': `[${input}]`, 'gen_ai.tool.definitions': `[${tools}]` };
    for (const content of [turn(input, undefined, { tools }), spanWith(attributes)].map(read)) {
      expect([...content.input.map(({ parts }) => parts[0].text), content.tools[0].schema]).toEqual(
        Array(3).fill(EXACT),
      );
    }
    const tool = spanWith({ 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.call.result': value });
    expect(read(tool).output[0].parts[0].text).toBe(EXACT);
  });

  test('when JSON is indented', () => {
    expect(indentJson(EXACT).replace(/\s/g, '')).toBe(EXACT);
    const check = (value) => {
      const data = { padding: ' "\\'.repeat(20), value };
      expect(indentJson(JSON.stringify(data))).toBe(JSON.stringify(data, undefined, 2));
    };
    fc.assert(fc.property(fc.jsonValue(), check), { seed: 1 });
  });

  test('in rows that look like text blocks', () => {
    const rows = [{ type: 'text', text: 'a', score: 1 }];
    expect(read(turn([result('1', rows)])).input[0].parts[0].text).toBe(JSON.stringify(rows));
  });
});

test('results are paired with their calls by id, and errors are marked', () => {
  const calls = { role: 'assistant', parts: [...call('1', 'weather').parts, ...call('2', 'time').parts] };
  const [only] = turnsIn(turn([calls, result('2', 'No clock', { is_error: true }), result('1', 'Snow')]));
  expect([1, 2].map((index) => [findCall(only, index, 0).name, only.input[index].parts[0].isError])).toEqual([
    ['time', true],
    ['weather', undefined],
  ]);
});

test('media, blocks, refusals and stopped answers are said in words', () => {
  const image = { type: 'blob', modality: 'image', mime_type: 'image/png' };
  const parts = [image, { type: 'file', modality: 'document', file_id: 'f1' }];
  const blocks = result('1', [{ type: 'text', content: 'Here' }, image]);
  const { input, output } = read(
    turn([{ role: 'user', parts }, blocks], { parts: [{ type: 'refusal', content: 'No' }] }),
  );
  expect(brief([...input, ...output])).toEqual([
    'user media An image (image/png)',
    'user media A file (f1)',
    'tool result Here\n[An image (image/png)]',
    'assistant refusal No',
  ]);
  const stopped = (finish_reason) =>
    read(turn([user('Hi')], { role: 'assistant', parts: [], finish_reason })).output[0].stopped;
  expect(['stop', 'length', 'content_filter'].map(stopped)).toEqual([
    undefined,
    'The answer was cut off at the length limit.',
    'The answer was stopped by a content filter.',
  ]);
});

describe('a gap stands for', () => {
  const gapsIn = (span) => brief(read(span).input).filter((text) => text.startsWith('gap'));
  const ours = (input, more = {}) =>
    spanWith({ 'spanchain.outcome': 'ok', 'gen_ai.input.messages': JSON.stringify(input), ...more });

  test('a lost or damaged item', () => {
    expect(gapsIn(turn([undefined, '{"role":', user('Hi')]))).toEqual(
      Array(2).fill('gap gap A message is missing from the file.'),
    );
    const tools = [undefined, { type: 'omitted', content: '[37 tools were left out]' }];
    expect(read(turn([], undefined, { tools })).toolGaps).toEqual([
      'A tool is missing from the file.',
      '37 tools were left out.',
    ]);
  });

  test('what was dropped without a mark', () => {
    expect(gapsIn(ours([user('Hi')]))).toEqual([]);
    expect(gapsIn(ours([user('Hi')], { 'spanchain.context.system_tokens': 9 }))[0]).toContain(
      'system prompt is missing',
    );
    expect(gapsIn(ours(Array(60).fill(user('x'.repeat(1000)))))[0]).toContain('may be incomplete');
    expect(gapsIn(ours(Array(60).fill(user('x'.repeat(1000))), { 'spanchain.prompt.outline': '[]' }))).toEqual([]);
    const tools = JSON.stringify(Array(63).fill({ name: 'f', description: 'x'.repeat(1000) }));
    expect(read(ours([], { 'gen_ai.tool.definitions': tools })).toolGaps[0]).toContain('may be incomplete');
  });

  test('the end of an attribute that an SDK cut off', () => {
    const cut = JSON.stringify([user('Hi'), assistant('Hello there')]).slice(0, -10);
    expect(brief(read(spanWith({ 'gen_ai.input.messages': cut })).input)).toEqual([
      'user text Hi',
      expect.stringContaining('Hello'),
      'gap gap The rest was cut off by a limit on attribute size.',
    ]);
  });
});

const ARGUMENTS = '{"n":1.0}';
const openAiCalls = [{ id: '1', type: 'function', function: { name: 'f', arguments: ARGUMENTS } }];
const event = (name, attributes) => ({ name: `gen_ai.${name}`, attributes });

test.each([
  [
    'structured attributes',
    { 'gen_ai.input.messages': [user('Hi'), result('0', 'ok')], 'gen_ai.output.messages': [call('1', 'f', ARGUMENTS)] },
  ],
  [
    'OpenLLMetry',
    {
      ...{ 'gen_ai.prompt.0.role': 'user', 'gen_ai.prompt.0.content': 'Hi' },
      ...{ 'gen_ai.prompt.1.role': 'tool', 'gen_ai.prompt.1.content': 'ok', 'gen_ai.prompt.1.tool_call_id': '0' },
      ...{ 'gen_ai.completion.0.tool_calls.0.name': 'f', 'gen_ai.completion.0.tool_calls.0.arguments': ARGUMENTS },
    },
  ],
  [
    'OpenInference',
    {
      'llm.input_messages.0.message.contents.0.message_content.type': 'text',
      'llm.input_messages.0.message.contents.0.message_content.text': 'Hi',
      ...{ 'llm.input_messages.1.message.role': 'tool', 'llm.input_messages.1.message.content': 'ok' },
      'llm.output_messages.0.message.tool_calls.0.tool_call.function.name': 'f',
      'llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments': ARGUMENTS,
    },
  ],
  [
    'the AI SDK',
    {
      'ai.prompt.messages': JSON.stringify([
        { role: 'user', content: [{ type: 'text', text: 'Hi' }] },
        { role: 'tool', content: [{ type: 'tool-result', toolCallId: '0', output: { type: 'text', value: 'ok' } }] },
      ]),
      'ai.response.toolCalls': JSON.stringify([{ toolCallId: '1', toolName: 'f', input: ARGUMENTS }]),
    },
  ],
  [
    'an event for each message',
    {},
    [
      event('user.message', { content: '[{"text": "Hi"}]' }),
      event('tool.message', { 'gen_ai.event.content': '{"id":"0","content":"ok"}' }),
      event('choice', { finish_reason: 'tool_calls', message: { tool_calls: openAiCalls } }),
    ],
  ],
  [
    'an event for the prompt',
    {},
    [
      event('content.prompt', { 'gen_ai.prompt': '[{"role":"user","content":"Hi"},{"role":"tool","content":"ok"}]' }),
      event('content.completion', {
        'gen_ai.completion': JSON.stringify([{ content: null, tool_calls: openAiCalls }]),
      }),
    ],
  ],
])('messages are read from %s', (_, attributes, events = []) => {
  const { input, output } = read(spanWith(attributes, { events }));
  expect(brief([...input, ...output])).toEqual(['user text Hi', 'tool result ok', `assistant call f ${ARGUMENTS}`]);
});

test('any JSON in place of a message or a tool can be read', () => {
  const key = fc.constantFrom('role', 'parts', 'content', 'type', 'tool_calls', 'function', 'response', '__proto__');
  const word = fc.constantFrom('tool', 'text', 'tool_call', 'tool_call_response', 'image', 'omitted', '[{"', 1, null);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 4 }, word, fc.array(tie('value'), { maxLength: 3 }), fc.dictionary(key, tie('value'))),
  }));
  const check = (item) => {
    const json = JSON.stringify(item);
    for (const { input } of turnsIn(turn([json], json, { tools: [json] }), turn([json, json]))) {
      for (const part of input.flatMap(({ parts }) => parts)) expect(part.text).toBeTypeOf('string');
    }
  };
  fc.assert(fc.property(value, check), { seed: 1, numRuns: 200 });
});

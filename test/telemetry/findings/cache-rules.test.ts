import { wrapAgent, wrapFetch } from 'spanchain';
import { captureTelemetry, ManualClock } from 'spanchain/testing';
import { expect, test } from 'vitest';
import { post } from '../../adapters/fetch/clients.js';
import { provide } from '../../support/calls.js';

const user = (content) => ({ role: 'user', content });
const text = (tokens) => 'abc '.repeat(tokens);
const marked = (content) => [{ type: 'text', text: content, cache_control: { type: 'ephemeral' } }];
/** The messages of a conversation's turn, which counts from 0. */
const history = (turn, tokens = 5) => [
  user('Why?'),
  ...Array.from({ length: turn }, (_, index) => [
    { role: 'assistant', content: `Step ${index}` },
    user(`${index} ${text(tokens)}`),
  ]).flat(),
];

async function run(model, count, bodyOf, options = {}) {
  const provider = await provide(() => 'Yes', { promptCache: true, ...options });
  const url = `${provider.url}/v1/${model.startsWith('gpt') ? 'responses' : 'messages'}`;
  const telemetry = await captureTelemetry(
    wrapAgent({ name: 'Bot' }, async () => {
      for (let turn = 0; turn < count; turn++) {
        await (await post(wrapFetch(fetch), url, { model, max_tokens: 100, ...(await bodyOf(turn)) })).text();
      }
    }),
  );
  const reads = telemetry.spans.slice(1).map(({ attributes }) => attributes['gen_ai.usage.cache_read.input_tokens']);
  return { reads, findings: telemetry.findings, costUsd: telemetry.costUsd() };
}

const LATER = /move what changes after the cache marker, or into a later message$/;

test('from GPT-5.6, a time at the end of the system prompt loses all of it, and the advice fixes that', async () => {
  const faulty = await run('gpt-6-sol', 3, (turn) => ({
    instructions: `${text(10_000)}It is 09:1${turn}.`,
    input: history(turn),
  }));
  expect(faulty.reads).toEqual([0, 0, 0]);
  expect(faulty.costUsd).toBeCloseTo(0.076, 2);
  expect(faulty.findings).toMatchObject(
    Array(2).fill({ kind: 'prompt_cache_miss', detail: expect.stringMatching(LATER) }),
  );

  const fixed = await run('gpt-6-sol', 3, (turn) => ({
    instructions: text(10_000),
    input: [...history(turn), user(`It is 09:1${turn}.`)],
  }));
  expect(Math.min(...fixed.reads.slice(1))).toBeGreaterThanOrEqual(10_000);
  expect(fixed.findings).toEqual([]);
});

test('Claude gets the same advice', async () => {
  const { findings } = await run('claude-sonnet-5-5', 2, (turn) => ({
    system: marked(`It is 09:1${turn}. ${text(3000)}`),
    messages: history(turn),
  }));
  expect(findings).toMatchObject([{ detail: expect.stringMatching(LATER) }]);
});

test("OpenAI's explicit mode caches nothing without a breakpoint", async () => {
  const explicit = (more) => (turn) => ({
    prompt_cache_options: { mode: 'explicit' },
    input: [{ role: 'developer', content: [{ type: 'input_text', text: text(3000), ...more }] }, ...history(turn)],
  });
  expect(await run('gpt-6-sol', 2, explicit({}))).toMatchObject({
    reads: [0, 0],
    findings: [{ kind: 'prompt_cache_unused' }],
  });
  const { reads, findings } = await run('gpt-6-sol', 2, explicit({ prompt_cache_breakpoint: { mode: 'explicit' } }));
  expect(reads[1]).toBeGreaterThanOrEqual(3000);
  expect(findings).toEqual([]);
});

test('a conversation with no marker has one piece of advice on all turns, and that works', async () => {
  const { findings, costUsd } = await run('claude-sonnet-5-5', 22, (turn) => ({
    system: text(2000),
    messages: history(turn, 400),
  }));
  expect(findings).toHaveLength(21);
  for (const { where, detail } of findings) {
    expect(where).toMatch(/^messages\[\d+\]$/);
    expect(detail).toMatch(/put one on the last message, and move it to the new last message on each turn$/);
  }

  const fixed = await run('claude-sonnet-5-5', 22, (turn) => {
    const messages = history(turn, 400);
    return { system: text(2000), messages: messages.with(-1, user(marked(messages.at(-1).content))) };
  });
  expect(fixed.findings).toEqual([]);
  expect(fixed.costUsd).toBeLessThan(costUsd / 4);
});

test.each([
  ['claude-fable-5-1', /can refuse a request in which anything before a thinking block has changed$/],
  ['claude-opus-4-8', /or trim it less often$/],
])('the advice on an edited history for %s', async (model, advice) => {
  const { findings } = await run(model, 2, (turn) => ({
    cache_control: { type: 'ephemeral' },
    messages: history(turn + 3, 1000).with(0, user(`Why ${turn}?`)),
  }));
  expect(findings).toMatchObject([{ where: 'messages[0]', detail: expect.stringMatching(advice) }]);
});

test.each(['claude-mythos-5', 'claude-mythos-5-1'])('%s caches from 512 tokens', async (model) => {
  const { reads } = await run(model, 2, (turn) => ({ system: marked(text(600)), messages: history(turn) }));
  expect(reads[1]).toBeGreaterThanOrEqual(600);
});

test.each([
  ['30m', false],
  ['12h', true],
])("after two hours, OpenAI's entry for %s is read: %s", async (ttl, isRead) => {
  const clock = new ManualClock();
  const bodyOf = async (turn) => {
    await clock.advance(7200);
    return { prompt_cache_options: { ttl }, instructions: text(3000), input: history(turn) };
  };
  expect((await run('gpt-6-sol', 2, bodyOf, { clock })).reads[1] > 0).toBe(isRead);
});

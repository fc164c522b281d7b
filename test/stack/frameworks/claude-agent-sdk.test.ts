import * as sdk from '@anthropic-ai/claude-agent-sdk';
import * as core from '@anthropic-ai/claude-agent-sdk/core';
import { RetryMiddleware, wrapAgent, wrapTool } from 'spanchain';
import { instrumentClaudeAgent } from 'spanchain/claude-agent-sdk';
import { captureTelemetry } from 'spanchain/testing';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { attributesOf, ENDLESS, expectTree, useInstrumentation, warnings } from '../../frameworks/support.js';
import { toArray } from '../../support/calls.js';
import { registerSdk } from '../../support/otel-sdk.js';
import { byPrompt, claudeCode, delegate, HAIKU, SONNET, usage, WEATHER } from './claude-code.js';

useInstrumentation();

const query = instrumentClaudeAgent(sdk.query, { name: 'Bot' });
const say = (input, output, more = {}) => ({ text: 'Wet', usage: usage(input, output), ...more });
const sum = (numbers) => numbers.reduce((total, number) => total + (number ?? 0), 0);

/** The spans, the metrics and the agents' totals must each come to the SDK's own figures. */
function expectToAddUp({ spans, metrics }, { modelUsage, total_cost_usd: usd }) {
  const billed = (...fields) => sum(Object.values(modelUsage).flatMap((used) => fields.map((field) => used[field])));
  const onSpans = (name, some = spans) => sum(some.map(({ attributes }) => attributes[name]));
  const input = billed('inputTokens', 'cacheReadInputTokens', 'cacheCreationInputTokens');
  const counts = {
    input,
    output: billed('outputTokens'),
    cache_read: billed('cacheReadInputTokens'),
    cache_creation: billed('cacheCreationInputTokens'),
  };
  for (const [type, count] of Object.entries(counts)) {
    expect(onSpans(`gen_ai.usage.${type}${type.startsWith('cache') ? '.input' : ''}_tokens`), type).toBe(count);
    expect(sum(metrics.values('spanchain.tokens', { 'gen_ai.token.type': type })), type).toBe(count);
  }
  const roots = spans.filter(({ parentSpanId }) => !parentSpanId);
  expect(onSpans('spanchain.total.input_tokens', roots)).toBe(input);
  expect(usd).toBeGreaterThan(0);
  expect(onSpans('spanchain.cost.usd')).toBeCloseTo(usd, 12);
  expect(onSpans('spanchain.total.cost_usd', roots)).toBeCloseTo(usd, 12);
  expect(sum(metrics.values('spanchain.cost'))).toBeCloseTo(usd, 12);
}

/** Sends each prompt once the turn before it has ended. */
async function converse(start, ...prompts) {
  let answered;
  async function* prompt() {
    for (const content of prompts) {
      const turn = new Promise((resolve) => (answered = resolve));
      yield { type: 'user', message: { role: 'user', content }, parent_tool_use_id: null };
      await turn;
    }
  }
  const results = [];
  for await (const message of start(prompt())) if (message.type === 'result') answered(results.push(message));
  return results;
}

// First, since each line is said once in a process.
test('a query that is not wrapped gets one line, and so does middleware that cannot run', async () => {
  const said = warnings();
  await using claude = await claudeCode(() => 'Wet');
  await captureTelemetry(() => query({ prompt: 'Oslo', options: claude.options() }).return(), {
    middleware: [new RetryMiddleware()],
  });
  expect(said()).toEqual([expect.stringContaining('middleware and replay do not apply')]);
  await Promise.all([sdk, core].map((entry) => entry.query({ prompt: 'Oslo', options: claude.options() }).return()));
  expect(said().slice(1)).toEqual([expect.stringContaining('Call instrumentClaudeAgent(query)')]);
});

describe.concurrent('a run', () => {
  test('is one trace with its tools and subagents, and the app and the provider see no difference', async () => {
    const script = byPrompt({
      Deeper: [say(500, 55, { model: 'claude-opus-4-5' })],
      Scout: [say(300, 33, { toolCalls: [delegate('Deeper')] }), say(400, 44)],
      Oslo: [say(100, 11, { toolCalls: [WEATHER] }), say(150, 15, { toolCalls: [delegate('Scout')] }), say(200, 22)],
    });
    const lookUp = wrapTool({ name: 'look-up' }, async () => 'rain');
    await using claude = await claudeCode(script, lookUp);
    const run = () => toArray(query({ prompt: 'Oslo', options: claude.options() }));
    const telemetry = await captureTelemetry(run, { captureContent: true });
    const { result: messages, spans } = telemetry;
    // The SDK bills the nested call under the model that was asked for, so three calls share one sum of output.
    expectTree(
      { tree: () => telemetry.tree().replace(/~([345]00 in), ~\d+ out/g, '$1') },
      `
      invoke_agent Bot
        chat ${SONNET} [100 in, 11 out]
        execute_tool mcp__sky__weather
          execute_tool look-up
        chat ${SONNET} [150 in, 15 out]
        execute_tool Agent
          invoke_agent scout
            chat ${HAIKU} [300 in]
            execute_tool Agent
              invoke_agent scout
                chat claude-opus-4-5 [500 in]
            chat ${HAIKU} [400 in]
        chat ${SONNET} [200 in, 22 out]`,
    );
    expectToAddUp(telemetry, messages.at(-1));
    const estimated = spans.filter(({ attributes }) => attributes['spanchain.usage.estimated']);
    expect(estimated.map(({ name }) => name.replace(/^chat .*/, 'chat')).sort()).toEqual([
      ...['chat', 'chat', 'chat'],
      ...['invoke_agent Bot', 'invoke_agent scout', 'invoke_agent scout'],
    ]);
    for (const { attributes } of spans) expect(attributes['gen_ai.conversation.id']).toBe(messages[0].session_id);
    expect(attributesOf(telemetry, `execute_tool ${WEATHER.name}`)).toMatchObject({
      'gen_ai.tool.call.arguments': '{"city":"Oslo"}',
      'gen_ai.tool.call.result': expect.stringContaining('rain'),
    });
    expect(attributesOf(telemetry, `chat ${SONNET}`)).toMatchObject({
      'gen_ai.response.finish_reasons': ['tool_use'],
      'gen_ai.output.messages': expect.stringContaining('Wet'),
    });

    const bare = await toArray(sdk.query({ prompt: 'Oslo', options: claude.options() }));
    const kinds = (all) => all.map(({ type, subtype, message }) => [type, subtype, message?.content[0].type]);
    expect(kinds(messages)).toEqual(kinds(bare));
    const [first, again] = [0, 6].map((index) => claude.provider.requests[index]);
    expect({ ...first.body, metadata: undefined }).toEqual({ ...again.body, metadata: undefined });
    expect(Object.keys(first.headers)).toEqual(Object.keys(again.headers));
  });

  test('waits for a subagent in the background, and takes a model that only the SDK can price', async () => {
    const script = byPrompt({
      Scout: [say(300, 33, { model: `${HAIKU}-20251001` })],
      Oslo: [say(100, 11, { toolCalls: [delegate('Scout', true)] }), say(200, 22), say(250, 25)],
    });
    await using claude = await claudeCode(script);
    const options = claude.options({ model: 'acme-1', includePartialMessages: true });
    const telemetry = await captureTelemetry(() => toArray(query({ prompt: 'Oslo', options })));
    expectTree(
      telemetry,
      `
      invoke_agent Bot
        chat acme-1 [100 in, 11 out]
        execute_tool Agent
          invoke_agent scout
            chat ${HAIKU}-20251001 [300 in, 33 out]
        chat acme-1 [200 in, 22 out]
        chat acme-1 [250 in, 25 out]`,
    );
    expectToAddUp(
      telemetry,
      telemetry.result.findLast(({ type }) => type === 'result'),
    );
    expect(telemetry.result.map(({ type }) => type)).toContain('stream_event');
  });

  test('shows a retry, a broken stream and a failed tool, and goes on', async () => {
    const broken = say(100, 11, { breakStream: { how: 'error' } });
    const replies = [{ error: { status: 529 } }, broken, say(100, 11, { toolCalls: [WEATHER] }), say(200, 22)];
    await using claude = await claudeCode(replies, () => Promise.reject(new Error('No sky')));
    const telemetry = await captureTelemetry(() => toArray(query({ prompt: 'Oslo', options: claude.options() })));
    expectTree(
      telemetry,
      `
      invoke_agent Bot
        chat ${SONNET} [error overloaded]
        chat ${SONNET} [error incomplete_stream]
        chat ${SONNET} [100 in, 11 out]
        execute_tool mcp__sky__weather [error tool_error]
        chat ${SONNET} [200 in, 22 out]`,
    );
    expectToAddUp(telemetry, telemetry.result.at(-1));
  });

  test("keeps its tools apart from another run's that have the same ids", async () => {
    let waiting = 2;
    let release;
    const both = new Promise((resolve) => (release = resolve));
    // Neither tool runs until both have been asked for.
    const canUseTool = async (_name, updatedInput) => {
      if (--waiting === 0) release();
      await both;
      return { behavior: 'allow', updatedInput };
    };
    const ask = async (name) => {
      const weather = wrapTool({ name }, async () => 'rain');
      await using claude = await claudeCode([say(100, 11, { toolCalls: [WEATHER] }), say(200, 22)], weather);
      const { spans } = await captureTelemetry(() =>
        toArray(
          query({
            prompt: 'Oslo',
            options: claude.options({ allowedTools: [], permissionMode: 'default', canUseTool }),
          }),
        ),
      );
      return spans.flatMap(({ attributes }) => attributes['gen_ai.tool.name'] ?? []);
    };
    expect(await Promise.all(['one', 'two'].map(ask))).toEqual([
      [WEATHER.name, 'one'],
      [WEATHER.name, 'two'],
    ]);
  });

  test("fails with a refused request, and the app gets the SDK's error", async () => {
    await using claude = await claudeCode(() => ({ error: { status: 400 } }));
    const run = () => toArray(query({ prompt: 'Oslo', options: claude.options() }));
    const telemetry = await captureTelemetry(run, { expectError: true });
    expect(telemetry.error.message).toContain('Claude Code returned an error result');
    expectTree(telemetry, `invoke_agent Bot [error api_error]\n  chat ${SONNET} [error 400]`);
    expect(attributesOf(telemetry, `chat ${SONNET}`)['http.response.status_code']).toBe(400);
  });

  test("has each reply's request id, and a finding for an answer that was cut", async () => {
    await using claude = await claudeCode([say(100, 11, { finishReason: 'length' }), say(100, 11)]);
    const telemetry = await captureTelemetry(() => toArray(query({ prompt: 'Oslo', options: claude.options() })));
    expect(telemetry.findings).toMatchObject([{ kind: 'output_truncated', agent: 'Bot' }]);
    const { 'http.response.status_code': status, ...attributes } = attributesOf(telemetry, `chat ${SONNET}`);
    expect([status, Object.values(attributes)]).toEqual([200, expect.arrayContaining(['req_1'])]);
  });

  test.for([
    ['a break', () => true],
    ['an abort', (controller) => controller.abort()],
  ])('is cancelled by %s, and keeps the tokens so far', async ([, stop]) => {
    await using claude = await claudeCode([{ ...ENDLESS, usage: usage(100, 11) }]);
    const abortController = new AbortController();
    const messages = () =>
      query({ prompt: 'Oslo', options: claude.options({ abortController, includePartialMessages: true }) });
    const telemetry = await captureTelemetry(async () => {
      try {
        for await (const { event } of messages())
          if (event?.type === 'content_block_delta' && stop(abortController)) break;
      } catch (error) {
        expect(error).toBeInstanceOf(sdk.AbortError);
      }
    });
    expectTree(telemetry, `invoke_agent Bot [cancelled]\n  chat ${SONNET} [100 in, 1 out, cancelled]`);
    expect(attributesOf(telemetry, `chat ${SONNET}`)['spanchain.cost.partial']).toBe(true);
    expect(await claude.provider.requests[0].closedEarly).toBe(true);
  });

  test('is a turn where prompts are streamed; compaction is counted, and so is a resumed session, once', async () => {
    await using claude = await claudeCode(() => say(100, 11));
    const first = await captureTelemetry(() =>
      converse((prompt) => query({ prompt, options: claude.options() }), 'Oslo', '/compact', 'Bergen'),
    );
    const roots = first.spans.filter(({ parentSpanId }) => !parentSpanId);
    expect(roots.map(({ name }) => name)).toEqual(Array(3).fill('invoke_agent Bot'));
    expect(sum(first.metrics.values('spanchain.tokens', { 'gen_ai.token.type': 'input' }))).toBe(
      100 * claude.provider.requests.length,
    );
    expectToAddUp(first, first.result.at(-1));

    const warm = await instrumentClaudeAgent(core.startup)({
      options: claude.options({ resume: first.result[0].session_id }),
    });
    const second = await captureTelemetry(wrapAgent({ name: 'Outer' }, () => toArray(warm.query('Again'))));
    expectTree(second, `invoke_agent Outer\n  chat ${SONNET} [100 in, 11 out]`);
    const added = second.result.at(-1).total_cost_usd - first.result.at(-1).total_cost_usd;
    expect(attributesOf(second, 'invoke_agent Outer')['spanchain.total.cost_usd']).toBeCloseTo(added, 12);
  });

  test('of a spare process is cancelled by an interrupt, and the next turn is a run of its own', async () => {
    await using claude = await claudeCode([{ ...ENDLESS, usage: usage(100, 11) }, say(200, 22)]);
    const { cwd, mcpServers, ...options } = claude.options({ includePartialMessages: true });
    const spare = await instrumentClaudeAgent(sdk.prewarm, { name: 'Bot' })({ options });
    async function* interrupted(prompt) {
      const messages = spare.claim({ prompt, options: { cwd } });
      for await (const message of messages) {
        if (message.event?.delta?.text === 'one') await messages.interrupt();
        yield message;
      }
    }
    const telemetry = await captureTelemetry(() => converse(interrupted, 'Oslo', 'Bergen'));
    const outcomes = telemetry.spans.map(({ name, attributes }) => `${name} ${attributes['spanchain.outcome']}`);
    expect(outcomes).toEqual(
      ['cancelled', 'ok'].flatMap((end) => [`invoke_agent Bot ${end}`, `chat ${SONNET} ${end}`]),
    );
    expectToAddUp(telemetry, telemetry.result.at(-1));
  });

  test("adds up from the running totals alone, which are all that the SDK's types promise", async () => {
    await using claude = await claudeCode(() => say(100, 11));
    const withTotalsOnly = instrumentClaudeAgent(async function* (given) {
      for await (const { model_usage_since_last_result, ...message } of core.query(given)) yield message;
    });
    const start = (prompt) => withTotalsOnly({ prompt, options: claude.options({ model: 'acme-1' }) });
    const telemetry = await captureTelemetry(() => converse(start, 'Oslo', 'Bergen'));
    expectToAddUp(telemetry, telemetry.result.at(-1));
  });
});

test('a long run reports its older calls before it ends, each with its own times', async () => {
  const otel = registerSdk();
  const now = performance.now.bind(performance);
  let skipped = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + skipped);
  onTestFinished(() => clock.mockRestore());
  const chats = () => otel.ended.filter(({ name }) => name.startsWith('chat'));
  const reported = [];
  const slowTool = async () => {
    await new Promise(setImmediate);
    reported.push(chats().length);
    skipped += 3_600_000;
    return 'rain';
  };
  const toolCalls = [WEATHER];
  await using claude = await claudeCode(
    [say(100, 11, { toolCalls }), say(200, 22, { toolCalls }), say(300, 33)],
    slowTool,
  );
  const messages = await toArray(query({ prompt: 'Oslo', options: claude.options() }));

  expect(reported).toEqual([0, 1]);
  expect(sum(chats().map(({ attributes }) => attributes['spanchain.cost.usd']))).toBeCloseTo(
    messages.at(-1).total_cost_usd,
    12,
  );
  expect((await otel.spans(6)).map(({ duration: [seconds] }) => Math.round(seconds / 3600))).toEqual([
    2, 0, 1, 0, 1, 0,
  ]);
  expect(otel.faults).toEqual([]);
});

test('anything but a function is refused, and wrapping twice changes nothing', () => {
  expect(() => instrumentClaudeAgent(sdk)).toThrow('instrumentClaudeAgent: the first argument must be a function');
  expect(instrumentClaudeAgent(query)).toBe(query);
});

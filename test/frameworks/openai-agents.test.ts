import { Agent, OpenAIProvider, Runner, setTraceProcessors, setTracingDisabled, tool, withTrace } from '@openai/agents';
import OpenAI from 'openai';
import { wrapAgent, wrapTool } from 'spanchain';
import { captureTelemetry } from 'spanchain/testing';
import { beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { provide } from '../support/calls.js';
import {
  attributesOf,
  CHAT,
  call,
  cityShape,
  ENDLESS,
  expectFiftyApart,
  expectTree,
  forecaster,
  REFUSAL,
  say,
  shuffled,
  tokens,
  usage,
  useInstrumentation,
  warnings,
} from './support.js';

// Importing the SDK installs an exporter to the vendor's host.
setTraceProcessors([]);
useInstrumentation();
beforeEach(() => {
  setTraceProcessors([]);
  setTracingDisabled(false);
});

async function setUp(script = forecaster, { useResponses = true, ...config } = {}) {
  const provider = await provide(script);
  const openAIClient = new OpenAI({ baseURL: provider.openaiUrl, apiKey: 'test' });
  const runner = new Runner({ modelProvider: new OpenAIProvider({ openAIClient, useResponses }), ...config });
  const agent = ({ name = 'Bot', model = 'gpt-4o-mini', execute = undefined, ...more } = {}) => {
    const describe = async () =>
      `rain, ${(await openAIClient.responses.create({ model, input: 'Describe' })).output_text}`;
    const parameters = z.object({ city: z.string() });
    const weather = tool({ name: 'weather', description: '', parameters, execute: execute ?? describe, ...more });
    return new Agent({ name, model, tools: [weather] });
  };
  return { runner, agent, openAIClient };
}

const WAYS = {
  run: async (runner, agent, input, options = {}) => (await runner.run(agent, input, options)).finalOutput,
  async stream(runner, agent, input, options = {}) {
    const result = await runner.run(agent, input, { ...options, stream: true });
    for await (const _event of result);
    await result.completed;
    return result.finalOutput;
  },
};

const TWO_CITIES = `
  invoke_workflow Agent workflow
    invoke_agent Bot
      ${CHAT}
      execute_tool weather
        ${CHAT}
      execute_tool weather
        ${CHAT}
      ${CHAT}`;
const HANDOFF = [{ toolCalls: [{ name: 'transfer_to_Bot' }], usage }, call('weather', 'Oslo'), say('Wet')];
const rain = async () => 'rain';

describe.each(Object.keys(WAYS))('%s', (way) => {
  const ask = WAYS[way];

  test.each([
    { api: 'responses', disabled: false },
    { api: 'chat', disabled: false },
    { api: 'responses', disabled: true },
    { api: 'chat', disabled: true },
  ])("gives one tree over the $api API, with the SDK's tracing disabled: $disabled", async ({ api, disabled }) => {
    const said = warnings();
    setTracingDisabled(disabled);
    // The SDK asks for a chat stream's usage only of the vendor's own host.
    const modelSettings =
      way === 'stream' && api === 'chat' ? { providerData: { stream_options: { include_usage: true } } } : {};
    const { runner, agent } = await setUp(forecaster, { useResponses: api === 'responses', modelSettings });
    const telemetry = await captureTelemetry(() => ask(runner, agent(), 'Oslo, Bergen'));
    expect(telemetry.result).toBe('Wet');
    expectTree(telemetry, TWO_CITIES);
    expect(tokens(telemetry, 'input', { 'gen_ai.agent.name': 'Bot' })).toEqual([40, 40, 40, 40]);
    expect(said()).toEqual([]);
  });

  test('a handoff gives two agents side by side, and the group is the conversation', async () => {
    const { runner, agent } = await setUp(HANDOFF, { workflowName: 'Desk', groupId: 'thread-1' });
    const triage = new Agent({ name: 'Triage', model: 'gpt-4o-mini', handoffs: [agent({ execute: rain })] });
    const telemetry = await captureTelemetry(() => ask(runner, triage, 'Oslo'));
    expectTree(
      telemetry,
      `
      invoke_workflow Desk
        invoke_agent Triage
          ${CHAT}
        invoke_agent Bot
          ${CHAT}
          execute_tool weather
          ${CHAT}`,
    );
    expect(telemetry.costUsd()).toBeCloseTo(3 * 12e-6, 12);
    expect(tokens(telemetry, 'input', { 'gen_ai.agent.name': 'Triage' })).toEqual([40]);
    expect(attributesOf(telemetry, 'chat gpt-4o-mini')['gen_ai.conversation.id']).toBe('thread-1');
  });

  test('a handoff stays in one trace without task spans too', async () => {
    const { runner, agent } = await setUp(HANDOFF, { tracing: { includeTaskAndTurnSpans: false } });
    const triage = new Agent({ name: 'Triage', model: 'gpt-4o-mini', handoffs: [agent({ execute: rain })] });
    expectTree(
      await captureTelemetry(() => ask(runner, triage, 'Oslo')),
      `
      invoke_agent Triage
        ${CHAT}
        invoke_agent Bot
          ${CHAT}
          execute_tool weather
          ${CHAT}`,
    );
  });

  test("fifty runs at once keep apart, even in one of the SDK's traces", async () => {
    const { runner, agent } = await setUp(shuffled);
    const shape = (city) => ['invoke_workflow Agent workflow', ...cityShape(city).map((line) => `  ${line}`)];
    await withTrace('All', () =>
      expectFiftyApart((city) => ask(runner, agent({ name: city, model: city }), city), shape),
    );
  });

  test('a failed tool is an error, and the run goes on', async () => {
    const { runner, agent } = await setUp([call('weather', 'Oslo'), say('Sorry')]);
    const telemetry = await captureTelemetry(() =>
      ask(runner, agent({ execute: () => Promise.reject(new Error()) }), 'Oslo'),
    );
    expectTree(
      telemetry,
      `
      invoke_workflow Agent workflow
        invoke_agent Bot
          ${CHAT}
          execute_tool weather [error tool_error]
          ${CHAT}`,
    );
  });

  test('a refused model call fails the run', async () => {
    const { runner, agent } = await setUp([REFUSAL]);
    const telemetry = await captureTelemetry(() => ask(runner, agent(), 'Oslo'), { expectError: true });
    expect(telemetry.spans.map(({ attributes }) => attributes['spanchain.outcome'])).toEqual([
      'error',
      'error',
      'error',
    ]);
  });

  test('an abort cancels the run', async () => {
    const controller = new AbortController();
    const { runner, agent } = await setUp(() => {
      controller.abort();
      return { text: 'Late', delaySeconds: 30 };
    });
    const telemetry = await captureTelemetry(() =>
      ask(runner, agent(), 'Oslo', { signal: controller.signal }).catch(() => {}),
    );
    expectTree(
      telemetry,
      `
      invoke_workflow Agent workflow [cancelled]
        invoke_agent Bot [cancelled]
          chat gpt-4o-mini [cancelled]`,
    );
  });
});

test('a stream that is left ends as cancelled', async () => {
  const { runner, agent } = await setUp([ENDLESS]);
  const telemetry = await captureTelemetry(async () => {
    const result = await runner.run(agent(), 'Oslo', { stream: true });
    for await (const event of result) if (event.data?.type === 'output_text_delta') break;
    await result.completed;
  });
  expect(telemetry.spans.map(({ attributes }) => attributes['spanchain.outcome'])).toEqual(Array(3).fill('cancelled'));
});

test.for([false, true])('an agent as a tool nests under that tool, with tracing disabled: %s', async (disabled) => {
  setTracingDisabled(disabled);
  const { runner, agent } = await setUp([
    { toolCalls: [{ name: 'ask', arguments: { input: 'Oslo' } }], usage },
    say('Wet'),
    say('Wet'),
  ]);
  const boss = new Agent({
    name: 'Boss',
    model: 'gpt-4o-mini',
    tools: [agent().asTool({ toolName: 'ask', toolDescription: '' })],
  });
  expectTree(
    await captureTelemetry(() => runner.run(boss, 'Oslo')),
    `
    invoke_workflow Agent workflow
      invoke_agent Boss
        ${CHAT}
        execute_tool ask
          invoke_agent Bot
            ${CHAT}
        ${CHAT}`,
  );
});

test('a run that pauses for approval ends, and the rest is a run of its own', async () => {
  const { runner, agent } = await setUp();
  const bot = agent({ execute: rain, needsApproval: true });
  const paused = await captureTelemetry(() => runner.run(bot, 'Oslo'));
  expect(attributesOf(paused, 'invoke_agent Bot')['spanchain.outcome']).toBe('ok');
  paused.result.state.approve(paused.result.interruptions[0]);
  expectTree(
    await captureTelemetry(() => runner.run(bot, paused.result.state)),
    `
    invoke_workflow Agent workflow
      invoke_agent Bot
        execute_tool weather
        ${CHAT}`,
  );
});

test('wrapAgent and wrapTool under the same names add middleware and no second span', async () => {
  const { runner, agent } = await setUp();
  const seen = [];
  const note = { process: (ctx, next) => seen.push(ctx.toolName ?? ctx.agentName) && next(ctx) };
  const bot = agent({ execute: wrapTool({ name: 'weather' }, rain) });
  const ask = wrapAgent({ name: 'Bot', middleware: { llms: [note], tools: [note] } }, () => runner.run(bot, 'Oslo'));
  expectTree(await captureTelemetry(ask), ['invoke_agent Bot', CHAT, 'execute_tool weather', CHAT].join('\n  '));
  expect(seen).toEqual(['Bot', 'weather', 'Bot']);
});

test("the app's processors hear all that they would without us", async () => {
  const ended = [];
  const nothing = async () => {};
  const onSpanEnd = async (span) => void ended.push(span.toJSON().span_data.name ?? span.spanData.type);
  setTraceProcessors([
    {
      onTraceStart: nothing,
      onTraceEnd: nothing,
      onSpanStart: nothing,
      onSpanEnd,
      shutdown: nothing,
      forceFlush: nothing,
    },
  ]);
  const { runner, agent } = await setUp();
  const telemetry = await captureTelemetry(() => runner.run(agent({ execute: rain }), 'Oslo'), {
    captureContent: true,
  });
  expect(ended).toEqual(['response', 'weather', 'turn', 'response', 'turn', 'Bot', 'task']);
  expect(attributesOf(telemetry, 'execute_tool weather')).toMatchObject({
    'gen_ai.tool.call.arguments': '{"city":"Oslo"}',
    'gen_ai.tool.call.result': '"rain"',
  });
});

test('a Runner with tracingDisabled keeps its agent, and one line says that tools are lost', async () => {
  const said = warnings();
  const { runner, agent } = await setUp(forecaster, { tracingDisabled: true });
  await runner.run(agent({ execute: rain }), 'Oslo');
  expectTree(
    await captureTelemetry(() => runner.run(agent({ execute: rain }), 'Oslo')),
    `invoke_agent Bot\n  ${CHAT}\n  ${CHAT}`,
  );
  expect(said()).toEqual([expect.stringContaining('does not report its tools')]);
});

import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startProvider } from 'spanchain/testing';
import { expect, test } from 'vitest';
import { reply } from '../../examples/frameworks/scripted-model.js';
import { agent, chat, cliWith, linesOf, spansOf, tool } from '../runs/files.js';
import { ROOT, runNode } from '../support/run-node.js';
import { findProgram } from './programs.js';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const recipe = (language) =>
  new RegExp(`### In CI.+?\`\`\`${language}\n(.+?)\`\`\``, 's').exec(read('docs/guides/saved-runs.md'))[1];

test("actionlint accepts the manual's workflow", () => {
  expect(execFileSync(findProgram('actionlint'), ['-'], { input: recipe('yaml'), encoding: 'utf8' })).toBe('');
});

test("the AI SDK's own spans give the same figures alone as beside spanchain's", async (context) => {
  const provider = await startProvider(reply);
  context.onTestFinished(provider.close);
  const seven = read('examples/frameworks/ai-sdk.js');
  const { cwd, json } = cliWith(context, {
    'seven.mjs': seven,
    'six.mjs': seven
      .replace("'@ai-sdk/openai'", "'ai-6-openai'")
      .replace("'ai'", "'ai-6'")
      .replace('telemetry: {', 'experimental_telemetry: { isEnabled: true,'),
    'main.mjs': `import { OpenTelemetry } from '@ai-sdk/otel';
      import { registerTelemetry } from 'ai';
      import { instrument } from 'spanchain';
      import { startTelemetry } from 'spanchain/node';
      startTelemetry({ save: process.argv[2] });
      if (process.argv[2] === 'both') instrument();
      await import('./six.mjs');
      registerTelemetry(new OpenTelemetry());
      await import('./seven.mjs');`,
  });
  const figuresOf = async (file) => {
    expect(
      await runNode(['main.mjs', file], { cwd, env: { SCRIPTED_URL: provider.url, OPENAI_API_KEY: 'test' } }),
    ).toMatchObject({ code: 0 });
    return json('show', file);
  };
  const figures = {
    modelCalls: 4,
    toolCalls: 2,
    inputTokens: 160,
    outputTokens: 40,
    costUsd: 0.000048,
    costIsPartial: false,
  };
  expect(await Promise.all(['alone', 'both'].map(figuresOf))).toMatchObject([figures, figures]);
});

test('100,000 spans are read within a heap of 400 MB, and are the most for a page', async (context) => {
  const { cwd, cli, json } = cliWith(context);
  const spans = spansOf(
    agent(
      'Bot',
      Array.from({ length: 999 }, (_, at) => (at % 2 ? tool('step') : chat())),
    ),
  );
  const text = linesOf(spans);
  const add = (lines, trace) =>
    appendFileSync(join(cwd, 'run'), lines.replaceAll(spans[0].traceId, String(trace).padStart(32, '0')));
  for (let trace = 1; trace <= 100; trace++) add(text, trace);
  expect(await json('show', 'run')).toMatchObject({ spans: 100_000, modelCalls: 50_000, costUsd: expect.closeTo(500) });

  add(linesOf(spans.slice(0, 1)), 101);
  expect(await cli(['show', 'run', '--html', 'run.html'])).toMatchObject({
    code: 2,
    stderr:
      'spanchain: run is above the limit of 100,000 spans for a page or a transcript. Pick a trace with --trace\n',
  });
});

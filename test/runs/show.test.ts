import { readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { agent, chat, cliWith, finding, linesOf, requestOf, SUPPORT, saved, span, spansOf, tool } from './files.js';

const CLEAN = saved(SUPPORT);
const SPANS = spansOf(SUPPORT);

describe.concurrent('spanchain show', () => {
  test('draws the waterfall, the summary and the findings on stdout', async (context) => {
    const { stdout, ...rest } = await cliWith(context, { 'run.jsonl': CLEAN }).cli(['show', 'run.jsonl']);
    expect(rest).toMatchObject({ code: 0, stderr: '' });
    context.expect(stdout).toMatchInlineSnapshot(`
      "trace a0000001000000000000000000000000    time       tokens     cost  0                       5.00 s
      invoke_agent Support                    5.00 s                        ━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━
      ├ chat gpt-4o                           1.00 s  1,000 → 100   $0.010  ━━━━━━
      ├ execute_tool search_orders            1.00 s                              ━━━━━━
      ├ chat gpt-4o                           1.00 s  4,000 → 100   $0.030              ━━━━━━
      │ └ prompt cache miss: system, $0.0040 wasted                                           •
      ├ execute_tool refund                   1.00 s                                          ━━━━━━
      │ └ ✗ RangeError: No such order                                                               •
      ├ invoke_agent Writer                   1.00 s                                                ━━━━━━
      │ └ chat gpt-4o-mini                    1.00 s  1,000 → 100  $0.0020                          ━━━━━━
      │   ├ fallback gpt-4o → gpt-4o-mini after 503                                                      •
      │   └ output truncated: max_tokens                                                                 •
      └ score thumbs: 0 down                  0.0 ms                                                     ╸

      spanchain summary
        calls   3 model calls · 2 tool calls · 1 fallback · 1 error
        tokens  6,000 in · 300 out · 25% of input cached
        cost    $0.042 spent

      findings                                                      wasted
        prompt cache missed on 1 of 2 calls of Support             $0.0040
          The system prompt changes at character 12.
        the answer was cut at max_tokens on 1 of 1 call of Writer
      context of the last call: tools 10% · system 13% · messages 8% · tool results 70%
      "
    `);
  });

  test("an agent's row has the recorded figures of its replayed calls, added to those of its live calls", async (context) => {
    const attributes = {
      ...{ 'spanchain.source': 'replay', 'spanchain.replay.cost_usd': 0.02 },
      ...{ 'spanchain.replay.input_tokens': 700, 'spanchain.replay.output_tokens': 30 },
    };
    const replayed = chat({ input: null, output: null, usd: null, attributes });
    const own = {
      'gen_ai.operation.name': 'invoke_agent',
      'spanchain.outcome': 'ok',
      'spanchain.total.model_calls': 2,
    };
    const totals = { attributes: own };
    const run = saved(agent('Replayed', [replayed, replayed], totals), agent('Resumed', [replayed, chat()], totals));
    const { stdout } = await cliWith(context, { 'run.jsonl': run }).cli(['show', 'run.jsonl']);
    expect(stdout).toMatch(/invoke_agent Replayed .* 1,400 → 60 +\$0\.040 /);
    expect(stdout).toMatch(/invoke_agent Resumed .* 1,700 → 130 +\$0\.030 /);
  });

  test('gives the figures as JSON', async (context) => {
    expect(await cliWith(context, { 'run.jsonl': CLEAN }).json('show', 'run.jsonl')).toMatchObject({
      ...{ traces: 1, spans: 8, durationSeconds: 5, modelCalls: 3, toolCalls: 2, errors: 1, fallbacks: 1 },
      ...{ inputTokens: 6000, outputTokens: 300, cachedShare: 0.25, costUsd: 0.042, wastedUsd: 0.004 },
      agents: [
        { name: 'Support', costUsd: 0.04, toolCalls: 2 },
        { name: 'Writer', costUsd: 0.002, toolCalls: 0 },
      ],
      models: [
        { name: 'gpt-4o', modelCalls: 2 },
        { name: 'gpt-4o-mini', modelCalls: 1 },
      ],
      findings: [
        { kind: 'prompt_cache_miss', agent: 'Support', where: 'system', count: 1, wastedUsd: 0.004 },
        { kind: 'output_truncated', agent: 'Writer', wastedUsd: null },
      ],
    });
  });

  test('takes one trace, and shows an unknown cost as null', async (context) => {
    const { json } = cliWith(context, { 'run.jsonl': saved(SUPPORT, chat({ model: 'acme-1', usd: null })) });
    const report = await json('show', 'run.jsonl', '--trace', 'A0000002');
    expect(report).toMatchObject({ spans: 1, costUsd: null, costIsPartial: true, unpricedCalls: 1 });
  });

  test('lets no control character reach the terminal', async (context) => {
    const text = 'a\x1b[2J\r\n\u202e\u009b\u2028b';
    const run = agent(text, [
      chat({ model: text, events: [finding(text, text, 1, text)] }),
      tool(text, { error: text }),
    ]);
    const { cli } = cliWith(context, { 'run.jsonl': saved(run) });
    for (const flags of [[], ['--json']]) {
      const { stdout } = await cli(['show', 'run.jsonl', ...flags]);
      expect(stdout).toContain('[2J');
      expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e\u2028]/u);
    }
  });

  test('counts spans whose parents are missing, go in a circle or nest 20,000 deep', async (context) => {
    const [first] = spansOf(tool('step'));
    const under = (spanId, parentSpanId) => ({ ...first, spanId, parentSpanId });
    const [plain] = spansOf(span('step'));
    const deep = Array.from({ length: 20_000 }, (_, at) => ({
      ...plain,
      spanId: `d${at + 1}`,
      parentSpanId: `d${at}`,
    }));
    const spans = [under('a', 'b'), under('b', 'a'), under('c', 'c'), under('e', 'gone'), ...deep];
    const { cli } = cliWith(context, { 'run.json': JSON.stringify(requestOf(spans)) });
    const { stdout, code } = await cli(['show', 'run.json']);
    expect(code).toBe(0);
    expect(stdout).toContain('4 tool calls');
  });
});

describe.concurrent('a file as people save it', () => {
  const FIGURES = {
    spans: 8,
    modelCalls: 3,
    toolCalls: 2,
    inputTokens: 6000,
    costUsd: 0.042,
    errors: 1,
    cutLine: null,
  };
  const collectorLines = [{ resourceMetrics: [] }, requestOf(SPANS.slice(0, 5)), {}, requestOf(SPANS.slice(3))];

  const FORMS = {
    'a BOM, CRLF, blank lines and no last newline': `\ufeff\r\n${CLEAN.trim().replaceAll('\n', '\r\n \r\n')}`,
    'one indented document': `\ufeff${JSON.stringify(requestOf(SPANS), null, '\t').replaceAll('\n', '\r\n')}`,
    'each line indented': SPANS.map((each) => JSON.stringify(requestOf([each]), null, 2)).join('\n'),
    'every number as text': CLEAN.replace(/(?<=":)[\d.]+/g, '"$&"'),
    'two copies, one in reverse': CLEAN + linesOf(SPANS.toReversed()),
    "the Collector's batches among other signals": collectorLines.map((each) => JSON.stringify(each)).join('\n'),
  };
  const names = Object.keys(FORMS);

  // diff reads two files in one process.
  test.for([names.slice(0, 2), names.slice(2, 4), names.slice(4)])('%s; %s', async (pair, context) => {
    expect(await cliWith(context, FORMS).json('diff', ...pair)).toMatchObject({ before: FIGURES, after: FIGURES });
  });

  test('a cut last line gives the rest and a warning', async (context) => {
    const { stdout, ...rest } = await cliWith(context, { run: CLEAN.slice(0, -40) }).cli(['show', 'run', '--json']);
    expect(rest).toMatchObject({ code: 0, stderr: 'spanchain: line 8 of run is incomplete, and was skipped\n' });
    expect(JSON.parse(stdout)).toMatchObject({ ...FIGURES, spans: 7, cutLine: 8 });
  });

  test('so does a cut line that a later process has written on from', async (context) => {
    const { stdout } = await cliWith(context, { run: `${CLEAN.slice(0, -40)}\n${CLEAN}` }).cli([
      'show',
      'run',
      '--json',
    ]);
    expect(JSON.parse(stdout)).toMatchObject({ spans: 8, cutLine: 8 });
  });

  test.for([
    ['', 'has no spans'],
    ['{\n  "resourceSpans": [],\n}', 'is not a saved run: lines 1 to 3 are not JSON in UTF-8'],
    ['{"name":"app"}', "is not a saved run: line 1 is neither OTLP JSON nor Jaeger's JSON"],
    [`${CLEAN}oops\n${CLEAN}`, 'is not a saved run: line 9 is not JSON in UTF-8'],
    [gzipSync(CLEAN), 'is compressed. Unpack it first'],
    [CLEAN.replace('"1000"', 'null'), 'is damaged: gen_ai.usage.input_tokens at line 1 is not a number'],
    [linesOf([{ name: 'chat' }]), 'is damaged: a span at line 1 lacks its ids or its times'],
  ])('refuses file %#', async ([text, problem], context) => {
    const result = await cliWith(context, { run: text }).cli(['show', 'run']);
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: `spanchain: run ${problem}\n` });
  });

  test('names a file that is missing, too large or would be written over', async (context) => {
    const { cli, cwd } = cliWith(context, { run: CLEAN, large: '' });
    truncateSync(join(cwd, 'large'), 2e9 + 1);
    for (const [args, message] of [
      [['absent'], 'absent cannot be read: no such file or directory'],
      [['large'], 'large is above the limit of 2 GB'],
      [['run', '--html', './run'], './run cannot be written: it is the saved run'],
    ]) {
      expect(await cli(['show', ...args])).toMatchObject({ code: 2, stderr: `spanchain: ${message}\n` });
    }
    expect(readFileSync(join(cwd, 'run'), 'utf8')).toBe(CLEAN);
  });
});

describe.concurrent("another instrumentation's spans", () => {
  test('are counted once, and priced', async (context) => {
    const usage = { 'gen_ai.usage.input_tokens': 1e6, 'gen_ai.usage.output_tokens': 1e6 };
    const model = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'gpt-4o-mini', ...usage };
    const named = (name, ...children) =>
      span('run', { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': name }, { children });
    const openInference = (kind, attributes, children?) =>
      span('x', { 'openinference.span.kind': kind, ...attributes }, { children });
    const file = saved(
      named('conventions', span('step', { 'gen_ai.operation.name': 'plan' }), span('chat', model)),
      named('twice', span('chat', model, { children: [chat({ input: 1e6, output: 1e6, usd: 0.75 })] })),
      named(
        'OpenLLMetry',
        span('openai.chat', {
          ...{ 'llm.request.type': 'chat', 'gen_ai.system': 'OpenAI', 'gen_ai.request.model': 'gpt-4o-mini' },
          ...{ 'gen_ai.usage.prompt_tokens': 1e6, 'gen_ai.usage.completion_tokens': 1e6 },
        }),
      ),
      openInference('AGENT', { 'agent.name': 'OpenInference' }, [
        openInference('LLM', {
          ...{ 'llm.system': 'openai', 'llm.model_name': 'gpt-4o-mini' },
          ...{ 'llm.token_count.prompt': 1e6, 'llm.token_count.completion': 1e6 },
        }),
        openInference('TOOL', { 'tool.name': 'search' }),
      ]),
    );
    const { agents, toolCalls } = await cliWith(context, { file }).json('show', 'file');
    const each = { modelCalls: 1, inputTokens: 1e6, outputTokens: 1e6, costUsd: 0.75, costIsPartial: false };
    expect(agents).toMatchObject(
      ['conventions', 'twice', 'OpenLLMetry', 'OpenInference'].map((name) => ({ name, ...each })),
    );
    expect(toolCalls).toBe(1);
  });

  test("are read from Jaeger's JSON, where Zipkin's format has made text of every value", async (context) => {
    const tags = (values) => Object.entries(values).map(([key, value]) => ({ key, type: 'string', value }));
    const one = (spanID, references, values) => ({
      ...{ traceID: 'ab12', spanID, references, operationName: 'call', processID: 'p1' },
      ...{ startTime: 1.79e15, duration: 2e6, tags: tags(values), logs: [] },
    });
    const spans = [
      one('1', [], { 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'Bot' }),
      one('2', [{ refType: 'CHILD_OF', traceID: 'ab12', spanID: '1' }], {
        ...{ 'gen_ai.request.model': 'gpt-4o-mini', 'gen_ai.usage.input_tokens': '1000000', error: 'true' },
      }),
    ];
    const file = JSON.stringify({ data: [{ traceID: 'ab12', spans, processes: { p1: { serviceName: 'shop' } } }] });
    expect(await cliWith(context, { file }).json('show', 'file')).toMatchObject({
      durationSeconds: 2,
      agents: [{ name: 'Bot', inputTokens: 1e6, costUsd: 0.15, errors: 1 }],
    });
  });
});

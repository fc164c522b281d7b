import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { agent, chat, cliWith, EXPLAINED, saved, span, tool } from './files.js';

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8');
const GATES = [
  ...['--max-cost-increase=10%', '--max-cost=1', '--max-token-increase=10%'],
  ...['--same-tools', '--no-new-errors', '--no-new-findings'],
];

const call = ({ attributes = {}, ...more } = {}) => chat({ attributes: { ...EXPLAINED, ...attributes }, ...more });
const unread = (route, status) =>
  span(
    `unread api.openai.com${route}`,
    {
      ...{ 'spanchain.unread': true, 'spanchain.outcome': status < 400 ? 'ok' : 'error' },
      ...{ 'server.address': 'api.openai.com', 'url.template': route, 'http.response.status_code': status },
    },
    { kind: 3, error: status >= 400 && 'Refused' },
  );
const bot = (...children) => saved(agent('Bot', children));

/** The reason of each gate that fails, or true. */
async function gates(context, before, after) {
  const report = await cliWith(context, { before, after }).json('diff', 'before', 'after', ...GATES);
  return report.gates.map(({ passed, reason }) => passed || reason);
}

describe.concurrent('unread calls', () => {
  const totals = {
    'spanchain.total.input_tokens': 1000,
    'spanchain.total.output_tokens': 100,
    'spanchain.total.cost_usd': 0.01,
  };
  const run = agent('Bot', [call(), unread('/v1/videos', 200), unread('/v1/videos', 200), unread('/v1/images/*', 429)]);
  const FILES = { before: bot(call()), after: saved({ ...run, attributes: { ...run.attributes, ...totals } }) };
  const NAMED = 'has 2 unread calls to api.openai.com/v1/videos';

  test('are drawn and named, and each total above them is marked', async (context) => {
    context.expect((await cliWith(context, FILES).cli(['show', 'after'])).stdout).toMatchInlineSnapshot(`
      "trace a0000001                         time        tokens     cost  0                         4.00 s
      invoke_agent Bot                     4.00 s  ≥1,000 → 100  ≥$0.010  ━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━━
      ├ chat gpt-4o                        1.00 s   1,000 → 100   $0.010  ━━━━━━━━
      ├ unread api.openai.com/v1/videos    1.00 s                unknown          ━━━━━━━━
      ├ unread api.openai.com/v1/videos    1.00 s                unknown                  ━━━━━━━━
      └ unread api.openai.com/v1/images/*  1.00 s                                                 ━━━━━━━━
        └ ✗ Refused                                                                                      •

      spanchain summary
        calls   1 model call · 3 unread calls · 1 error
        tokens  ≥1,000 in · ≥100 out
        cost    ≥$0.010 spent · 2 unread calls of unknown cost
        unread  2 calls to api.openai.com/v1/videos
                1 call to api.openai.com/v1/images/*, 1 refused

      context of the last call: messages 100%
      "
    `);
  });

  test('are in the JSON and on the page', async (context) => {
    const { json, cwd } = cliWith(context, FILES);
    expect(await json('show', 'after', '--html', 'run.html')).toMatchObject({
      ...{ modelCalls: 1, unreadCalls: 3, costIsPartial: true, tokensArePartial: true, errors: 1 },
      partialReasons: [`The run ${NAMED}`],
      unreadRoutes: [
        { route: 'api.openai.com/v1/videos', calls: 2, refused: 0 },
        { route: 'api.openai.com/v1/images/*', calls: 1, refused: 1 },
      ],
      agents: [{ name: 'Bot', unreadCalls: 3, costIsPartial: true }],
    });
    const [{ overview, traces }] = JSON.parse(
      /id="data">(.*?)<\/script>/s.exec(readFileSync(join(cwd, 'run.html'), 'utf8'))[1],
    );
    expect(overview.warning).toBe(`The run ${NAMED}. Its totals are lower bounds.`);
    const costs = [overview.tiles[0].value, overview.agents.rows[0].cost, traces[0].cost, traces[0].spans[0].cost];
    expect(costs).toEqual(Array(4).fill('≥$0.010'));
  });

  test('fail the gates that they blind, in the second run and in the baseline', async (context) => {
    const [after, before] = ['after', 'before'].map((side) => `cannot tell, since the run ${side} ${NAMED}`);
    const answered = bot(call(), unread('/v1/videos', 200), unread('/v1/videos', 200));
    expect(await gates(context, FILES.before, answered)).toEqual([after, after, after, true, after, after]);
    expect(await gates(context, answered, FILES.before)).toEqual([before, true, before, true, true, true]);
  });

  test('count only as errors if they were refused', async (context) => {
    const refused = bot(call(), unread('/v1/videos', 503));
    expect(await gates(context, FILES.before, refused)).toEqual([true, true, true, true, '0 → 1', true]);
  });

  test('are at the top of a comparison, which gives no change between lower bounds', async (context) => {
    const { cli } = cliWith(context, FILES);
    expect((await cli(['diff', 'before', 'after'])).stdout).toMatch(
      /^The run after has 2 unread calls.*cost +\$0.010 +≥\$0.010\n/s,
    );
    const { stdout } = await cli(['diff', 'before', 'after', '--markdown']);
    expect(stdout).toContain(`⚠️ \`The run after ${NAMED}. Its totals are lower bounds.\``);
    expect(stdout).toContain('| input tokens | 1,000 | ≥1,000 |  |');
  });
});

describe.concurrent('gates', () => {
  const NO_USAGE = { input: null, output: null, usd: null };
  const hit = (attributes) => chat({ ...NO_USAGE, attributes: { 'spanchain.source': 'cache', ...attributes } });
  const doubt = (text) => `cannot tell, since the run after has ${text}`;

  test('count the tokens that a cache saved', async (context) => {
    const warm = hit({
      'spanchain.cost.saved_usd': 0.01,
      'spanchain.saved.input_tokens': 1000,
      'spanchain.saved.output_tokens': 100,
    });
    const [, , tokens] = await gates(context, bot(call()), bot(...Array(5).fill(warm)));
    expect(tokens).toBe('1,100 → 5,500, +400%, counting calls from cache as if they were made');
  });

  test('fail if what a cache saved is not known', async (context) => {
    const [cost, , tokens] = await gates(context, bot(call()), bot(hit({})));
    expect([cost, tokens]).toEqual([
      doubt('1 call from cache with no known price'),
      doubt('1 call from cache whose tokens were not saved'),
    ]);
  });

  test('do not take a stream that broke to be free', async (context) => {
    const attributes = { 'spanchain.outcome': 'error', 'gen_ai.response.time_to_first_chunk': 0.1 };
    const broken = bot(call(), chat({ ...NO_USAGE, attributes, error: 'Cut' }));
    const cut = doubt('1 call whose stream ended before its usage was complete');
    expect((await gates(context, bot(call()), broken)).slice(0, 3)).toEqual([cut, cut, cut]);
    expect((await gates(context, broken, bot(call()))).slice(0, 3)).toEqual([true, true, true]);
  });

  test('pass on estimates, and say so', async (context) => {
    const files = { before: bot(call()), after: bot(call({ attributes: { 'spanchain.usage.estimated': true } })) };
    const { stdout, code } = await cliWith(context, files).cli(['diff', 'before', 'after', '--max-cost-increase=1%']);
    expect(code).toBe(0);
    expect(stdout).toContain('✓ --max-cost-increase 1%: $0.010 → ~$0.010, no change, based on estimated usage');
  });

  test('do not call tools the same if the model asked for some and none was seen', async (context) => {
    const asking = call({ attributes: { 'gen_ai.response.finish_reasons': ['tool_calls'] } });
    expect((await gates(context, bot(asking), bot(asking)))[3]).toContain(
      'has no span for the tools that its model asked for',
    );
    expect((await gates(context, bot(asking, tool('a')), bot(asking, tool('a'))))[3]).toBe(true);
  });
});

describe.concurrent('a file of the first release', () => {
  const [RUN, NO_FINDINGS] = ['v1-run.jsonl', 'v1-no-findings.jsonl'].map(fixture);
  const FIGURES = {
    spans: 6,
    modelCalls: 2,
    toolCalls: 2,
    inputTokens: 40,
    costUsd: 0.000018,
    costIsPartial: false,
    finished: null,
  };

  test('serves as a baseline even if its findings were off, but not as the second run', async (context) => {
    expect(await gates(context, NO_FINDINGS, RUN)).toEqual(Array(6).fill(true));
    expect((await gates(context, RUN, NO_FINDINGS)).at(-1)).toContain('the run after was saved with findings off');
  });

  test('opens whole, also as UTF-16 in either byte order', async (context) => {
    const utf16 = () => Buffer.from(`\ufeff${RUN.replaceAll('\n', '\r\n')}`, 'utf16le');
    const { json, cli } = cliWith(context, { little: utf16(), big: utf16().swap16(), unmarked: utf16().subarray(2) });
    expect(await json('diff', 'little', 'big')).toMatchObject({ before: FIGURES, after: FIGURES });
    expect(await cli(['show', 'unmarked'])).toMatchObject({
      code: 2,
      stderr: 'spanchain: unmarked is UTF-16 with no byte order mark. Save it as UTF-8\n',
    });
  });
});

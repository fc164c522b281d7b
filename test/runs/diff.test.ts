import { describe, expect, test } from 'vitest';
import { agent, chat, cliWith, EXPLAINED, finding, SUPPORT, saved, tool } from './files.js';

const BEFORE = agent('Support', [
  chat({ attributes: EXPLAINED }),
  tool('search_orders'),
  tool('reply'),
  chat({ input: 2000, usd: 0.02 }),
]);
const FILES = { before: saved(BEFORE), after: saved(SUPPORT) };
const GATES = [
  '--max-cost-increase',
  '10%',
  '--max-cost',
  '$0.05',
  '--same-tools',
  '--no-new-errors',
  '--no-new-findings',
];

/** Each gate's verdict and reason. */
async function verdicts(context, before, after, ...gates) {
  const { stdout, code } = await cliWith(context, { before, after }).cli([
    'diff',
    'before',
    'after',
    '--json',
    ...gates,
  ]);
  const report = JSON.parse(stdout);
  expect(code).toBe(report.passed ? 0 : 1);
  return report.gates.map(({ passed, reason }) => `${passed ? 'passed' : 'failed'}: ${reason}`);
}

describe.concurrent('spanchain diff', () => {
  test('sets two runs side by side, and exits with 1 if a gate fails', async (context) => {
    const { stdout, ...rest } = await cliWith(context, FILES).cli(['diff', 'before', 'after', ...GATES]);
    expect(rest).toMatchObject({ code: 1, stderr: '' });
    context.expect(stdout).toMatchInlineSnapshot(`
      "total                           before    after  change
        cost                          $0.030   $0.042    +40%
        input tokens                   3,000    6,000   +100%
        output tokens                    200      300    +50%
        cached input                       -      25%
        model calls                        2        3      +1
        tool calls                         2        2
        errors                             0        1      +1
        retries                            0        0
        findings                           0        2      +2
        wasted                         $0.00  $0.0040     new
      agent Support
        cost                          $0.030   $0.040  +33.3%
        input tokens                   3,000    5,000  +66.7%
        cached input                       -      30%
        errors                             0        1      +1
      agent Writer
        cost                           $0.00  $0.0020     new
        input tokens                       0    1,000     new
        output tokens                      0      100     new
        model calls                        0        1      +1
      model gpt-4o
        cost                          $0.030   $0.040  +33.3%
        input tokens                   3,000    5,000  +66.7%
        cached input                       -      30%
      model gpt-4o-mini
        cost                           $0.00  $0.0020     new
        input tokens                       0    1,000     new
        output tokens                      0      100     new
        model calls                        0        1      +1
      findings
        prompt cache miss in Support       0        1      +1
        output truncated in Writer         0        1      +1

      prompts
        Not all were compared, since the run before has 2 calls with no prompt hashes. Save it again with
        spanchain run, with findings on.

      tools
        Support
          search_orders
        - reply
        + refund

      ✗ --max-cost-increase 10%: $0.030 → $0.042, +40%
      ✓ --max-cost $0.05: $0.042
      ✗ --same-tools: 1 call added, 1 removed
      ✗ --no-new-errors: 0 → 1
      ✗ --no-new-findings: prompt cache miss in Support, output truncated in Writer
      The files do not say how the run ended or whether it was sampled. Gates assume they are complete.
      "
    `);
  });

  test("writes a comment in which users' text stays text, and exits with 0 without a gate", async (context) => {
    const name = '`x` | <img> @all\n```';
    const after = saved(BEFORE, agent(name, [chat({ events: [finding('tool_loop', name)] }), tool(name)]));
    const { stdout, code } = await cliWith(context, { ...FILES, after }).cli(['diff', 'before', 'after', '--markdown']);
    expect(code).toBe(0);
    context.expect(stdout).toMatchInlineSnapshot(`
      "### spanchain diff

      | total | before | after | change |
      |:--|--:|--:|--:|
      | cost | \\$0.030 | \\$0.040 | **+33.3%** |
      | input tokens | 3,000 | 4,000 | **+33.3%** |
      | output tokens | 200 | 300 | **+50%** |
      | model calls | 2 | 3 | +1 |
      | tool calls | 2 | 3 | +1 |
      | errors | 0 | 0 |  |
      | retries | 0 | 0 |  |
      | findings | 0 | 1 | **+1** |

      | findings | before | after | change |
      |:--|--:|--:|--:|
      | \`\`\`\` tool loop in \`x\` \\| <img> @all\\n\`\`\` \`\`\`\` | 0 | 1 | **+1** |

      Not all prompts were compared: \`the run before has 2 calls with no prompt hashes. Save it again with spanchain run, with findings on\`

      The tool calls changed:

      \`\`\`diff
      @@ \`x\` | <img> @all\\n\`\`\` @@
      +   \`x\` | <img> @all\\n\`\`\`
      \`\`\`

      <details><summary>By agent and model</summary>

      | agent \`\`\`\` \`x\` \\| <img> @all\\n\`\`\` \`\`\`\` | before | after | change |
      |:--|--:|--:|--:|
      | cost | \\$0.00 | \\$0.010 | **new** |
      | input tokens | 0 | 1,000 | **new** |
      | output tokens | 0 | 100 | **new** |
      | model calls | 0 | 1 | +1 |
      | tool calls | 0 | 1 | +1 |

      </details>
      "
    `);
  });

  test.for([
    [['before'], 'diff needs two files'],
    [
      ['before', 'after', '--max-cost-increase', '0.1'],
      "--max-cost-increase must be a percentage such as 10%, but is '0.1'",
    ],
    [['before', 'absent'], 'absent cannot be read'],
  ])('refuses %j', async ([args, text], context) => {
    const result = await cliWith(context, FILES).cli(['diff', ...args]);
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(`spanchain: ${text}`) });
  });
});

describe.concurrent('gates', () => {
  const COST = ['--max-cost-increase', '10%'];

  test('pass at their limit, and count a replayed call as it was recorded', async (context) => {
    const recorded = {
      ...{ 'spanchain.source': 'replay', 'spanchain.replay.cost_usd': 0.33 },
      ...{ 'spanchain.replay.input_tokens': 2420, 'spanchain.replay.output_tokens': 0 },
    };
    const before = saved(chat({ usd: 0.1 }), chat({ usd: 0.2 }));
    const after = saved(chat({ input: null, output: null, usd: null, attributes: recorded }));
    expect(await verdicts(context, before, after, ...COST, '--max-token-increase=10%', '--max-cost=0.33')).toEqual([
      'passed: $0.30 → $0.33, +10%',
      'passed: $0.33',
      'passed: 2,200 → 2,420, +10%',
    ]);
  });

  test.for([
    ['1 call with no known price', chat({ usd: null })],
    [
      '1 call with no known price',
      chat({ input: null, output: null, usd: null, attributes: { 'spanchain.usage.search_units': 1 } }),
    ],
    ['1 call priced only in part', chat({ attributes: { 'spanchain.cost.partial': true } })],
    ['1 call with no usage', chat({ input: null, output: null, usd: null })],
    ['no model call that was answered', chat({ input: null, output: null, usd: null, error: 'No key' })],
  ])('on cost fail for a run with %s', async ([reason, call], context) => {
    expect(await verdicts(context, FILES.before, saved(call), ...COST, '--max-cost', '1')).toEqual(
      Array(2).fill(`failed: cannot tell, since the run after has ${reason}`),
    );
  });

  test('fail for a file that is cut short', async (context) => {
    expect(await verdicts(context, FILES.before.slice(0, -9), FILES.before, '--same-tools')).toEqual([
      'failed: cannot tell, since the run before has a line that is cut short',
    ]);
  });

  test('see an agent that fails by itself, and pass over a finding that has only moved', async (context) => {
    const run = (where, more?) => saved(agent('Bot', [chat({ events: [finding('prompt_cache_miss', where)] })], more));
    const runs = [run('messages[2]'), run('messages[3]', { error: 'Out of turns' })];
    expect(await verdicts(context, ...runs, '--no-new-errors', '--no-new-findings')).toEqual([
      'failed: 0 → 0, failed agent runs 0 → 1',
      'passed: none',
    ]);
  });
});

test('tools differ by their order only where one waited for the other', async (context) => {
  /** As in `a 0 2, b 1 3`: a name, a start and an end. */
  const calls = (text) =>
    (text.match(/[^,]+/g) ?? []).map((each) => {
      const [name, ...at] = each.trim().split(' ');
      return tool(name, { at: at.map(Number) });
    });
  const CASES = {
    'finish in another order': ['a 0 1, b 0 2, c 3 4', 'a 0 2, b 0 1, c 3 4'],
    'start in another order': ['a 0 2, b 0.1 2, c 0.2 2', 'c 0 2, a 0.1 2, b 0.2 2'],
    'two at a time': ['a 0 1, b 0 3, c 1 2', 'b 0 1, a 0 3, c 1 2'],
    'two chains, one slower': ['a 0 1, b 0 9, c 1.1 2, d 9.1 10', 'a 0 9, b 0 1, d 1.1 2, c 9.1 10'],
    'made parallel': ['a 0 1, b 1 2', 'b 0 2, a 0.1 1'],
    'runs in another order': ['a 0 1, b 1 2; b 0 1, a 1 2', 'b 0 1, a 1 2; a 0 1, b 1 2'],
    swapped: ['a 0 1, b 1 2', 'b 0 1, a 1 2'],
    'swapped within a millisecond': ['a 0.0001 0.0002, b 0.0003 0.0004', 'b 0.0001 0.0002, a 0.0003 0.0004'],
    'one more in parallel': ['a 0 1, b 0 1, c 2 3', 'b 0 1, x 0 1, a 0 1, c 2 3'],
    'moved to the next turn': ['a 0 1, b 0 1, c 2 3, d 4 5', 'a 0 1, c 2 3, d 4 5, b 4 5'],
    'none left': ['a 0 1', ''],
  };
  const side = (index) =>
    saved(
      ...Object.entries(CASES).flatMap(([name, runs]) => runs[index].split(';').map((run) => agent(name, calls(run)))),
    );
  const { tools } = await cliWith(context, { before: side(0), after: side(1) }).json('diff', 'before', 'after');

  const marks = { same: '', added: '+', removed: '-' };
  const shown = ({ changes }) => changes.flatMap(({ change, tools }) => tools.map((name) => marks[change] + name));
  expect(Object.fromEntries(tools.map((each) => [each.agent, shown(each).join(' ')]))).toEqual({
    swapped: '-a b +a',
    'swapped within a millisecond': '-a b +a',
    'one more in parallel': 'a b +x c',
    'moved to the next turn': 'a -b c d +b',
    'none left': '-a',
  });
});

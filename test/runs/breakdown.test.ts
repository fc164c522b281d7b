import { describe, expect, test } from 'vitest';
import { agent, chat, cliWith, saved, span } from './files.js';

const of = (tenant, more = {}) => chat({ ...more, attributes: { 'tenant.id': tenant, ...more.attributes } });
const UNREAD = { 'spanchain.unread': true, 'spanchain.outcome': 'ok', 'tenant.id': 'globex' };
const EMBEDDING = {
  model: 'text-embedding-3-small',
  output: null,
  usd: 0.001,
  attributes: { 'gen_ai.operation.name': 'embeddings' },
};
const FILES = {
  'run.jsonl': saved(
    // The app's own span names the tenant, and another instrumentation reports the first call too.
    span(
      'POST /ask',
      { 'tenant.id': 'acme' },
      {
        children: [
          agent('Support', [
            span(
              'chat',
              { 'gen_ai.operation.name': 'chat', 'gen_ai.usage.input_tokens': 1000 },
              { children: [chat({ usd: 0.5 })] },
            ),
            chat({ input: 10_000, usd: 0.25, attributes: { 'gen_ai.usage.cache_read.input_tokens': 9000 } }),
            chat(EMBEDDING),
          ]),
        ],
      },
    ),
    of('globex', { usd: 0.2 }),
    span('unread api.openai.com/v1/videos', UNREAD),
    of('=HYPERLINK("x"),\u001b[2J', { usd: 0.1, attributes: { 'spanchain.usage.estimated': true } }),
    chat({ usd: 0.0000001 }),
  ),
  'prices.json': '{ "own-model": { "input": 1000, "output": 0 } }',
};
const BY = ['show', 'run.jsonl', '--by', 'tenant.id'];

describe.concurrent('spanchain show --by', () => {
  test('adds up each call once, under the value on it or around it, and marks what is not exact', async (context) => {
    const { code, stdout, stderr } = await cliWith(context, FILES).cli(BY);
    expect(code).toBe(0);
    expect(stderr).toContain('1 unread call to api.openai.com/v1/videos');
    context.expect(stdout).toMatchInlineSnapshot(`
      "tenant.id                  calls  tokens in  tokens out         cost
      acme                           3     12,000         200        $0.75
      globex                        ≥1     ≥1,000        ≥100       ≥$0.20
      =HYPERLINK("x"),\\u001b[2J      1     ~1,000        ~100       ~$0.10
      (none)                         1      1,000         100  $0.00000010
      total                         ≥6   ≥~15,000       ≥~500      ≥~$1.05

      ≥ marks a lower bound: some calls are unread or missing, or lack a price or token counts.

      ~ marks an estimate: some streams did not report their token counts.
      "
    `);
  });

  test('gives CSV in which text stays text', async (context) => {
    context.expect((await cliWith(context, FILES).cli([...BY, '--csv'])).stdout).toMatchInlineSnapshot(`
      "tenant.id,model_calls,unread_calls,input_tokens,output_tokens,tokens_are,cost_usd,cost_is
      acme,3,0,12000,200,exact,0.751,exact
      globex,1,1,1000,100,partial,0.2,partial
      "'=HYPERLINK(""x""),\\u001b[2J",1,0,1000,100,estimate,0.1,estimate
      ,1,0,1000,100,exact,0.0000001,exact
      "
    `);
  });

  test("gives JSON whose total is the run's", async (context) => {
    const { json } = cliWith(context, FILES);
    const [{ groups, total }, run] = await Promise.all([json(...BY), json('show', 'run.jsonl')]);
    expect(run).toMatchObject(total);
    expect(groups.map(({ value, costIsPartial }) => [value?.slice(0, 6), costIsPartial])).toEqual([
      ['acme', false],
      ['globex', true],
      ['=HYPER', false],
      [undefined, false],
    ]);
  });

  test.for([
    [['--by', 'tenant_id'], /no call with the attribute tenant_id/],
    [['--by', 'constructor'], /no call with the attribute constructor/],
    [['--csv'], /--csv needs --by or --as/],
    [['--as', 'no-such-model'], /no-such-model is not a chat model with a known price/],
    [['--as', 'text-embedding-3-small'], /is not a chat model/],
  ])('refuses %j', async ([args, message], context) => {
    const result = await cliWith(context, FILES).cli(['show', 'run.jsonl', ...args]);
    expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  });
});

describe.concurrent('spanchain show --as', () => {
  test('reprices the tokens of chat calls, cached ones at the rate for those', async (context) => {
    const { groups } = await cliWith(context, FILES).json(...BY, '--as', 'Claude-Haiku-4-5');
    // $1 for a million tokens in, $0.10 from the cache and $5 out. The embeddings keep their cost.
    const usd = (2000 * 1 + 9000 * 0.1 + 200 * 5) / 1e6 + 0.001;
    expect(groups[0].repriced).toEqual({
      model: 'Claude-Haiku-4-5',
      costUsd: expect.closeTo(usd, 9),
      costIsPartial: false,
      isEstimate: true,
    });
    expect(groups[1].repriced.costIsPartial).toBe(true);
  });

  test("goes by model, takes the user's prices, and says that it is an estimate", async (context) => {
    const { stdout } = await cliWith(context, FILES).cli(['show', 'run.jsonl', '--as', 'own-model'], {
      SPANCHAIN_PRICES_FILE: 'prices.json',
    });
    expect(stdout).toMatch(/^gpt-4o .* ~\$14\.00$/m);
    expect(stdout).toContain('The cost as own-model is an estimate');
  });
});

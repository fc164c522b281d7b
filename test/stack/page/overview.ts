import { expect, test } from 'vitest';
import { agent, chat, finding, SUPPORT, saved, span } from '../../runs/files.js';
import { open, SIZES, screen } from './browser.js';

export function overviewTests() {
  test('the overview has the totals, the costs and the stacked context', async () => {
    const { page, texts, tab, inView } = await open(saved(SUPPORT));
    expect(await inView('.tile:last-child strong')).toBe(true);
    expect(await texts('.tile strong')).toEqual(['$0.042', '$0.0040', '6,000', '300', '3', '2', '1']);
    expect(await texts('.row .badge')).toEqual([
      '1 error',
      'cache miss',
      'error',
      'fallback',
      'output truncated',
      '0 down',
    ]);
    await tab('Cost');
    expect(await texts('#costs .name, #costs strong')).toEqual([
      ...['Support', '$0.040', 'Writer', '$0.0020'],
      ...['gpt-4o', '$0.040', 'gpt-4o-mini', '$0.0020'],
    ]);
    await tab('Context');
    const heights = await page
      .locator('.column:last-child [class^=part-]')
      .evaluateAll((parts) => parts.map((part) => part.getBoundingClientRect().height));
    const whole = heights.reduce((sum, height) => sum + height);
    expect(heights.map((height) => height / whole)).toEqual(
      [0.1, 0.125, 0.075, 0.7].map((share) => expect.closeTo(share)),
    );
  });

  test('a cost with an unpriced call is a lower bound, and a replayed agent has its recorded figures', async () => {
    const unpriced = chat({ model: 'acme-1', usd: null });
    const attributes = {
      ...{ 'spanchain.source': 'replay', 'spanchain.replay.cost_usd': 0.02 },
      ...{ 'spanchain.replay.input_tokens': 700, 'spanchain.replay.output_tokens': 30 },
    };
    const replayed = chat({ input: null, output: null, usd: null, attributes });
    const { texts } = await open(
      saved(agent('Mixed', [chat(), unpriced]), agent('Replayed', [replayed, replayed]), unpriced),
    );
    expect(await texts('.heading .cost')).toEqual(['≥$0.010', '$0.040', 'unknown']);
    expect(await texts('.row.agent :is(.tokens, .cost)')).toEqual(['2,000 → 200', '≥$0.010', '1,400 → 60', '$0.040']);
  });

  test('one conversation over 30 runs of an agent has 30 bars', async () => {
    const attributes = { 'gen_ai.conversation.id': 'thread-1' };
    const { page, openOnPhone } = await open(saved(...Array(30).fill(agent('Chat', [chat({ attributes })]))));
    await openOnPhone('Context');
    expect(await page.locator('.column').count()).toBe(30);
  });

  test('an attempt that got a 503 is marked', async () => {
    const attempt = (status, more = {}) => span('attempt', { 'http.response.status_code': status, ...more });
    const attempts = [attempt(503, { 'spanchain.outcome': 'error', 'error.type': 'overloaded' }), attempt(200)];
    const { page, texts } = await open(saved(chat({ children: attempts })));
    await page.getByLabel('Middleware').check();
    expect(await texts('.row.chain .label')).toEqual(['attempt503', 'attempt']);
    expect(await texts('.row.failed .badge')).toEqual(['503']);
  });

  test('the trace list is named by agent, dated, and has nothing cut or colliding', async () => {
    const events = [finding('prompt_cache_miss', 'system', 0.001)];
    const calls = [
      chat({ input: 9876, output: 9876, usd: 0.0000071, error: 'Down', events }),
      chat({ input: 1, output: 1, usd: null }),
    ];
    const request = (name) => span('POST', {}, { children: [agent(name, calls)] });
    const { page, texts } = await open(saved(request('Billing support'), request('Triage')));
    expect(await texts('.heading :is(.name, .badge)')).toEqual(['Billing support', '1 error', 'Triage', '1 error']);
    expect((await texts('.about'))[0]).toMatch(/^Sep 2\d, 2026, /);
    const cut = await page
      .locator('.row :is(.label, .name, .badge, .time, .tokens, .cost)')
      .evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.textContent));
    expect(cut).toEqual([]);
  });

  test('nothing is wider than the screen', async () => {
    const long = 'a_long_name_'.repeat(30);
    const run = saved(agent(long, [chat({ model: long, events: [finding('tool_loop', long, 0.001)] })]), SUPPORT);
    const { page, openOnPhone, inView } = await open(run);
    await openOnPhone('Findings');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(SIZES[screen.size].width);
    expect([await inView('#theme'), await inView('text=Expand'), await inView('#cursor')]).toEqual([true, true, true]);
  });
}

import { expect, test } from 'vitest';
import { agent, chat, finding, SUPPORT, saved, tool } from '../../runs/files.js';
import { open, poll } from './browser.js';
import { assistant, filler, orders, turn, user } from './conversations.js';

const idOf = (count) => `#${count.toString(16).padStart(16, '0')}`;
const steps = (count) => Array.from({ length: count }, (_, at) => tool(`step_${at}`));

export function navigationTests() {
  test('the keyboard moves, folds and searches', async () => {
    const { page, texts, rows, title, press } = await open(saved(SUPPORT));
    await press('n');
    expect(await title()).toBe('refund');
    await press('ArrowDown', 'ArrowLeft');
    expect(await title()).toBe('Writer');
    expect(await rows()).not.toContain('gpt-4o-mini');
    await press('ArrowRight', 'j');
    expect(await title()).toBe('Turn 3 gpt-4o-mini');

    await press('f', '/');
    await page.keyboard.type('no such ORDER');
    expect([await rows(), await texts('#matches')]).toEqual([['Support', 'refund'], ['1 match']]);
    await press('Enter', 'Escape', 'Home', 'ArrowDown');
    expect(await title()).toBe('Support');
    expect(await rows()).toHaveLength(8);
  });

  test('the selection is scrolled into view, and an unknown id gets a notice', async () => {
    const { page, texts, title, press, inView } = await open(saved(agent('Long', steps(200))), {
      hash: idOf(102),
    });
    expect([await title(), await inView('#cursor'), await inView('#details h2')]).toEqual(['step_100', true, true]);
    await press(...Array(20).fill('ArrowDown'));
    expect([await title(), await inView('#cursor')]).toEqual(['step_120', true]);
    await press('f', ...Array(30).fill('j'), 'f');
    await poll(async () => [await title(), await inView('#cursor')]).toEqual(['step_150', true]);
    await press('f');
    expect([await inView('#theme'), await inView('text=Expand')]).toEqual([true, true]);
    await press('f');
    await poll(() => inView('#cursor')).toBe(true);
    await page.evaluate('location.hash = "abc123"');
    await page.getByRole('alert').waitFor();
    await page.reload();
    expect(await texts('#details')).toEqual([expect.stringContaining('no span with the id abc123')]);
    expect(await inView('[role=alert]')).toBe(true);
  });

  test("a click on the most expensive trace shows that trace's details, address and chart", async () => {
    const traces = Array.from({ length: 25 }, (_, at) => {
      const usd = at === 17 ? 1 : 0.01;
      return agent(`Agent ${at}`, Array(at === 17 ? 2 : 3).fill(chat({ usd })));
    });
    const { page, texts, title, openOnPhone } = await open(saved(...traces));
    await openOnPhone('Context');
    await page.getByLabel('Order of the traces').selectOption('Highest cost first');
    await page.locator('.heading').first().click();
    expect([await title(), await texts('.legend b'), await page.locator('.column').count()]).toEqual([
      'Agent 17',
      ['Agent 17'],
      2,
    ]);
    expect(new URL(page.url()).hash).toBe(idOf(17 * 4 + 1));
  });

  test('arrows scroll a long message, focus outlasts "Show earlier", and the chart is one stop', async () => {
    const { page, title, press, focused, scrollTop, texts, openOnPhone } = await open(saved(orders(30)), {
      hash: idOf(2 * 30),
    });
    await openOnPhone('Context');
    await page.getByRole('button', { name: /earlier messages/ }).press('Enter');
    expect(await focused()).toBe('Hide 59 earlier messages');
    await press('ArrowDown', 'ArrowDown');
    await poll(() => scrollTop('#panel')).toBeGreaterThan(0);
    await press('ArrowUp', 'ArrowUp', 'ArrowUp');
    await poll(() => scrollTop('#panel')).toBe(0);
    expect(await title()).toBe('Turn 30 gpt-4o');

    await page.locator('#search').focus();
    await press('Tab', 'Tab');
    expect(await focused()).toBe('tree');
    await press('Tab', 'Tab', 'ArrowLeft');
    expect([await title(), (await texts('.column')).length]).toEqual(['Turn 29 gpt-4o', 30]);
    await press('Tab');
    expect(await focused()).toBe('‹');
  });

  test('a search opens and marks its match, passes over unrounded costs, and leaves the folds as they were', async () => {
    const found = (at) => (at === 1 ? `${filler(200)} refund 4999 ${filler(200)}` : 'nothing');
    const others = Array.from({ length: 25 }, () => agent('Other', [chat({ usd: 0.0049999999999 })]));
    const { page, texts, title, press, inView, rows } = await open(saved(...others, orders(5, { found })));
    await press('/');
    await page.keyboard.type('4999');
    await press('Enter');
    expect([await texts('#matches'), await title(), await texts('#panel mark')]).toEqual([
      ['1 match'],
      'Turn 28 gpt-4o',
      ['4999'],
    ]);
    expect(await inView('#panel mark')).toBe(true);
    await press('Escape');
    expect(await inView('#cursor')).toBe(true);
    await press('Home');
    expect(await rows()).toEqual(['Other', 'gpt-4o']);
  });

  test('Back stays on the page after a jump to the finding that it opened on', async () => {
    const cut = turn([user('Hi')], assistant('Yes'), { events: [finding('output_truncated', 'max_tokens')] });
    const { page, title, openOnPhone } = await open(saved(cut));
    await openOnPhone('Findings');
    await page.getByRole('button', { name: /the answer was cut/ }).click();
    await page.goBack();
    expect([page.url(), await title()]).toEqual([expect.stringContaining(idOf(1)), 'Turn 1 gpt-4o']);
  });

  test('another turn opens at its top, Back undoes a jump, and the theme outlasts a reload', async () => {
    const long = (more?) => turn(Array(8).fill(user(filler(20))), assistant('Yes'), more);
    const run = saved(
      agent('A', [long()]),
      agent('B', [long({ events: [finding('output_truncated', 'max_tokens')] })]),
    );
    const { page, title, scrollTop, openOnPhone } = await open(run, { hash: idOf(2), colorScheme: 'dark' });
    await openOnPhone('Findings');
    await page.locator('#panel').evaluate((panel) => panel.scrollTo(0, 1500));
    expect(await scrollTop('#panel')).toBe(1500);
    await page.getByRole('button', { name: 'Fold all' }).click();
    await page.getByRole('button', { name: /the answer was cut/ }).click();
    expect([await title(), await scrollTop('#panel')]).toEqual(['Turn 2 gpt-4o', 0]);
    expect(await page.locator('#cursor .number').textContent()).toBe('2');
    await page.goBack();
    await poll(title).toBe('Turn 1 gpt-4o');
    await page.goForward();

    const brightness = async () =>
      Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).backgroundColor')));
    expect(await brightness()).toBeLessThan(50);
    await page.locator('#theme').click();
    await page.reload();
    expect(await brightness()).toBeGreaterThan(200);
    expect(await title()).toBe('Turn 2 gpt-4o');
  });

  test('of 10,000 spans only those in view are drawn, and each can be reached', async () => {
    const spans = steps(5000).flatMap((step, at) => [turn([user(`Question ${at}`)], assistant('Yes')), step]);
    const { page, rows, title, tab, inView } = await open(saved(agent('Long', spans)));
    await page.locator('#tree').press('End');
    expect([await title(), (await rows()).at(-1)]).toEqual(['step_4999', 'step_4999']);
    await page.keyboard.press('k');
    await tab('Conversation 5,000');
    expect(await inView('.turn[aria-current=true] .message')).toBe(true);
    expect(await page.locator('*').count()).toBeLessThan(3000);
    await page.getByRole('searchbox').fill('step_2500');
    expect(await rows()).toEqual(['Long', 'step_2500']);
  });
}

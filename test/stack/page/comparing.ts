import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { agent, cliWith, SUPPORT, saved } from '../../runs/files.js';
import { open, SIZES, screen, visit } from './browser.js';
import { assistant, orders, turn, user } from './conversations.js';

const BEFORE = orders(3, { prompt: () => 'Refund in cents.' });
const AFTER = orders(4, {
  prompt: () => 'Refund in dollars.',
  ids: 'other',
  found: (at) => (at === 1 ? 'lost 1' : `shipped ${at}`),
});

export function comparingTests() {
  test('diff --html sets two files turn against turn, and still applies its gates', async (context) => {
    const { cli, cwd } = cliWith(context, { a: saved(BEFORE), b: saved(AFTER) });
    const [written, refused] = await Promise.all(
      ['page.html', 'b'].map((to) => cli(['diff', 'a', 'b', '--html', to, '--same-tools'])),
    );
    expect(written).toMatchObject({ code: 1, stdout: expect.stringContaining('✗ --same-tools') });
    expect(refused).toMatchObject({ code: 2, stderr: 'spanchain: b cannot be written: it is the saved run\n' });

    const { page, texts, title } = await visit(pathToFileURL(join(cwd, 'page.html')).href);
    expect(await texts('.sides option:checked')).toEqual(['a', 'b']);
    expect(await texts('.pair:nth-child(-n+3) :is(del, ins)')).toEqual(['cent', 'dollar', 'shipped', 'lost']);
    expect(await texts('.pair:nth-child(2) .divider')).toEqual([expect.stringMatching(/^No difference/)]);
    expect(await texts('.pair:nth-child(4) .turn-heading')).toEqual(['No such turn', expect.stringMatching(/^Turn 4/)]);

    await page.getByRole('button', { name: /^Turn 4/ }).press('Enter');
    await page.reload();
    expect([await title(), await texts('h1 option:checked')]).toEqual(['Turn 4 gpt-4o', ['b']]);
    await page.goBack();
    await page.locator('#comparison').waitFor();
  });

  test('two traces of one run are compared by key', async () => {
    const { page, texts, press, inView } = await open(saved(BEFORE, AFTER));
    await press('c');
    expect((await texts('.pair :is(del, ins)')).slice(0, 2)).toEqual(['cent', 'dollar']);
    const [left, right] = await Promise.all(
      ['del', 'ins'].map((tag) => page.locator(`.pair ${tag}`).first().boundingBox()),
    );
    expect([
      left.x < SIZES[screen.size].width / 2,
      right.x > SIZES[screen.size].width / 2,
      await inView('.pair ins'),
    ]).toEqual([true, true, true]);
    await page
      .getByRole('button', { name: /equal items/ })
      .first()
      .click();
    expect(await texts('.pair:first-child .entry:first-child h3')).toEqual(['model', 'system', 'user', 'answer']);
    await press('Escape');
    expect(await inView('#cursor')).toBe(true);
  });

  test('turns are paired by agent and question, whatever their order and number', async () => {
    const run = (name, question, turns) =>
      agent(
        name,
        Array.from({ length: turns }, () => turn([user(question)], assistant('ok'))),
      );
    const { texts } = await open([
      saved(run('Research', 'Oslo', 1), run('Research', 'Rome', 1), run('Writer', 'Write', 1)),
      saved(run('Research', 'Rome', 2), run('Research', 'Oslo', 1), run('Writer', 'Write', 1)),
    ]);
    expect(await texts('.pair :is(.turn-heading b, p.turn-heading)')).toEqual([
      ...['Turn 1', 'Turn 3', 'Turn 2', 'Turn 1', 'No such turn', 'Turn 2', 'Turn 3', 'Turn 4'],
    ]);
    expect((await texts('.pair .turn-heading small')).at(-1)).toMatch(/^Writer · /);
  });

  test('runs without content are not called equal', async () => {
    const { texts } = await open([saved(SUPPORT), saved(SUPPORT)]);
    expect(await texts('.pair :is(.gap, .divider)')).toEqual(
      Array(3).fill(expect.stringContaining('cannot be compared')),
    );
  });
}

import { expect, test } from 'vitest';
import { runOf } from '../../../src/runs/model/run.js';
import { walk } from '../../../src/runs/model/span-tree.js';
import { PageFeed } from '../../../src/runs/page/feed.js';
import { livePage } from '../../../src/runs/page/page.js';
import { finding, saved } from '../../runs/files.js';
import { asHtml, runIn, screen, serve, visit } from './browser.js';
import { filler, orders } from './conversations.js';

/** A stand-in for the viewer's server, with which a test decides exactly what each update holds. */
async function feeding(trees, options?) {
  const whole = await runIn(saved(...trees));
  const traces = whole.traces.map(({ roots }) => Array.from(walk(roots), ([{ span }]) => span));
  const completeness = { ...whole.completeness, finished: false };
  let state = [runOf([], completeness), []];
  let client;
  const send = () => {
    const update = client.feed.update(state[0], { title: 'app', running: true, notices: state[1] });
    client.response.write(`data: ${JSON.stringify({ run: 0, update })}\n\n`);
  };
  const events = (response) => {
    client = { feed: new PageFeed(), response: response.writeHead(200, { 'content-type': 'text/event-stream' }) };
    send();
  };
  const opened = await visit(serve({ '': asHtml(livePage()), events }), options);
  await opened.page.locator('#empty').waitFor();
  const show = async (spansByTrace, notices = []) => {
    state = [runOf(spansByTrace, completeness), notices];
    send();
    await opened.page
      .locator('#about', { hasText: ` ${spansByTrace.flat().length} span` })
      .waitFor({ state: 'attached' });
  };
  return { ...opened, traces, show, hangUp: () => client.response.end() };
}

export function liveTests() {
  test.for([
    ['opens by itself', false],
    ['leaves a chart that is in use', true],
  ])('the first finding of a live run %s', async ([, usesChart]) => {
    const more = (at) => ({ events: at > 0 ? [finding('prompt_cache_miss', 'system', 0.01)] : [] });
    const { page, texts, traces, show, openOnPhone } = await feeding([orders(2, { more })]);
    await show([traces[0].slice(0, 2)]);
    if (usesChart) {
      await openOnPhone('Context');
      await page.locator('.column').click();
    }
    await show(traces);
    const byItself = screen.size === 'phone' ? [] : [expect.stringMatching(/^Findings/)];
    expect(await texts('#insights [aria-selected=true]')).toEqual(
      usesChart ? [expect.stringMatching(/^Context/)] : byItself,
    );
  });

  test('the live page starts empty, draws what is running, and catches up after a lost connection', async () => {
    const { page, texts, traces, show, hangUp, rows } = await feeding([orders(2)]);
    expect(await texts('#empty pre')).toEqual([
      expect.stringContaining('run --ui'),
      expect.stringContaining(new URL(page.url()).host),
    ]);

    const [agent, first] = traces[0];
    const attributes = { ...first.attributes, 'gen_ai.output.messages': undefined };
    await show([
      [
        { ...agent, running: true },
        { ...first, attributes, running: true },
      ],
    ]);
    expect(await texts('.row.running .name')).toEqual(['Support', 'gpt-4o']);
    expect((await texts('#panel')).join()).toMatch(/Where are my orders\?Waiting for the answer/);
    expect(await texts('#notices')).toEqual(['']);

    await show(traces, ['Dropped 120 old traces.']);
    expect([await texts('.running'), await texts('.turn-heading b'), await texts('#notices')]).toEqual([
      [],
      ['Turn 1', 'Turn 2'],
      ['Dropped 120 old traces.'],
    ]);
    hangUp();
    await page.getByText('connection to the viewer is lost').waitFor();
    await page.locator('#connection.live').waitFor();
    await show([traces[0].slice(0, 3)]);
    expect([await rows(), await texts('.message h3')]).toEqual([
      ['Support', 'gpt-4o', 'find_order'],
      ['system', 'user', 'assistant'],
    ]);
  });

  test('updates move neither selection, scroll, folds nor focus', async () => {
    const long = orders(20, { prompt: () => filler(100) });
    const { page, texts, traces, show, press, title, focused, scrollTop } = await feeding([
      orders(3),
      orders(2),
      long,
      orders(1),
    ]);
    const [dropped, folded, read, added] = traces;
    await show([dropped, folded, read.slice(0, 31)]);
    await page.locator('#tree').press('Home');
    await press(...Array(8).fill('j'), 'ArrowLeft', 'j', 'j', 'j');
    await page.getByRole('button', { name: /^Show all/ }).press('Enter');
    await page.locator('#panel').evaluate((panel) => panel.scrollTo(0, 500));
    await page.locator('#tree').evaluate((tree) => tree.scrollTo(0, 320));
    const place = async () => [
      (await page.locator('#cursor').boundingBox()).y - (await page.locator('#tree').boundingBox()).y,
      await scrollTop('#panel'),
      await focused(),
      await texts('#cursor .name'),
    ];
    const before = await place();
    expect([await title(), ...before.slice(1)]).toEqual(['Turn 6 gpt-4o', 500, 'Show less', ['gpt-4o']]);

    await show([dropped, folded, read, added]);
    expect(await place()).toEqual(before);
    await show([folded, read, added]);
    expect(await place()).toEqual(before);
    expect(await texts('.heading[aria-expanded=false]')).toHaveLength(1);
    await show([added]);
    expect(await texts('#details')).toEqual([expect.stringContaining('has been dropped')]);
  });
}

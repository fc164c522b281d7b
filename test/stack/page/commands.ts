import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { cliWith } from '../../runs/files.js';
import { ROOT, runNode } from '../../support/run-node.js';
import { visit } from './browser.js';

async function openSaved({ cli, cwd }, options?) {
  expect(await cli(['show', 'run.jsonl', '--html', 'run.html'])).toMatchObject({ code: 0, stdout: 'Wrote run.html\n' });
  return visit(pathToFileURL(join(cwd, 'run.html')).href, options);
}

export function commandTests() {
  test("the example's page has its waterfall, its events and its conversation", async (context) => {
    const folder = cliWith(context);
    const path = process.env.RUN_SCREENSHOT;
    const env = {
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'true',
      SPANCHAIN_SAVE: 'run.jsonl',
      ...(!path && { SPANCHAIN_MAX_PER_SECOND: '100' }),
    };
    await runNode([join(ROOT, 'examples/weather-agent/start.js')], { cwd: folder.cwd, env });
    const { page, texts, rows, tab } = await openSaved(folder, path && { deviceScaleFactor: 1.5, colorScheme: 'dark' });

    expect((await rows()).slice(0, 4)).toEqual(['WeatherAgent', 'gpt-4o-mini', 'get_forecast', 'get_forecast']);
    if (path) {
      await page.locator('.row.agent').click();
      await page.setViewportSize({ width: 1280, height: 780 });
      await page.mouse.move(0, 0);
      await page.screenshot({ path });
    }
    await page.locator('.column').nth(1).click();
    expect(await texts('.message h3')).toEqual(['tool', 'tool', 'assistant']);
    await page.getByText('Show 3 earlier messages').click();
    expect(await texts('.message h3')).toEqual(['system', 'user', 'assistant', 'tool', 'tool', 'assistant']);
    expect(await texts('.is-call .json')).toContain('{"city":"Bergen"}');
    expect((await texts('.is-result'))[0]).toMatch(/^get_forecast.*"sky":"rain"/s);

    await page.locator('.row.model').first().click();
    await tab('Events');
    expect(await page.locator('.events').innerText()).toMatch(/retry in .* after overloaded/);
    await tab('Attributes');
    expect(await page.locator('#details dl').innerText()).toMatch(/gen_ai\.request\.model\s+gpt-4o-mini/);
    await page.getByLabel('Middleware').check();
    expect(await rows()).toContain('middleware retry');
    expect(await texts('.row.chain.failed .name')).toContain('attempt');
  });
}

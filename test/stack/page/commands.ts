import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ASK, appFolder, servers } from '../../node/apps.js';
import { cliWith } from '../../runs/files.js';
import { ROOT, runNode } from '../../support/run-node.js';
import { startViewer } from '../../support/viewer.js';
import { visit } from './browser.js';

async function openSaved({ cli, cwd }) {
  expect(await cli(['show', 'run.jsonl', '--html', 'run.html'])).toMatchObject({ code: 0, stdout: 'Wrote run.html\n' });
  return visit(pathToFileURL(join(cwd, 'run.html')).href);
}

export function commandTests() {
  test('run --ui shows an agent in the browser while it runs', async (context) => {
    const app = `import { existsSync } from 'node:fs'; import { wrapAgent } from 'spanchain'; ${ASK}
      await wrapAgent({ name: 'Bot' }, async () => {
        await ask('First question');
        while (!existsSync('go')) await new Promise((resolve) => setTimeout(resolve, 20));
        await ask('Second question');
      })();`;
    const { providerEnv: env } = await servers(context);
    const cwd = appFolder(context, { 'app.mjs': app });
    const { url } = await startViewer(context, ['run', '--ui', '--port=0', 'node', 'app.mjs'], { cwd, env });
    const { page, texts } = await visit(url);
    await page.locator('#panel').getByText('Hello').waitFor();
    expect(await texts('.row.running .name')).toEqual(['Bot']);
    writeFileSync(join(cwd, 'go'), '');
    await page.locator('.row.agent:not(.running)').waitFor();
    expect(await texts('.markdown')).toEqual(['First question', 'Hello', 'Second question', 'Hello']);
  });

  test("the example's page has its waterfall, its events and its conversation", async (context) => {
    const folder = cliWith(context);
    const env = {
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: 'true',
      SPANCHAIN_SAVE: 'run.jsonl',
      SPANCHAIN_MAX_PER_SECOND: '100',
    };
    await runNode([join(ROOT, 'examples/weather-agent/start.js')], { cwd: folder.cwd, env });
    const { page, texts, rows, tab } = await openSaved(folder);

    expect((await rows()).slice(0, 4)).toEqual(['WeatherAgent', 'gpt-4o-mini', 'get_forecast', 'get_forecast']);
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

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ASK, servers } from '../../node/apps.js';
import { cliWith } from '../../runs/files.js';
import { open, SIZES } from './browser.js';

/** The second call gets no answer. Once the provider has it, the file `stop` appears and the app ends. */
const appThatEndsWith = (ending) => `import { existsSync } from 'node:fs'; import { wrapAgent } from 'spanchain'; ${ASK}
  const timer = setInterval(() => { if (existsSync('stop')) { clearInterval(timer); ${ending}; } }, 20);
  await wrapAgent({ name: 'Bot' }, async () => { await ask('First question'); await ask('Last question'); })();`;

export function stoppedTests() {
  test.for([
    ['SIGINT', "process.kill(process.pid, 'SIGINT')"],
    ['a crash', "throw new Error('Broken')"],
    ['kill -9', "process.kill(process.pid, 'SIGKILL')"],
  ])('a run that ends with %s says so, and keeps the prompt of the interrupted call', async ([, ending], context) => {
    const { cli, cwd } = cliWith(context, { 'app.mjs': appThatEndsWith(ending) });
    const { providerEnv } = await servers(context, ({ body }) => {
      if (body.messages[0].content === 'First question') return 'An answer';
      writeFileSync(join(cwd, 'stop'), '');
      return new Promise(() => {});
    });
    await cli(['run', '--capture-content', '--save', 'run.jsonl', 'node', 'app.mjs'], providerEnv);

    for (const size of Object.keys(SIZES)) {
      const { texts, title, press, inView } = await open(readFileSync(join(cwd, 'run.jsonl'), 'utf8'), { size });
      expect([await texts('#warning b'), await inView('#warning')]).toEqual([['Stopped early. '], true]);
      expect([(await texts('.tile strong')).at(-1), await title()]).toEqual(['≥0', 'Bot']);
      await press('n');
      expect([await title(), await texts('#cursor .badge'), await texts('.markdown')]).toEqual([
        'Turn 2 gpt-4o-mini',
        ['cancelled'],
        ['Last question'],
      ]);
    }
  });
}

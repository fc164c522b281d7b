/* Follows docs/tutorial.md from top to bottom, in an empty folder that has only the tarball. */
import { exec, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { CODE_BLOCK } from '../../../scripts/docs/pages.js';
import { INHERITED, ROOT } from '../../support/run-node.js';
import { followEvents, until } from '../../support/viewer.js';
import { env as npmEnv, pack } from './install.js';

const page = readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8');
const blocks = [...page.matchAll(CODE_BLOCK)].map(([, , , language, text]) => ({ language, text: text.trimEnd() }));

const env = {
  ...Object.fromEntries(Object.entries(npmEnv).filter(([name]) => !INHERITED.test(name))),
  // No test may reach the default port.
  OTEL_TRACES_EXPORTER: 'none',
  OTEL_METRICS_EXPORTER: 'none',
  // If a replay failed to block a call, it would go here and not to OpenAI.
  OPENAI_BASE_URL: 'http://127.0.0.1:1/v1',
  npm_config_audit: 'false',
  npm_config_prefer_offline: 'true',
};

/** Gives stdout and stderr together, as a terminal shows them. */
const shell = (command, cwd) =>
  new Promise((resolve) => {
    exec(`${command} 2>&1`, { cwd, env }, (error, output) => resolve({ code: error ? error.code : 0, output }));
  });

/** Runs a command that leaves the viewer open, checks what the viewer has, and presses Ctrl-C. */
async function shellWithViewer(command, cwd) {
  const child = spawn(`${command} 2>&1`, {
    cwd,
    env,
    shell: true,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const closed = once(child, 'close');
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
  });
  try {
    const url = await until(() => /viewer stays at (\S+)/.exec(output)[1]);
    expect(await (await fetch(url)).text()).toContain('<script');
    const page = await followEvents(url);
    await until(() => expect(page.rows()).toHaveLength(8));
    expect(page.text()).toContain('Where are orders 7, 8 and 9?');
    expect(JSON.stringify(page.overview())).toContain('prompt cache missed');
  } finally {
    process.kill(-child.pid, 'SIGINT');
    await closed;
  }
  return { code: 0, output };
}

/** A block of code or of changes names its file in a comment on the first line. */
const fileOf = (text) => /^ ?\/\/ (\S+)/.exec(text)[1];

/** Blank lines part the hunks of a diff. */
function patched(source, diff) {
  return diff.split('\n\n').reduce((text, hunk) => {
    const without = (sign) => hunk.split('\n').flatMap((line) => (line.startsWith(sign) ? [] : [line.slice(1)]));
    const [before, after] = ['+', '-'].map((sign) => without(sign).join('\n'));
    expect(text).toContain(before);
    return text.replace(before, () => after);
  }, source);
}

/** The lines of an output, less what differs from run to run: npm's notes, ports, ids, times, the clock's digit, bars and padding. */
const stable = (output) =>
  output
    .replace(/^npm (warn|notice).*/gm, '')
    .replace(/127\.0\.0\.1:\d+/g, '<address>')
    .replace(/^trace \w+/gm, 'trace')
    .replace(/[\d.]+ ?m?s\b/g, '<time>')
    .replace(/character \d+/g, 'character')
    .replace(/[━╸•]/g, '')
    .split('\n')
    .map((line) => line.replace(/\s+/g, ' ').trim())
    .filter(Boolean);

/** On the page, a line `…` stands for any lines. */
function patternOf(shown) {
  const literal = (line) => line.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const lines = stable(shown).map((line) => (line === '…' ? '(.*\n)*' : `${literal(line)}\n`));
  return new RegExp(`^${lines.join('')}$`);
}

test('the tutorial gives the outputs that it shows, from a tarball', { timeout: 600_000 }, async () => {
  const folder = mkdtempSync(join(tmpdir(), 'spanchain-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const cwd = join(folder, 'shop');
  mkdirSync(cwd);
  const tarball = await pack(folder);
  renameSync(tarball, join(cwd, basename(tarball)));

  const commands = [];
  let lastOutput;
  const follow = {
    js: (text) => writeFileSync(join(cwd, fileOf(text)), `${text}\n`),
    diff(text) {
      const file = join(cwd, fileOf(text));
      writeFileSync(file, patched(readFileSync(file, 'utf8'), text));
    },
    async sh(text) {
      for (const line of text.split('\n')) {
        const [command, status = 0] = line.split(/ +# exits with /);
        const { code, output } = await (command.includes('--ui') ? shellWithViewer : shell)(command, cwd);
        expect(code, `${command}\n${output}`).toBe(Number(status));
        commands.push(command);
        lastOutput = output;
      }
    },
    text: (shown) => expect(`${stable(lastOutput).join('\n')}\n`, lastOutput).toMatch(patternOf(shown)),
    yaml(text) {
      const [install, ...checks] = parse(text).jobs.gate.steps.flatMap(({ run }) => run ?? []);
      expect(install).toBe('npm ci');
      expect(commands.slice(-1)).toEqual(checks);
    },
  };
  for (const { language, text } of blocks) await follow[language](text);
  expect(new Set(blocks.map(({ language }) => language))).toEqual(new Set(Object.keys(follow)));
});

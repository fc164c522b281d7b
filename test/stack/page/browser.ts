/* One browser and one server for all tests of the page. */
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { openRun } from '../../../src/cli/saved-run.js';
import { pageOf } from '../../../src/runs/page/page.js';
import { findProgram } from '../programs.js';

export const SIZES = { desktop: { width: 1280, height: 720 }, phone: { width: 390, height: 844 } };

/** The size at which pages open. Most groups of tests run once for each size. */
export const screen = { size: 'desktop' };

/** The request handlers of the server, by path. */
const routes = new Map();
let browser;
let context;
let origin;
let folder;

export async function startBrowser() {
  folder = mkdtempSync(join(tmpdir(), 'spanchain-page-'));
  const server = createServer((request, response) => routes.get(request.url)(response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${server.address().port}`;
  browser = await chromium.launch({
    executablePath: findProgram('chromium'),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost'],
  });
  context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'], reducedMotion: 'reduce' });
  return async () => {
    await browser.close();
    server.close().closeAllConnections();
    rmSync(folder, { recursive: true });
  };
}

/** Serves these handlers in a folder of their own, and gives its address. */
export function serve(handlers) {
  const base = `/${routes.size}/`;
  for (const [path, handler] of Object.entries(handlers)) routes.set(base + path, handler);
  return origin + base;
}

export const asHtml = (html) => (response) => response.writeHead(200, { 'content-type': 'text/html' }).end(html);

/** The run in the text of a saved run, as the command line reads it. */
export function runIn(text) {
  const file = join(mkdtempSync(join(folder, 'run-')), 'run.jsonl');
  writeFileSync(file, text);
  return openRun(file, { whole: true });
}

let spare;

/** Opens an address. The test fails if the page asks for anything outside it, or reports a fault that is not `allowed`. */
export async function visit(url, { size = screen.size, hash = '', colorScheme = 'light', allowed = /$^/ } = {}) {
  // A new tab takes longer than most tests do, so tests reuse one.
  const page = spare ?? (await context.newPage());
  spare = undefined;
  const faults = [];
  page.setDefaultTimeout(30_000);
  page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));
  page.on('pageerror', (error) => faults.push(error));
  page.on('console', (message) => allowed.test(message.text()) || faults.push(message.text()));
  onTestFinished(async () => {
    await page.evaluate('localStorage.clear()');
    await page.removeAllListeners();
    if (spare) await page.close();
    else {
      await page.goto('about:blank');
      spare = page;
    }
    expect(faults).toEqual([]);
  });
  await page.setViewportSize(SIZES[size]);
  await page.emulateMedia({ colorScheme });
  await page.goto(url + hash);

  const texts = (selector) => page.locator(selector).allTextContents();
  return {
    page,
    texts,
    rows: () => texts('.row:not(.heading) .name'),
    title: async () => (await texts('#details h2 > *')).filter(Boolean).join(' '),
    tab: (name) => page.getByRole('tab', { name }).click(),
    /** On a phone, the pane below the waterfall starts closed. */
    openOnPhone: (name) => size === 'phone' && page.getByRole('tab', { name }).click(),
    press: async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    },
    scrollTop: (selector) => page.locator(selector).evaluate((element) => element.scrollTop),
    focused: () => page.evaluate('document.activeElement.id || document.activeElement.textContent'),
    /** Whether the first match can be seen without scrolling anything. */
    inView: (selector) =>
      page
        .locator(selector)
        .first()
        .evaluate((element) => {
          const [{ x, y, width, height }] = element.getClientRects();
          return element.contains(document.elementFromPoint(x + width / 2, y + Math.min(height / 2, 10)));
        }),
  };
}

/** Opens the page of one saved run, or of several. */
export async function open(saved, options?) {
  const runs = [saved].flat().map(async (text, at) => ({ run: await runIn(text), title: `run ${at + 1}` }));
  return visit(serve({ '': asHtml(pageOf(await Promise.all(runs))) }), options);
}

/** `expect.poll` gives up after a second, which is too soon for a browser on a busy machine. */
export const poll = (read) => expect.poll(read, { timeout: 30_000 });

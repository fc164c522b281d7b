/*
 * Prints the figures of docs/guides/viewer.md: `npm run build && node scripts/viewer/measure.js [otlp] [file] [page] [turns]`.
 * It needs Linux and Chromium. The large runs are copies of a real one, each with its own ids, times and texts.
 */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { chromium } from 'playwright-core';
import { startProvider } from 'spanchain/testing';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const CLI = ['--max-old-space-size=1500', pathOf('../../dist/cli/main.js')];
const SMALL_RUN = { RUNS: 100, TURNS: 2, BYTES: 200 };
/** Of the small run's 500 spans. */
const COPIES = 200;
const SAMPLES = 9;

const folder = mkdtempSync(join(tmpdir(), 'spanchain-measure-'));
const spanchain = (args, env) =>
  promisify(execFile)(process.execPath, [...CLI, ...args], { env: { ...process.env, ...env }, maxBuffer: 1e8 });

/** Runs the app. Gives its saved run, and the OTLP requests that it sent. */
async function record(size) {
  const provider = await startProvider(() => ({ toolCalls: [{ name: 'find_order', arguments: { order: 7 } }] }));
  const requests = [];
  const collector = createServer(async (request, response) => {
    requests.push(await text(request));
    response.end('{}');
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  const file = join(folder, 'recorded.jsonl');
  await spanchain(['run', '--capture-content', '--save', file, process.execPath, pathOf('measure-app.js')], {
    ...size,
    OPENAI_BASE_URL: provider.openaiUrl,
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_METRICS_EXPORTER: 'none',
  });
  collector.close();
  await provider.close();
  return { saved: readFileSync(file, 'utf8'), requests };
}

const copyOf = (json, copy) =>
  json
    .replace(/(?<=")[\da-f]{4}(?=([\da-f]{12}|[\da-f]{28})\\?")/g, copy.toString(16).padStart(4, '0'))
    .replace(/(?<=UnixNano":"|"start\\":)\d{10}/g, (seconds) => Number(seconds) + 60 * copy)
    .replaceAll('COPY', `parcel${copy}`);

async function timed(action) {
  const start = performance.now();
  await action();
  return Math.round(performance.now() - start);
}

async function sampled(action, prepare) {
  const times = [];
  for (let sample = 0; sample < SAMPLES; sample++) {
    await prepare?.(sample);
    times.push(await timed(() => action(sample)));
  }
  times.sort((a, b) => a - b);
  return `${times[SAMPLES >> 1]} (slowest ${times.at(-1)})`;
}

const painted = (page) => page.evaluate('new Promise((done) => requestAnimationFrame(() => setTimeout(done)))');

/** Opens the page and uses it. Each time ends when the next frame has been drawn. */
async function use(page, url, wordOf) {
  const drawn = (action) => (sample) => action(sample).then(() => painted(page));
  const load = await timed(
    drawn(() => page.goto(url).then(() => page.waitForFunction(() => document.getElementById('cursor') !== null))),
  );
  const key = await sampled(drawn(() => page.keyboard.press(']')));
  const click = await sampled(drawn((sample) => page.mouse.click(200, 200 + 30 * sample)));
  const search = await sampled(
    drawn((sample) => page.keyboard.insertText(wordOf(sample))),
    drawn(() => page.keyboard.press('Escape').then(() => page.keyboard.press('/'))),
  );
  const matches = await page.textContent('#matches');
  if (!/^[1-9]/.test(matches)) throw new Error(`The search found ${matches}`);
  await page.keyboard.press('Escape');
  return { about: await page.textContent('#about'), load, key, click, search };
}

const parcel = (sample) => `parcel${100 + sample}_50_0_`;

/** `add` gives the viewer a copy of the run. The viewer is full when the new traces come, so each drops an old one. */
async function live(page, files, add) {
  const viewer = spawn(process.execPath, [...CLI, 'ui', '--port=0', '--no-open', ...files]);
  try {
    const [url] = /http\S+/.exec(await once(viewer.stdout, 'data'));
    const [many, one] = [await record(SMALL_RUN), await record({ ...SMALL_RUN, RUNS: 1 })];
    for (let copy = 0; copy < COPIES; copy++) await add(many, copy, url);
    // A file is read in the background, which must not count as the page's load time.
    await page.goto(url);
    await page.locator('#about', { hasText: '100,000 spans' }).waitFor();
    await page.goto('about:blank');
    const figures = await use(page, url, parcel);
    const newTrace = await sampled(
      async (sample) => {
        await add(one, COPIES + sample, url);
        await page.waitForFunction(
          (text) => document.getElementById('notices').textContent.includes(text),
          `dropped ${sample + 1} old`,
        );
        await painted(page);
      },
      (sample) => sleep(1000 + 37 * sample),
    );
    const [, kilobytes] = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${viewer.pid}/status`, 'utf8'));
    return { ...figures, newTrace, peakServerMegabytes: Math.round(kilobytes / 1024) };
  } finally {
    viewer.kill();
  }
}

async function savedPage(page, file, wordOf) {
  const html = join(folder, 'page.html');
  const write = await timed(() => spanchain(['show', file, '--html', html]));
  const [runMegabytes, pageMegabytes] = [file, html].map((path) => Math.round(statSync(path).size / 1e5) / 10);
  return { ...(await use(page, pathToFileURL(html).href, wordOf)), write, runMegabytes, pageMegabytes };
}

const file = join(folder, 'run.jsonl');
const CASES = {
  otlp: (page) =>
    live(page, [], async ({ requests }, copy, url) => {
      const headers = { 'content-type': 'application/json' };
      for (const body of requests)
        await fetch(`${url}/v1/traces`, { method: 'POST', headers, body: copyOf(body, copy) });
    }),
  file: (page) => live(page, [file], ({ saved }, copy) => appendFileSync(file, copyOf(saved, copy))),
  async page(page) {
    const { saved } = await record(SMALL_RUN);
    for (let copy = 0; copy < COPIES; copy++) appendFileSync(file, copyOf(saved, copy));
    return savedPage(page, file, parcel);
  },
  async turns(page) {
    writeFileSync(file, (await record({ RUNS: 1, TURNS: 500, BYTES: 4096, OTEL_TRACES_EXPORTER: 'none' })).saved);
    return savedPage(page, file, (sample) => `COPY_0_${400 + sample}_`);
  },
};

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
  args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
});
try {
  console.log(`Times are in milliseconds. Those with a slowest one are medians of ${SAMPLES}.`);
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CASES)) {
    writeFileSync(file, '');
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    page.setDefaultTimeout(90_000);
    console.log(name, await CASES[name](page));
    await page.close();
  }
} finally {
  await browser.close();
  rmSync(folder, { recursive: true });
}

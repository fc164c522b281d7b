import { get } from 'node:http';
import { join } from 'node:path';
import { createParser } from 'eventsource-parser';
import { vi } from 'vitest';
import { patched } from '../../src/runs/page/patch.js';
import { ROOT, startNode } from './run-node.js';

export const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** Runs a command that starts the viewer, for the length of one test. */
export async function startViewer({ onTestFinished }, args, { cwd = ROOT, env = {} } = {}) {
  const cli = ['--max-old-space-size=1536', join(ROOT, 'dist/cli/main.js'), ...args];
  const { child, done, output } = startNode(cli, { cwd, env: { NODE_EXTRA_CA_CERTS: undefined, ...env } });
  onTestFinished(async () => {
    child.kill();
    await done;
  });
  const url = await until(() => /viewer is at (\S+)\n/.exec(output.stdout + output.stderr)[1]);
  return { url, child, done, output, open: () => followEvents(url) };
}

/** Keeps what a page would, without a browser. */
export function followEvents(url) {
  const runs = [];
  const parser = createParser({
    onEvent({ data }) {
      const { run, update } = JSON.parse(data);
      runs[run] ??= { traces: new Map(), texts: {} };
      const { traces, texts } = Object.assign(runs[run], { overview: update.overview });
      Object.assign(texts, update.texts);
      for (const id of update.forgotten) delete texts[id];
      for (const id of update.gone) traces.delete(id);
      for (const { id, spans } of update.traces) traces.set(id, patched(traces.get(id) ?? [], spans));
    },
  });
  const spans = (run = 0) => [...runs[run].traces.values()].flat();
  const rowOf = (span) => [span.name, ...['running', 'failed', 'cancelled'].filter((state) => span[state])].join(' ');
  const page = {
    spans,
    rows: (run = 0) => spans(run).map(rowOf),
    overview: (run = 0) => runs[run].overview,
    text: (run = 0) => JSON.stringify([Object.values(runs[run].texts), spans(run)]),
  };
  return new Promise((resolve, reject) => {
    get(`${url}/events`, (response) => {
      response
        .setEncoding('utf8')
        .on('data', parser.feed)
        .on('error', () => {});
      resolve(page);
    }).on('error', reject);
  });
}

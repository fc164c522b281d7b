import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { Run } from '../model/run.js';
import type { PageData } from './data.js';
import { PageFeed } from './feed.js';

/** `npm run build` bundles src/viewer/app into this folder. The path works from both src/ and dist/. */
const BUNDLE = new URL('../../../dist/viewer/', import.meta.url);

/** One HTML file that needs no network. Several runs open side by side. */
export function pageOf(runs: readonly { run: Run; title: string }[]): string {
  const data: PageData = runs.map(({ run, title }) => new PageFeed().update(run, { title }));
  const json = JSON.stringify(data).replaceAll('<', '\\u003c');
  return html("'none'", `<script type="application/json" id="data">${json}</script>`);
}

/** The same app with no data. It reads the updates of a `PageFeed` from the event stream at `events`. */
export const livePage = (): string => html("'self'", '');

/**
 * User text appears only in JSON, from which the script makes text nodes. The content security policy allows only that
 * script and our style, and blocks all loading.
 */
function html(connectTo: string, data: string): string {
  const read = (file: string) => readFileSync(new URL(file, BUNDLE), 'utf8');
  const [style, code] = [read('app.css'), read('app.js')];
  const hash = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  const policy = [
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:",
    `connect-src ${connectTo}; style-src ${hash(style)}; script-src ${hash(code)}`,
  ].join('; ');
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta http-equiv="x-dns-prefetch-control" content="off">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>spanchain</title>
<link rel="icon" href="data:,">
<style>${style}</style>
${data}
<script type="module">${code}</script>
</head>
<body><noscript>This page needs JavaScript. In a terminal, spanchain show prints the same run.</noscript></body>
</html>
`;
}

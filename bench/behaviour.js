/* `node bench/behaviour.js`: what spanchain and each peer do for the same openai app. It prints Markdown. */
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { CHECKS } from './behaviour/checks.js';
import { PEERS } from './peers.js';

const APP = fileURLToPath(new URL('./behaviour/app.js', import.meta.url));
const SUBJECTS = ['bare', 'spanchain', ...Object.keys(PEERS), 'Sentry'];

const columns = [];
for (const subject of SUBJECTS) {
  const { stdout } = await promisify(execFile)(process.execPath, [APP, subject], {
    env: { OTEL_LOGS_EXPORTER: 'none' },
  });
  columns.push(JSON.parse(stdout));
}

const head = ['', ...SUBJECTS];
const rows = Object.keys(CHECKS).map((name) => [name, ...columns.map((column) => column[name])]);
console.log([head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n'));

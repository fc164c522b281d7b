/* What `spanchain run` loads into each Node process: `spanchain/register`, and marks that tell `run` what happened. */
import { writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { guard } from '../core/diagnostics.js';
import { isOurs, roleOf } from '../runs/model/span.js';
import { isUnread } from '../runs/model/unread.js';

/** These programs only launch the app. Loading spanchain into them would waste time and repeat each warning. */
const LAUNCHER = /^(npm|npx|pnpm|yarn|corepack|tsx)(-cli)?(\.c?js)?$/;

const folder = new URL(import.meta.url).searchParams.get('folder') ?? '';
const mark = (name: string, text = '') =>
  guard('reporting to spanchain run', () => writeFileSync(join(folder, name), text));

if (!LAUNCHER.test(basename(process.argv[1] ?? ''))) {
  mark('loaded');
  mark(`pid-${process.pid}`, String(process.ppid));
  await import('../node/preload/register.js');
  const { watchSpans } = await import('../node/sdk/watch-spans.js');

  const { watchDroppedSpans } = await import('../node/output/dropped-spans.js');
  let dropped = false;
  watchDroppedSpans(() => {
    if (!dropped) mark('dropped');
    dropped = true;
  });

  let called = false;
  watchSpans({
    onEnd(span) {
      if (called || !isOurs(span) || (roleOf(span) !== 'model' && !isUnread(span))) return;
      called = true;
      mark('called');
    },
  });
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const PRELOAD = ['--import', 'spanchain/register'];

/** The developer's own settings and keys must not reach a child. */
export const INHERITED = /^(OTEL_|SPANCHAIN_|OPENAI_|ANTHROPIC_|NODE_OPTIONS$|NO_COLOR$|FORCE_COLOR$|COLUMNS$)/;

interface RunOptions {
  env?: Record<string, string | undefined>;
  /** Default: the checkout, where `spanchain` is the built dist/. */
  cwd?: string;
  input?: string;
  /** In a process group of its own, as a shell would start it. */
  detached?: boolean;
}

/** Starts Node. Unless `env` names an endpoint it exports nothing, so that no test reaches the default port. */
export function startNode(args: string[], { env = {}, cwd = ROOT, input, detached }: RunOptions = {}) {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !INHERITED.test(name)));
  const silent = env.OTEL_EXPORTER_OTLP_ENDPOINT ? {} : { OTEL_TRACES_EXPORTER: 'none', OTEL_METRICS_EXPORTER: 'none' };
  const child = spawn(process.execPath, args, { cwd, detached, env: { ...inherited, ...silent, ...env } });
  child.stdin.end(input);

  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const done = once(child, 'close').then(([code, signal]) => ({ ...output, code, signal }));

  /** Resolves once stdout holds `text`, and rejects if the process ends first. */
  const printed = async (text: string) => {
    while (!output.stdout.includes(text)) {
      const ended = await Promise.race([once(child.stdout, 'data').then(() => false), done]);
      if (ended && !output.stdout.includes(text)) throw new Error(`ended before "${text}":\n${output.stderr}`);
    }
  };
  return { child, done, output, printed };
}

/** Runs Node to its end: `{ stdout, stderr, code, signal }`. */
export const runNode = (args: string[], options?: RunOptions) => startNode(args, options).done;

/** The arguments that run `source` as an ES module. */
export const script = (source: string) => ['--input-type=module', '--eval', source];

/** A temporary folder with these files, from which `spanchain` and all of the checkout's packages resolve. */
export function makeApp(files: Record<string, string> = {}) {
  const top = mkdtempSync(join(tmpdir(), 'spanchain-'));
  const folder = join(top, 'app');
  mkdirSync(join(folder, 'node_modules'), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(top, 'node_modules'), 'junction');
  symlinkSync(ROOT, join(folder, 'node_modules', 'spanchain'), 'junction');
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const remove = () => rmSync(top, { recursive: true, force: true });
  return { folder, remove, [Symbol.dispose]: remove };
}

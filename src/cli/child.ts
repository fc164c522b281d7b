import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import spawn from 'cross-spawn';
import { ENDING_SIGNALS } from '../node/signals.js';

const FROM_KEYBOARD: NodeJS.Signals[] = ['SIGINT', 'SIGQUIT'];

const POLL_MS = 50;

type Ending = { code: number } | { signal: NodeJS.Signals } | { error: NodeJS.ErrnoException };

interface Watch {
  /** The process ids of the apps that the program has started. */
  apps?(): number[];
  onStart?(): void;
}

/** Runs a program with our environment, stdin, stdout and stderr, and forwards our signals to it. */
export async function runChild(
  program: string,
  args: string[],
  { apps = () => [], onStart }: Watch = {},
): Promise<Ending> {
  const child = spawn(program, args, { stdio: 'inherit' });
  if (child.pid !== undefined) onStart?.();

  // A terminal sends Ctrl-C to the child as well, and many apps treat a second one as "quit immediately".
  const inTerminal = [0, 1, 2].some(isatty);
  let forwarded: NodeJS.Signals | undefined;
  let orphans: number[] = [];
  const forward = (signal: NodeJS.Signals) => {
    if (inTerminal && FROM_KEYBOARD.includes(signal)) return;
    forwarded = signal;
    child.kill(signal);
    orphans = orphans.filter((pid) => send(pid, signal));
  };
  for (const signal of ENDING_SIGNALS) process.on(signal, forward);

  const ending = await new Promise<Ending>((resolve) => {
    child.on('error', (error) => resolve({ error }));
    child.on('exit', (code, signal) => resolve(signal ? { signal } : { code: code ?? 1 }));
  });
  // npm runs a script through a shell, which may be killed by the signal without forwarding it.
  if (forwarded) orphans = apps().filter((pid) => send(pid, forwarded));
  while (orphans.some((pid) => send(pid, 0) && !isZombie(pid))) await sleep(POLL_MS);
  for (const signal of ENDING_SIGNALS) process.off(signal, forward);
  return ending;
}

/** False if the process is gone. */
function send(pid: number, signal: NodeJS.Signals | 0 | undefined): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** In a container, there may be no init process to reap orphans. */
function isZombie(pid: number): boolean {
  try {
    return /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

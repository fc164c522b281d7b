import { constants } from 'node:os';

/** False on Bun and Deno, which imitate Node's modules only in part. */
export const IS_NODE = !('Bun' in globalThis || 'Deno' in globalThis);

const ON_WINDOWS: NodeJS.Signals[] = ['SIGINT', 'SIGTERM'];
const ON_POSIX: NodeJS.Signals[] = [...ON_WINDOWS, 'SIGHUP', 'SIGQUIT', 'SIGUSR2', 'SIGALRM'];
/** Other runtimes may use these for their own threads. */
const ON_LINUX: NodeJS.Signals[] = IS_NODE && process.platform === 'linux' ? ['SIGIO', 'SIGPWR', 'SIGSTKFLT'] : [];

/**
 * The signals that end a process by default and are safe to listen for. Excludes crash signals, and CPU timer and limit
 * signals, which must be able to stop a busy process that would never run a listener.
 */
export const ENDING_SIGNALS = (process.platform === 'win32' ? ON_WINDOWS : [...ON_POSIX, ...ON_LINUX]).filter(
  (signal) => signal in constants.signals,
);

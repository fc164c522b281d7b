import { registered } from './otel.js';
import { ignoringWriteErrors } from './own-output.js';
import { printable } from './util/text.js';

/** Logs an internal error to OpenTelemetry's `diag`, so that it does not reach the app. */
export function reportFault(what: string, fault: unknown): void {
  try {
    registered().diag?.error(`spanchain: ${what} failed`, fault);
  } catch {
    // The logger itself failed, so there is nowhere to report this.
  }
}

/** Runs observing code. A throw or a rejection is reported to `diag` and never reaches the caller. */
export function guard<T>(what: string, fn: () => T): T | undefined {
  try {
    const result = fn();
    if (isThenable(result)) result.then(undefined, (fault) => reportFault(what, fault));
    return result;
  } catch (fault) {
    reportFault(what, fault);
    return undefined;
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

const warned = new WeakMap<object, Set<string>>();

/** Warns on stderr about a configuration mistake. Each message is printed once per `subject`. */
export function warnOnce(subject: object, message: string): void {
  const said = warned.get(subject) ?? new Set();
  if (said.has(message)) return;
  warned.set(subject, said.add(message));
  ignoringWriteErrors('stderr', () => console.warn(`spanchain: ${printable(message)}`));
}

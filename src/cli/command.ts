import { getSystemErrorMap } from 'node:util';
import { errorMessage } from '../core/errors.js';

/** Takes the arguments after the command's name, and returns the exit code. */
export type Command = (args: string[]) => Promise<number>;

/** A mistake in what the user typed. */
export class UsageError extends Error {}

/** A file that the user named cannot be used. */
export class FileError extends Error {}

/** The system's description of the error, such as "no such file or directory". */
export function reasonOf(error: unknown): string {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno)?.[1] ?? message;
}

export const HELP_OPTION = { help: { type: 'boolean', short: 'h' } } as const;

/** Runs code that parses the arguments, and turns any error into a `UsageError`. */
export function readingArguments<T>(read: () => T): T {
  try {
    return read();
  } catch (cause) {
    // Drop parseArgs's advice about `--`, which means something else here.
    throw new UsageError(errorMessage(cause).replace(/\. To specify a positional.*|\n.*/s, ''), { cause });
  }
}

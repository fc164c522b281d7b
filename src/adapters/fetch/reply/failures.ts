import type { Call } from '../../../call/call.js';
import { errorMessage, ProviderError } from '../../../core/errors.js';
import { shared } from '../../../core/util/shared.js';
import type { Failure } from '../../../wire/format.js';
import type { Head, Reply } from './reply.js';

/** What the app would have met without us, where middleware meets a `ProviderError`. */
export type RawFailure =
  /** An error status, or an error in the body of a 200. */
  | { kind: 'reply'; reply: Reply }
  /** Fetch rejected or, if there is a head, reading the body did. */
  | { kind: 'thrown'; error: unknown; head?: Head }
  /** The stream's own frames tell of it, or it stops too soon. */
  | { kind: 'streamed' };

/** Kept apart from the error, so that logging that does not print a whole reply. */
const rawFailures = shared('originals', () => new WeakMap<object, RawFailure>());

export function rawFailureOf(error: unknown): RawFailure | undefined {
  return rawFailures.get(error as object);
}

/** Without what fetch threw, which is the error's `cause` and is stored as that. */
export function packRawFailure(error: unknown): unknown {
  const raw = rawFailureOf(error);
  return raw?.kind === 'thrown' ? { kind: 'thrown', ...(raw.head && { head: raw.head }) } : raw;
}

export function unpackRawFailure(copy: Error, packed: unknown): void {
  const raw = packed as RawFailure;
  rawFailures.set(copy, raw.kind === 'thrown' ? { ...raw, error: copy.cause } : raw);
}

export function providerError({ message, ...options }: Failure, raw?: RawFailure): ProviderError {
  const cause = raw?.kind === 'thrown' && { cause: raw.error };
  const error = new ProviderError(message, { ...options, ...cause });
  if (raw) rawFailures.set(error, raw);
  return error;
}

/** The error for a connection that failed or broke. An abort stays what it is. */
export function connectionError(error: unknown, signal: AbortSignal | undefined, head?: Head): unknown {
  if (signal?.aborted) return error;
  const { code } = ((error as Error | undefined)?.cause ?? error ?? {}) as { code?: unknown };
  const failure = { message: errorMessage(error), code: typeof code === 'string' ? code : 'connection_error' };
  return providerError({ ...failure, retryable: true }, { kind: 'thrown', error, head });
}

/** A call that shares another's request gets that one's error, without having passed its retries. */
const retriedErrors = new WeakSet<object>();

export function noteRetried(call: Call | undefined, error: unknown): unknown {
  if (call?.retries && error instanceof ProviderError) retriedErrors.add(error);
  return error;
}

export const wasRetried = (error: unknown): boolean => retriedErrors.has(error as object);

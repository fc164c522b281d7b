import type { Call } from '../../../call/call.js';
import { errorMessage, ProviderError } from '../../../core/errors.js';
import { shared } from '../../../core/util/shared.js';
import type { Failure } from '../../../wire/format.js';
import type { Head, WholeReply } from './reply.js';

/** What the app would have received without spanchain, in a case where middleware gets a `ProviderError`. */
export type RawFailure =
  /** An error status, or an error in the body of a 200. */
  | { kind: 'reply'; reply: WholeReply }
  /** `fetch` rejected or, if there is a head, reading the body failed. */
  | { kind: 'thrown'; error: unknown; head?: Head }
  /** The stream's own frames report the failure, or it stopped too soon. */
  | { kind: 'streamed' };

/** Kept separate from the error, so that logging the error does not print a whole response. */
const rawFailures = shared('originals', () => new WeakMap<object, RawFailure>());

export function rawFailureOf(error: unknown): RawFailure | undefined {
  return rawFailures.get(error as object);
}

/** Omits what `fetch` threw, because that is stored as the error's `cause`. */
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

/** The error for a connection that failed or broke. An abort is returned unchanged. */
export function connectionError(error: unknown, signal: AbortSignal | undefined, head?: Head): unknown {
  if (signal?.aborted) return error;
  const { code } = ((error as Error | undefined)?.cause ?? error ?? {}) as { code?: unknown };
  const failure = { message: errorMessage(error), code: typeof code === 'string' ? code : 'connection_error' };
  return providerError({ ...failure, retryable: true }, { kind: 'thrown', error, head });
}

/** Marks errors that were already retried, for calls that share a request and so never passed through its retries. */
const retriedErrors = new WeakSet<object>();

export function noteRetried(call: Call | undefined, error: unknown): unknown {
  if (call?.retries && error instanceof ProviderError) retriedErrors.add(error);
  return error;
}

export const wasRetried = (error: unknown): boolean => retriedErrors.has(error as object);

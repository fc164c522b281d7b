import { types } from 'node:util';
import type { ResultCodec } from '../../protocol.js';
import { ProviderError, ToolError } from '../../protocol.js';

/** The error classes that a replay restores. Any other class becomes an `Error` with the same name. */
const CLASSES: Record<string, new (message: string, options?: ErrorOptions) => Error> = {
  ProviderError,
  ToolError,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
  URIError,
};
const MAX_CAUSES = 4;

interface StoredError {
  class?: string;
  name: string;
  message: string;
  /** Only strings, numbers and booleans: an HTTP client's error may hold its whole request, credentials and all. */
  fields?: Record<string, unknown>;
  cause?: Stored;
  /** From the codec. */
  original?: unknown;
}

type Stored = StoredError | { thrown: unknown };

export function packError(error: unknown, codec: ResultCodec, causesLeft = MAX_CAUSES): Stored {
  if (!isError(error)) return { thrown: error };
  const known = Object.entries(CLASSES).find(([, type]) => error instanceof type)?.[0];
  const fields = Object.entries(error).filter(([, value]) => ['string', 'number', 'boolean'].includes(typeof value));
  const original = codec.packFailure?.(error);
  return {
    ...(known && { class: known }),
    name: error.name === 'Error' ? error.constructor.name : error.name,
    message: error.message,
    ...(fields.length > 0 && { fields: Object.fromEntries(fields.filter(([field]) => field !== 'stack')) }),
    ...(isError(error.cause) && causesLeft > 0 && { cause: packError(error.cause, codec, causesLeft - 1) }),
    ...(original !== undefined && { original }),
  };
}

export function unpackError(packed: unknown, codec: ResultCodec): unknown {
  const stored = packed as Stored;
  if ('thrown' in stored) return stored.thrown;
  const options = stored.cause && { cause: unpackError(stored.cause, codec) };
  const error = Object.assign(new (CLASSES[stored.class ?? ''] ?? Error)(stored.message, options), stored.fields);
  if (error.name !== stored.name) error.name = stored.name;
  if (stored.original !== undefined) codec.unpackFailure?.(error, stored.original);
  return error;
}

/** Under Jest, Node's own errors come from another realm and fail `instanceof`. */
function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

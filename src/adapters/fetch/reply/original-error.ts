/*
 * A middleware's error reaches the SDK as an HTTP response, from which the SDK makes its own error. This maps it back.
 */
import { LRUCache } from 'lru-cache';
import { currentScope, type Scope } from '../../../call/scope.js';
import { errorMessage } from '../../../core/errors.js';
import { shared } from '../../../core/util/shared.js';

const HEADER = 'x-spanchain-error';
const MAX_CAUSES = 8;
const PURGE_EVERY = 50;

interface RememberedError {
  error: unknown;
  scope: WeakRef<Scope>;
}

const errors = shared('middleware-errors', () => ({
  count: 0,
  // Not the library's `max`, which allocates room for all entries at once.
  recent: new LRUCache<string, RememberedError>({ maxSize: 10_000, sizeCalculation: () => 1, ttl: 60_000 }),
}));

/** Returns the header that identifies the error. */
export function rememberError(error: unknown, scope: Scope): Record<string, string> {
  const id = String(++errors.count);
  // lru-cache removes an expired entry only when it is requested, or when the space is needed.
  if (errors.count % PURGE_EVERY === 0) errors.recent.purgeStale();
  errors.recent.set(id, { error, scope: new WeakRef(scope) });
  return { [HEADER]: id };
}

/**
 * Given an error from an SDK or a framework, returns the middleware error that caused it in the last minute. Any other
 * error is returned unchanged.
 *
 * @example
 * if (originalError(error) instanceof BudgetError) response.status(402).end();
 */
export function originalError(error: unknown): unknown {
  const chain: Record<string, never>[] = [];
  for (let each = error; each instanceof Object && chain.length < MAX_CAUSES; ) {
    chain.push(each as Record<string, never>);
    each = Reflect.get(each, 'lastError') ?? Reflect.get(each, 'cause');
  }
  const recent = [...errors.recent.values()];
  const found =
    chain.map((each) => errors.recent.get(idIn(each) ?? '')).find(Boolean) ??
    recent.find((entry) => chain.includes(entry.error as never)) ??
    byMessage(chain.at(-1)?.message, recent);
  return found ? found.error : error;
}

/** Each SDK keeps the response headers in a different field. */
function idIn({ headers, responseHeaders, $response, rawResponse }: Record<string, never>): string | undefined {
  const found = Object(headers ?? responseHeaders ?? Object($response ?? rawResponse).headers);
  return typeof found.get === 'function' ? found.get(HEADER) : found[HEADER];
}

/** Google's and Ollama's errors keep only the message. If several match, prefer the one from the caller's scope. */
function byMessage(message: unknown, recent: RememberedError[]) {
  const isQuoted = (own: string) => own === message || String(message).includes(`"message":${JSON.stringify(own)}`);
  const matches = recent.filter(({ error }) => isQuoted(errorMessage(error)));
  return matches.find(({ scope }) => scope.deref() === currentScope()) ?? matches[0];
}

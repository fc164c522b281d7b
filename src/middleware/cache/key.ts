import { AsyncLocalStorage } from 'node:async_hooks';
import type { AnyContext, CallContext } from '../../protocol.js';
import { callOf, check } from '../../protocol.js';
import { canonicalHash } from '../canonical-json.js';

/** Process-wide, because the cache and `withoutCache` may come from different copies of this package. */
const UNCACHED = Symbol.for('spanchain.shared.uncached');
const holder = globalThis as { [UNCACHED]?: AsyncLocalStorage<true> };
holder[UNCACHED] ??= new AsyncLocalStorage();
const uncached = holder[UNCACHED];

/**
 * Calls made inside `fn` neither read nor write any cache. A stream must also be read inside `fn`.
 *
 * @example
 * const fresh = await withoutCache(() => openai.chat.completions.create(request));
 */
export function withoutCache<T>(fn: () => T): T {
  return uncached.run(true, check.callable('withoutCache: fn', fn));
}

/**
 * What `id ?? null`, `isFaq && question` or a blank field gives. As keys, these would make unrelated calls share an
 * answer.
 */
const NO_KEY: unknown[] = [undefined, null, false, ''];

export type KeyFn = (ctx: AnyContext) => unknown;

export interface KeyOptions {
  /**
   * Returns the cache key to use instead of the whole request. Return undefined, null, false or '' to skip the cache.
   * Calls with a different credential, endpoint, model or tool still get separate entries.
   */
  key?: KeyFn;
  /**
   * Replaces the credential and your custom headers in the cache key, so that answers survive a change of API key or
   * token. All callers with the same scope share answers. If the function returns nothing, the credential is used.
   */
  scope?: string | ((ctx: AnyContext) => string | undefined);
}

/**
 * The call's key, or the reason to bypass the cache. `agents` are in the key since their middleware may edit the
 * request.
 */
export function keyOf(
  ctx: CallContext,
  stream: boolean,
  { key: choose, scope }: KeyOptions,
  agents: readonly string[],
): { key: string } | { bypass: string } {
  if (ctx.metadata?.cache === false || uncached.getStore()) return { bypass: 'requested' };
  const chosen = choose?.(ctx as AnyContext);
  const shared = typeof scope === 'function' ? scope(ctx as AnyContext) : scope;
  if (choose && NO_KEY.includes(chosen)) return { bypass: 'requested' };
  try {
    const { request, origin, credential: own, exact, stateful } = callOf(ctx).identity(ctx);
    const credential = NO_KEY.includes(shared) ? own : { scope: shared, exact };
    if (stateful) return { bypass: 'stateful' };
    // An embedding's input is not in `messages`, so a key made of those would give all inputs one answer.
    const isUnseen = choose && origin !== undefined && (ctx as AnyContext).messages.length === 0;
    const asked = choose && !isUnseen ? { chosen, of: targetOf(ctx, request) } : request;
    return { key: canonicalHash({ request: asked, origin, credential, stream, ...(agents.length > 0 && { agents }) }) };
  } catch {
    return { bypass: 'unkeyable' };
  }
}

/** Added to a user's key, so that different tools, agents, endpoints and models never share an answer. */
export function targetOf(ctx: CallContext, request: unknown): unknown {
  const { toolName, agentName } = ctx as AnyContext;
  const { provider, model } = callOf(ctx).config(ctx) ?? {};
  const agent = callOf(ctx).kind === 'agent' ? agentName : undefined;
  return { toolName, agent, provider, model, path: (request as { path?: unknown } | undefined)?.path };
}

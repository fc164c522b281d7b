import { checkHooks } from '../../call/protocol/hooks.js';
import { guard } from '../../core/diagnostics.js';
import { checkMiddleware } from '../../core/middleware.js';
import type { ScopedMiddleware } from '../../core/subject.js';
import type { Hooks } from '../../core/types.js';
import { knownOptions, nonBlank, optional } from '../../core/util/check.js';
import { type AnyFunction, type Wrapped, wrapFunction } from './wrap-function.js';

export interface AgentOptions<Args extends unknown[] = unknown[]> {
  name: string;
  description?: string;
  /** Groups runs into a conversation. A function gets the run's arguments. Default: the enclosing agent's id. */
  conversationId?: string | ((...args: Args) => string | undefined);
  /** These fire on every model call inside the agent. */
  hooks?: Hooks;
  middleware?: ScopedMiddleware;
  /** Whether the function returns an async iterable. Default: true for an `async function*`. */
  streaming?: boolean;
}

const SCOPES = ['llms', 'streamLlms', 'tools', 'agents'] as const;

/** Do not call this overload. It lets TypeScript infer the function's argument types from context, as in `wrapTool`. */
export function wrapAgent<Result>(options: never, loop: never, unused: never): () => Result;
/**
 * Makes each call of `loop` an agent run, with one span around its model calls and tools. Those calls carry the agent's
 * name and pass through its middleware.
 *
 * @example
 * const research = wrapAgent({ name: 'Researcher', middleware: { llms: [new RetryMiddleware()] } }, loop);
 */
export function wrapAgent<Fn extends AnyFunction, Streaming extends boolean>(
  options: AgentOptions<Parameters<Fn>> & { streaming?: Streaming },
  loop: Fn,
): Wrapped<Fn, Streaming>;
/**
 * The overload for one explicit type argument. A default for `Streaming` would break inference of the arguments' types.
 */
export function wrapAgent<Fn extends AnyFunction>(
  options: AgentOptions<Parameters<Fn>> & { streaming?: false },
  loop: Fn,
): Wrapped<Fn>;
export function wrapAgent<Fn extends AnyFunction, Streaming extends boolean>(
  options: AgentOptions<Parameters<Fn>> & { streaming?: Streaming },
  loop: Fn,
): Wrapped<Fn, Streaming> {
  knownOptions('wrapAgent', options, ['name', 'description', 'conversationId', 'hooks', 'middleware', 'streaming']);
  const { name, description, conversationId, hooks, middleware = {} } = options;
  if (typeof conversationId !== 'function') optional(nonBlank, 'wrapAgent: conversationId', conversationId);
  optional(checkHooks, 'wrapAgent: hooks', hooks);
  if (Array.isArray(middleware)) {
    throw new TypeError('wrapAgent: middleware must say what it wraps, as in { llms: [...] }, but is an array');
  }
  knownOptions('wrapAgent: middleware', middleware, SCOPES);
  for (const scope of SCOPES) checkMiddleware(`wrapAgent: middleware.${scope}`, middleware[scope] ?? []);
  const own = checkMiddleware('wrapAgent: middleware.agents', middleware.agents ?? []);

  return wrapFunction<Fn, Streaming>('wrapAgent', loop, options, own, ({ agent: parent }, args) => {
    const id =
      typeof conversationId === 'function' ? guard('conversationId', () => conversationId(...args)) : conversationId;
    const agent = { name, description, conversationId: id ?? parent?.conversationId, hooks, middleware, parent };
    return { kind: 'agent', agent };
  });
}

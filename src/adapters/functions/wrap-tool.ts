import { guard } from '../../core/diagnostics.js';
import { checkMiddleware } from '../../core/middleware.js';
import type { ToolMiddleware } from '../../core/types.js';
import { callable, knownOptions, nonBlank, optional } from '../../core/util/check.js';
import { wrappedTools } from '../../telemetry/inference/tool-spans.js';
import { type AnyFunction, type Wrapped, wrapFunction } from './wrap-function.js';

export interface ToolOptions<Args extends unknown[] = unknown[]> {
  name: string;
  description?: string;
  /** Finds the model's id for the call among the tool's arguments. */
  callId?: (...args: Args) => string | undefined;
  /** These run inside the running agent's `tools` middleware. */
  middleware?: readonly ToolMiddleware[];
  /** Whether the function returns an async iterable. Default: true for an `async function*`. */
  streaming?: boolean;
}

/**
 * Do not call this overload. Because it returns a function, TypeScript checks the surrounding call first, and so can
 * infer the function's argument types from a framework's `inputSchema`.
 */
export function wrapTool<Result>(options: never, tool: never, unused: never): () => Result;
/**
 * Gives each call of `tool` a span and metrics, and runs it through middleware.
 *
 * @example
 * const weather = wrapTool({ name: 'weather', middleware: [new CacheMiddleware()] }, getWeather);
 */
export function wrapTool<Fn extends AnyFunction, Streaming extends boolean>(
  options: ToolOptions<Parameters<Fn>> & { streaming?: Streaming },
  tool: Fn,
): Wrapped<Fn, Streaming>;
/**
 * The overload for one explicit type argument. A default for `Streaming` would break inference of the arguments' types.
 */
export function wrapTool<Fn extends AnyFunction>(
  options: ToolOptions<Parameters<Fn>> & { streaming?: false },
  tool: Fn,
): Wrapped<Fn>;
export function wrapTool<Fn extends AnyFunction, Streaming extends boolean>(
  options: ToolOptions<Parameters<Fn>> & { streaming?: Streaming },
  tool: Fn,
): Wrapped<Fn, Streaming> {
  knownOptions('wrapTool', options, ['name', 'description', 'callId', 'middleware', 'streaming']);
  const { name, description, callId, middleware = [] } = options;
  optional(callable, 'wrapTool: callId', callId);
  const own = checkMiddleware('wrapTool: middleware', middleware);
  wrappedTools.set(nonBlank('wrapTool: name', name), true);

  return wrapFunction<Fn, Streaming>('wrapTool', tool, options, own, (_scope, args) => {
    return { kind: 'tool', name, description, callId: callId && guard('callId', () => callId(...args)) };
  });
}

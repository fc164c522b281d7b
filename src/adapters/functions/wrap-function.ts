import { Call } from '../../call/call.js';
import { runCall, streamCall } from '../../call/lifecycle.js';
import { Pipeline } from '../../call/pipeline.js';
import { CALL, CallInfo } from '../../call/protocol/call-of.js';
import { currentScope, type Scope } from '../../call/scope.js';
import { warnOnce } from '../../core/diagnostics.js';
import type { AnyMiddleware } from '../../core/middleware.js';
import type { Subject } from '../../core/subject.js';
import type { AgentContext, CallContext } from '../../core/types.js';
import { callable, flag, nonBlank, optional } from '../../core/util/check.js';
import { takeBridgedCall } from '../bridges.js';
import { APP_OBSERVERS } from '../config/layers.js';
import { endWithStream } from './returned-stream.js';

export type AnyFunction = (...args: never[]) => unknown;

/**
 * The type of a wrapped function. An `async function*` stays one, and `Streaming` turns any function into one. Any
 * other function returns a promise, because middleware may be asynchronous.
 */
export type Wrapped<Fn extends AnyFunction, Streaming extends boolean = false> = [Streaming] extends [true]
  ? (
      this: ThisParameterType<Fn>,
      ...args: Parameters<Fn>
    ) => AsyncGenerator<Awaited<ReturnType<Fn>> extends AsyncIterable<infer Item> ? Item : never>
  : ReturnType<Fn> extends AsyncGenerator<unknown, unknown, never>
    ? Fn
    : [ReturnType<Fn>, Promise<Awaited<ReturnType<Fn>>>] extends [Promise<unknown>, ReturnType<Fn>]
      ? Fn
      : (this: ThisParameterType<Fn>, ...args: Parameters<Fn>) => Promise<Awaited<ReturnType<Fn>>>;

/** What `wrapAgent` and `wrapTool` have in common: a function's calls, observed and run through middleware. */
export function wrapFunction<Fn extends AnyFunction, Streaming extends boolean>(
  owner: string,
  fn: Fn,
  options: { name: string; description?: string; streaming?: boolean },
  middleware: readonly AnyMiddleware[],
  subjectOf: (scope: Scope, args: Parameters<Fn>) => Subject,
): Wrapped<Fn, Streaming> {
  const name = nonBlank(`${owner}: name`, options.name);
  optional(nonBlank, `${owner}: description`, options.description);
  const streaming = optional(flag, `${owner}: streaming`, options.streaming) ?? isTagged(fn, 'AsyncGeneratorFunction');
  callable(`${owner}: the second argument`, fn);
  const pipeline = new Pipeline(APP_OBSERVERS, middleware);
  function wrapped(this: unknown, ...args: Parameters<Fn>) {
    const scope = currentScope();
    const subject = subjectOf(scope, args);
    const call = takeBridgedCall(scope, subject) ?? new Call(subject, scope);
    call.useSteps(pipeline.stepsFor(call, streaming));
    const names =
      subject.kind === 'tool' ? { agentName: scope.agent?.name ?? '', toolName: name } : { agentName: name };
    const signal = args.map(signalIn).find(Boolean);
    const ctx = { ...names, args, metadata: {}, signal, [CALL]: new CallInfo(call) };
    const apply = (given: CallContext) => Reflect.apply(fn, this, argumentsOf(given as AgentContext, signal));
    if (streaming) return streamCall(call, ctx, (given) => iterableOf(apply(given)));
    const finish = subject.kind === 'agent' ? endWithStream.bind(undefined, call, signal) : undefined;
    return runCall(call, ctx, async (given) => warnOfStream(name, fn, await apply(given)), { finish });
  }
  // Frameworks name a tool after its function, and some count its parameters.
  Object.defineProperties(wrapped, { name: { value: fn.name }, length: { value: fn.length } });
  return wrapped as Wrapped<Fn, Streaming>;
}

function isTagged(value: unknown, tag: string): boolean {
  return (value as { [Symbol.toStringTag]?: unknown } | undefined)?.[Symbol.toStringTag] === tag;
}

/** With `streaming: true`, the function may have to wait for its stream. */
function iterableOf(result: AsyncIterable<unknown> | PromiseLike<AsyncIterable<unknown>>): AsyncIterable<unknown> {
  if (Symbol.asyncIterator in result) return result;
  return (async function* () {
    return yield* await result;
  })();
}

function warnOfStream(name: string, fn: AnyFunction, result: unknown): unknown {
  if (isTagged(result, 'AsyncGenerator')) {
    warnOnce(
      fn,
      `"${name}" returned a stream, so the wrapped function returns a promise of it, and no span covers it. Wrap it with streaming: true.`,
    );
  }
  return result;
}

const SIGNAL_FIELDS = ['signal', 'abortSignal'];

/** A call's signal is an argument, or a field of one. Getters are skipped, so that no app code runs. */
function signalIn(argument: unknown): AbortSignal | undefined {
  if (argument instanceof AbortSignal) return argument;
  if (typeof argument !== 'object' || argument === null) return undefined;
  return SIGNAL_FIELDS.map((field) => Object.getOwnPropertyDescriptor(argument, field)?.value).find(
    (value) => value instanceof AbortSignal,
  );
}

/**
 * If a middleware has replaced the signal, as a timeout does, the function gets that signal instead of the caller's.
 */
function argumentsOf({ args, signal }: AgentContext, original: AbortSignal | undefined): unknown[] {
  if (!original || !signal || signal === original) return args;
  return args.map((argument) => {
    if (argument === original) return signal;
    if (signalIn(argument) !== original || Object.getPrototypeOf(argument) !== Object.prototype) return argument;
    return Object.fromEntries(Object.entries(argument as object).map(([k, v]) => [k, v === original ? signal : v]));
  });
}

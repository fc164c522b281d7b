import { responseOfTermination } from '../core/errors.js';
import { type AnyMiddleware, nameOf, traitsOf } from '../core/middleware.js';
import type { LLMResponse } from '../core/model.js';
import { completeResponse } from '../core/response.js';
import { editedStream, valueStream } from '../core/stream-protocol.js';
import type { CallContext, NextFn, StreamNextFn } from '../core/types.js';
import type { Call, Observer } from './call.js';
import { noteEntered } from './client-middleware.js';
import { Observation, observeStream } from './observation.js';
import { type BoundContext, CALL } from './protocol/call-of.js';
import { copyContext } from './protocol/context.js';
import { fitToTarget } from './protocol/redirect.js';

type Next = NextFn<CallContext, unknown>;

/**
 * Runs a non-streaming call through its middleware from `index` on, and then `last`. It rejects instead of throwing.
 */
export function dispatch(call: Call, ctx: CallContext, last: Next, index = 0): Promise<unknown> {
  const middleware = call.steps.middleware[index];
  if (!middleware) return last(ctx);
  noteEntered(call, middleware);
  const run = () =>
    invoke(call, middleware, ctx, (given) => dispatch(call, passedOn(call, given, ctx), last, index + 1));
  const observers = spanFor(call, middleware);
  return observers ? new Observation(observers, ctx, call).run(run) : run();
}

/** Outer middleware see a termination as a success, and get a model's response with its defaults filled in. */
function invoke(call: Call, middleware: AnyMiddleware, ctx: CallContext, next: Next): Promise<unknown> {
  let inner: Promise<unknown> | undefined;
  let result: unknown;
  try {
    result = middleware.process(ctx, (given) => (inner = next(given)));
  } catch (error) {
    result = Promise.reject(error);
  }
  if (call.subject.kind !== 'model') return Promise.resolve(result).catch(responseOfTermination);
  // If the middleware returned `next`'s promise unchanged, the response has already been completed.
  if (inner && result === inner) return inner;
  return Promise.resolve(result).then((value) => completeResponse(value, middleware), terminated);
}

export function terminated(error: unknown): LLMResponse {
  return completeResponse(responseOfTermination(error));
}

/** Runs a streaming call through its middleware from `index` on, and then `last`. */
export function dispatchStream(
  call: Call,
  ctx: CallContext,
  last: StreamNextFn<CallContext, unknown>,
  index = 0,
): AsyncIterable<unknown> {
  const middleware = call.steps.middleware[index];
  if (!middleware) return last(ctx);
  noteEntered(call, middleware);
  const next = (given: CallContext) => dispatchStream(call, passedOn(call, given, ctx), last, index + 1);
  const open = () => middleware.stream(ctx, next);
  const checked = () => (call.subject.kind === 'model' ? editedStream(middleware, ctx, next) : valueStream(open));
  const run = traitsOf(middleware).readsOutput === false ? open : checked;
  const observers = spanFor(call, middleware);
  return observers ? observeStream(observers, ctx, call, run) : run();
}

function spanFor({ telemetry: { chainSpan } }: Call, middleware: AnyMiddleware): Observer[] | undefined {
  return chainSpan && middleware.traits?.span !== false ? [chainSpan(nameOf(middleware))] : undefined;
}

/** The context for the next step. If a middleware built a new context from scratch, this links it to the call again. */
function passedOn(call: Call, given: BoundContext | undefined, from: BoundContext): CallContext {
  if (given === undefined || given[CALL]?.state === call) return fitToTarget(call, given ?? from);
  const hidden = Object.getOwnPropertySymbols(from).map((key) => [key, Reflect.get(from, key)]);
  return fitToTarget(call, copyContext(given, Object.fromEntries(hidden)));
}

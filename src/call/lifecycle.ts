/*
 * The three functions that open a call, however it arrived. The observers start, the middleware run in order, attempts
 * are made, and everything ends exactly once.
 */
import type { CallContext, Ending } from '../core/types.js';
import { untilAborted } from '../core/util/signals.js';
import type { Attempt, Call } from './call.js';
import { dispatch, dispatchStream } from './chain.js';
import { type Finish, Observation, observeStream } from './observation.js';
import { watchStream } from './protocol/watch.js';

/** Makes one attempt. */
type Handler<Result> = (ctx: CallContext, attempt: Attempt) => Result;

interface RunOptions {
  /** The call ends when this signal aborts, even if a middleware ignores it. */
  until?: AbortSignal;
  finish?: Finish;
}

/** Runs a non-streaming call. */
export function runCall(
  call: Call,
  ctx: CallContext,
  handler: Handler<Promise<unknown>>,
  { until, finish }: RunOptions = {},
): Promise<unknown> {
  const makeAttempt = (given: CallContext) => {
    try {
      const { attempt, observation } = startAttempt(call, given);
      return observation.run(() => handler(given, attempt));
    } catch (unsendable) {
      return Promise.reject(unsendable);
    }
  };
  const chain = () => untilAborted(dispatch(call, ctx, makeAttempt), until);
  const { observers } = call.steps;
  return observers.length > 0 ? new Observation(observers, ctx, call).run(chain, finish) : chain();
}

/** Runs a streaming call. Nothing starts until the stream is read. */
export function streamCall(call: Call, ctx: CallContext, handler: Handler<AsyncIterable<unknown>>) {
  const makeAttempt = (given: CallContext) =>
    watchStream(given, () => {
      const { attempt, observation } = startAttempt(call, given);
      return {
        open: () => handler(given, attempt),
        enter: (read) => observation.enter(read),
        onEvent: () => attempt.isReporting || attempt.receiveChunk(),
        onEnd: (ending) => observation.end(ending),
      };
    });
  const chain = () => dispatchStream(call, ctx, makeAttempt);
  const { observers } = call.steps;
  return observers.length > 0 ? observeStream(observers, ctx, call, chain) : chain();
}

export interface OpenAttempt {
  readonly attempt: Attempt;
  readonly observation: Observation;
}

export interface OpenCall {
  readonly observation: Observation;
  /** Starts the call's only attempt. */
  startAttempt(): OpenAttempt;
  /** Ends the attempt and the call. Only the first ending counts. */
  end(ending: Ending<unknown>): void;
}

/** Opens a call that other code performs, such as a framework or `fetch` itself. No middleware runs on it. */
export function openCall(call: Call, ctx: CallContext): OpenCall {
  const observation = new Observation(call.steps.observers, ctx, call, { scope: call.scope });
  let started: OpenAttempt | undefined;
  return {
    observation,
    startAttempt: () => (started ??= startAttempt(call, ctx, observation)),
    end(ending) {
      started?.observation.end(ending);
      observation.end(ending);
    },
  };
}

/** A tool or an agent with no middleware has exactly one attempt, so the attempt needs no span. */
function startAttempt(call: Call, ctx: CallContext, parent?: Observation): OpenAttempt {
  const attempt = call.addAttempt(ctx);
  const { chainSpan } = call.telemetry;
  const hasSpan = chainSpan && (call.subject.kind === 'model' || call.steps.middleware.length > 0);
  return { attempt, observation: new Observation(hasSpan ? [chainSpan(attempt)] : [], ctx, call, parent, attempt) };
}

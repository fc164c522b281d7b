import type { CallContext, NextFn, Outcome, StreamNextFn, Traits } from '../../core/types.js';
import { Call, type Observer } from '../call.js';
import { runCall, streamCall } from '../lifecycle.js';
import { Observation, observeStream } from '../observation.js';
import { currentScope } from '../scope.js';
import { type BoundContext, CALL, CallInfo } from './call-of.js';
import { copyContext } from './context.js';

/**
 * A middleware that only observes calls, streaming or not. An error that it throws never fails the call.
 *
 * @example
 * new ObservingMiddleware((ctx) => ({ end: (outcome) => console.log(ctx.agentName, outcome.durationSeconds) }));
 */
export class ObservingMiddleware {
  readonly traits: Traits = {
    allFormats: true,
    runsOnce: true,
    readsOutput: false,
    observes: true,
    declaredBy: ObservingMiddleware,
  };
  readonly #observers: readonly Observer[];

  constructor(onStart: (ctx: CallContext) => { end(outcome: Outcome<unknown>): void } | undefined);
  /** @internal */
  constructor(observer: Observer);
  constructor(observer: Observer) {
    this.#observers = [observer];
  }

  process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    const call = (ctx as BoundContext)[CALL]?.state;
    if (call) return new Observation(this.#observers, ctx, call).run(() => next(ctx));
    return runCall(...this.#ownCall(ctx, false), (bound) => next(bound as Context)) as Promise<Result>;
  }

  stream<Context extends CallContext, Event>(ctx: Context, next: StreamNextFn<Context, Event>): AsyncIterable<Event> {
    const call = (ctx as BoundContext)[CALL]?.state;
    if (call) return observeStream(this.#observers, ctx, call, () => next(ctx));
    return streamCall(...this.#ownCall(ctx, true), (bound) => next(bound as Context)) as AsyncIterable<Event>;
  }

  /** Outside any chain, `next` is treated as the provider. */
  #ownCall(ctx: CallContext, stream: boolean): [Call, CallContext] {
    const call = new Call({ kind: 'model', operation: 'chat', stream }, currentScope());
    call.useSteps({ observers: this.#observers, middleware: [] });
    return [call, copyContext(ctx, { [CALL]: new CallInfo(call) })];
  }
}

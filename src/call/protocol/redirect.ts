import type { LLMConfig } from '../../core/model.js';
import type { CallContext, NextFn, RequestContext, StreamNextFn } from '../../core/types.js';
import type { FallbackTarget, Redirect, Route } from '../adapter.js';
import type { Call } from '../call.js';
import { runAtTarget, TARGET, type Target, targetOf } from '../target.js';
import { copyContext } from './context.js';

/** Works out how the call gets to a fallback target, or why it cannot. */
export async function redirect(call: Call, ctx: CallContext, to: FallbackTarget): Promise<Redirect> {
  // An outer fallback has already chosen this attempt's target, after this fallback tried its own targets.
  if (targetOf(ctx, call)) return { refusal: 'already_fallen_back' };
  const route = await call.adapter.route(ctx, to);
  if (route.refusal !== undefined) return route;

  const target: Target = { call, adapter: route.adapter, model: to.model, allowedConfig: route.allowedConfig };
  const enter = <Context extends CallContext>(given: Context) => {
    call.fallBack();
    return copyContext(route.contextOf(given) as Context, { [TARGET]: target });
  };
  return {
    dropped: route.dropped,
    process: <Context extends CallContext, Result>(given: Context, next: NextFn<Context, Result>) =>
      processBy(route, enter(given), (sent) => runAtTarget(target, () => next(sent as Context))) as Promise<Result>,
    stream: <Context extends CallContext, Event>(given: Context, next: StreamNextFn<Context, Event>) =>
      streamBy(route, enter(given), (sent) => readAt(target, () => next(sent as Context))) as AsyncIterable<Event>,
  };
}

function processBy({ translator }: Route, ctx: CallContext, next: NextFn<CallContext, unknown>) {
  return translator ? translator.process(ctx, next) : next(ctx);
}

function streamBy({ translator }: Route, ctx: CallContext, next: StreamNextFn<CallContext, unknown>) {
  return translator ? translator.stream(ctx, next) : next(ctx);
}

/** A generator's body runs in its reader's async context, so each read has to enter the target. */
function readAt<Event>(target: Target, open: () => AsyncIterable<Event>): AsyncIterableIterator<Event> {
  const iterator = runAtTarget(target, () => open()[Symbol.asyncIterator]());
  return {
    next: (value) => runAtTarget(target, () => iterator.next(value)),
    return: async (value) => (await runAtTarget(target, () => iterator.return?.(value))) ?? { done: true, value },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

/**
 * A middleware inside the fallback may set a model or add a key that was meant for the app's own provider. Undo that.
 */
export function fitToTarget(call: Call, ctx: CallContext): CallContext {
  const target = targetOf(ctx, call);
  if (!target) return ctx;
  const allowed = (config: LLMConfig) => target.allowedConfig?.(config) ?? config;
  const seen = target.adapter.config(ctx);
  if (seen?.model === target.model && allowed(seen) === seen) return ctx;
  return copyContext(ctx, { config: allowed({ ...(ctx as RequestContext).config, model: target.model }) });
}

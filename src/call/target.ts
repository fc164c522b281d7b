/* A fallback target applies only to the attempts made under it. The call and the rest of its context stay the same. */
import { AsyncLocalStorage } from 'node:async_hooks';
import type { CallContext } from '../core/types.js';
import { sharedSymbol } from '../core/util/shared.js';
import type { Adapter, Route } from './adapter.js';

export interface Target {
  /** The call that the target belongs to, because a context may be passed to another chain as its request. */
  readonly call: object;
  /** Has the host, the format and the credential. */
  readonly adapter: Adapter;
  readonly model: string;
  readonly allowedConfig: Route['allowedConfig'];
}

/** Enumerable, so that a middleware's `{ ...ctx }` keeps it. */
export const TARGET = sharedSymbol('target');

export function targetOf(ctx: CallContext, call: object): Target | undefined {
  const target = Reflect.get(ctx, TARGET) as Target | undefined;
  return target?.call === call ? target : undefined;
}

/**
 * `callOf(ctx).http` and `.codec` take no context, and a call may use several targets at once, as when a middleware
 * races two attempts. So they use the target that the current code runs under.
 */
const current = new AsyncLocalStorage<Target>();

export function runAtTarget<T>(target: Target, fn: () => T): T {
  return current.run(target, fn);
}

export function currentTarget(call: object): Target | undefined {
  const target = current.getStore();
  return target?.call === call ? target : undefined;
}

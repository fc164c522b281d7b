import type { AnyContext, CallContext } from '../../core/types.js';

const CONFIGURABLE = { configurable: true };
const WRITABLE = { configurable: true, writable: true };

/** Like `{ ...ctx, ...changes }`, but it does not trigger the decoding of an HTTP call's messages. */
export function copyContext<Context extends CallContext>(
  ctx: Context,
  changes: NoInfer<Partial<Context>> | Partial<AnyContext> | Record<symbol, unknown>,
): Context {
  const copy = Object.create(Object.getPrototypeOf(ctx));
  for (const key of Reflect.ownKeys(ctx)) {
    const field = Object.getOwnPropertyDescriptor(ctx, key) as PropertyDescriptor;
    // Assigning is several times faster than defining. Either way, the copy of a frozen context is writable.
    if ('value' in field && field.enumerable && !(key in copy)) copy[key] = field.value;
    else Object.defineProperty(copy, key, Object.assign(field, 'value' in field ? WRITABLE : CONFIGURABLE));
  }
  return Object.assign(copy, changes);
}

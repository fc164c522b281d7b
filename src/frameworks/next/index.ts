import { wrapGlobalFetch } from '../../adapters/fetch/wrapper.js';

/** The global in which Next.js records whether it has patched `fetch`. */
const PATCHED = Symbol.for('next-patch');

/**
 * At each hot reload, `next dev` restores the original `fetch`, which lacks our wrapper, and sets this global to false.
 * We wrap `fetch` again at that moment. Returns an undo function.
 */
export function bridgeNext(): () => void {
  if (!globalThis.process?.env.NEXT_RUNTIME) return () => {};
  let value: unknown = Reflect.get(globalThis, PATCHED);
  Object.defineProperty(globalThis, PATCHED, {
    configurable: true,
    get: () => value,
    set(patched) {
      value = patched;
      if (!patched) wrapGlobalFetch();
    },
  });
  return () => void Object.defineProperty(globalThis, PATCHED, { value, writable: true });
}

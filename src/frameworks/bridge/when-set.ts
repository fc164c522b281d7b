import { guard } from '../../core/diagnostics.js';

/**
 * Calls `attach` with the value that a framework stores under a global symbol, now or when the framework loads. This
 * needs no import, so it works in a bundle too. Until then, reading the symbol returns `meanwhile()`. Returns an undo
 * function, which also calls the function that `attach` returned.
 */
export function whenSet<T>(
  key: symbol,
  attach: (value: T) => (() => void) | undefined,
  meanwhile: () => T | undefined = () => undefined,
): () => void {
  const holder = globalThis as Record<symbol, T | undefined>;
  let detach: (() => void) | undefined;
  const set = (value: T) => {
    Object.defineProperty(holder, key, { value, writable: true, enumerable: true, configurable: true });
    detach = guard('hooking into a framework', () => attach(value));
  };
  const existing = holder[key];
  if (existing) set(existing);
  else Object.defineProperty(holder, key, { get: meanwhile, set, configurable: true });

  return () => {
    detach?.();
    if (Object.getOwnPropertyDescriptor(holder, key)?.set === set) delete holder[key];
  };
}

/**
 * Copies of the same release share state. Other releases use other keys, because their state may have another shape.
 */
const PREFIX = 'spanchain@0.2';

/** A symbol that every copy of this package in the process knows. */
export function sharedSymbol(name: string): symbol {
  return Symbol.for(`${PREFIX}.${name}`);
}

/** One value per process, however many copies of this package are loaded: a bundled app under the preload has two. */
export function shared<T>(name: string, create: () => T): T {
  const key = sharedSymbol(name);
  const holder = globalThis as Record<symbol, T | undefined>;
  if (holder[key] === undefined) Object.defineProperty(globalThis, key, { value: create(), configurable: true });
  return holder[key] as T;
}

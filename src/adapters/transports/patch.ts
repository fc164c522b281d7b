import { guard } from '../../core/diagnostics.js';

export type Method = (this: unknown, ...args: unknown[]) => unknown;

/** Wraps one object's method. Returns an undo function, which does nothing if someone else has wrapped it since. */
export function wrapMethod(object: object, name: string, wrap: (original: Method) => Method): () => void {
  const own = Object.getOwnPropertyDescriptor(object, name);
  // An inherited method is looked up each time, so that a later patch of it still applies.
  const inherited: Method = function (...args) {
    return Reflect.apply(Object.getPrototypeOf(object)[name], this, args);
  };
  const value = wrap(own?.value ?? inherited);
  Object.defineProperty(object, name, { value, writable: true, configurable: true, enumerable: own?.enumerable });
  return () => {
    if (Reflect.get(object, name) !== value) return;
    if (own) Object.defineProperty(object, name, own);
    else Reflect.deleteProperty(object, name);
  };
}

/** Calls `listener` with the arguments before each call of the method. The listener cannot fail the call. */
export function beforeMethod(object: object, name: string, listener: (...args: never[]) => unknown): void {
  wrapMethod(
    object,
    name,
    (original) =>
      function (...args) {
        guard('observing a request', () => void Reflect.apply(listener, undefined, args));
        return original.apply(this, args);
      },
  );
}

/**
 * Builds headers from a flat name/value list or an object. Entries that `Headers` rejects, such as `:path`, are
 * skipped.
 */
export function toHeaders(given: unknown): Headers {
  const flat: unknown[] = Array.isArray(given) ? given : Object.entries(given ?? {}).flat();
  const headers = new Headers();
  for (let index = 0; index + 1 < flat.length; index += 2) {
    const name = String(flat[index]);
    if (name.startsWith(':')) continue;
    try {
      headers.append(name, String(flat[index + 1]));
    } catch {
      // The value has characters that fetch does not allow, so no format needs it.
    }
  }
  return headers;
}

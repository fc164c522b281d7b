/**
 * Replaces a method, and returns an undo function. The undo does nothing if someone else has wrapped the method since.
 */
export function replaceMethod<T extends object, Key extends keyof T>(target: T, key: Key, replacement: T[Key]) {
  const original = target[key];
  target[key] = replacement;
  return () => {
    if (target[key] === replacement) target[key] = original;
  };
}

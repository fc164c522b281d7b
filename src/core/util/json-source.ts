/* JavaScript rounds long numbers, drops the zero of 10.50 and moves keys that are digits. Captured content must not. */
import { isDeepStrictEqual } from 'node:util';

const SOURCE = Symbol.for('spanchain.json-source');
const MAY_CHANGE = /\d{16}|\.\d*0(?!\d)|\d[eE]|"\d+"\s*:/;

/** `JSON.parse`. Where writing the result out again could change it, the result remembers its text. */
export function parseKeepingSource(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (typeof value !== 'object' || value === null || !MAY_CHANGE.test(text)) return value;
  return Object.defineProperty(value, SOURCE, { value: text });
}

/** The text that `parseKeepingSource` has remembered, unless the value has been changed since. */
export function sourceOf(value: object): string | undefined {
  const text = (value as { [SOURCE]?: string })[SOURCE];
  return text !== undefined && isDeepStrictEqual(JSON.parse(text), value) ? text : undefined;
}

/*
 * JSON.parse rounds long numbers, turns 10.50 into 10.5 and reorders numeric keys. Captured content keeps the original.
 */
import { isDeepStrictEqual } from 'node:util';

const SOURCE = Symbol.for('spanchain.json-source');
const MAY_CHANGE = /[\d.]{16}|\.0{6}|-0\b|\.\d*0(?!\d)|\d[eE]|"\d+"\s*:/;

export const mayChangeWhenParsed = (json: string): boolean => MAY_CHANGE.test(json);

/** Like `JSON.parse`, but the result remembers its source text if serialising it again could give different text. */
export function parseKeepingSource(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (typeof value !== 'object' || value === null || !mayChangeWhenParsed(text)) return value;
  return Object.defineProperty(value, SOURCE, { value: text });
}

/** The text that `parseKeepingSource` has remembered, unless the value has been changed since. */
export function sourceOf(value: object): string | undefined {
  const text = (value as { [SOURCE]?: string })[SOURCE];
  return text !== undefined && isDeepStrictEqual(JSON.parse(text), value) ? text : undefined;
}

import { asObject } from './json.js';

const COUNT = /token|request|quer|search|seconds|count/i;
const TIMING = /time|latency|per_sec/i;

/**
 * The non-zero counts in a provider's usage, at any depth, that are not among the `known` names. A provider adds such a
 * field when it starts to charge for something new. Lists are not searched.
 */
export function unknownCountsIn(usage: unknown, known: ReadonlySet<string>): string[] | undefined {
  let unknown: string[] | undefined;
  const fields = asObject(usage);
  for (const name in fields) {
    const value = fields[name];
    if (!value || known.has(name) || TIMING.test(name)) continue;
    const isCount = typeof value === 'number' && value > 0 && COUNT.test(name);
    const names = isCount ? [name] : typeof value === 'object' && unknownCountsIn(value, known);
    if (names) unknown = [...(unknown ?? []), ...names];
  }
  return unknown;
}

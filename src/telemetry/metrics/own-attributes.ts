import type { Attributes } from '@opentelemetry/api';
import { warnOnce } from '../../core/diagnostics.js';
import { invalid, list, nonBlank } from '../../core/util/check.js';
import { shared } from '../../core/util/shared.js';
import { firstCharacters } from '../../core/util/text.js';
import { DIMENSION } from './catalogue.js';

const MAX_VALUES = 1000;
const MAX_CHARACTERS = 200;
const OVERFLOW = '_OTHER';

/** The values that each key has had in this process. */
const seen = shared('metric-attributes', () => new Map<string, Set<unknown>>());

export function checkMetricAttributes(name: string, keys: readonly string[]): readonly string[] {
  for (const [index, key] of list(name, keys).entries()) {
    if (Object.values<string>(DIMENSION).includes(nonBlank(`${name}[${index}]`, key))) {
      throw invalid(`${name}[${index}]`, 'a key of your own, not one that spanchain sets', key);
    }
  }
  return keys;
}

/** The app's attributes that `metricAttributes` lists. The values are capped, since each creates a permanent series. */
export function ownAttributes(keys: readonly string[], given: Attributes | undefined): Attributes {
  const attributes: Attributes = {};
  for (const key of keys) {
    const value = given?.[key];
    if (value === undefined || value === null || value === '') continue;
    const values = seen.get(key) ?? new Set();
    const text = firstCharacters(String(value), MAX_CHARACTERS);
    if (values.size < MAX_VALUES) seen.set(key, values.add(text));
    attributes[key] = values.has(text) ? text : OVERFLOW;
    if (values.has(text)) continue;
    warnOnce(
      seen,
      `${key} has had ${MAX_VALUES} values, so metrics record further values as ${OVERFLOW}. Spans keep every value.`,
    );
  }
  return attributes;
}

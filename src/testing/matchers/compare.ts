import { inspect } from 'node:util';
import type { Attributes, AttributeValue } from '@opentelemetry/api';
import { printable } from '../../core/util/text.js';

/** Such as `expect.any(Number)`. The test runner's own `equals` applies it. */
export interface AsymmetricMatcher {
  asymmetricMatch(actual: unknown): boolean;
}

export type Expected<T> = T | AsymmetricMatcher;
export type ExpectedText = Expected<string | RegExp>;
/** Attributes that are not named may be anything. `undefined` asks for an attribute to be absent. */
export type ExpectedAttributes = Expected<Record<string, Expected<AttributeValue | RegExp | undefined>>>;

export type Equals = (actual: unknown, expected: unknown) => boolean;

/** What a matcher returns to the test runner. The message fits the way the assertion failed, with or without `.not`. */
export interface Verdict {
  pass: boolean;
  message(): string;
}

/** Allows for floating-point error in sums of costs. */
const RELATIVE_TOLERANCE = 1e-9;
const MAX_LINES = 40;

function matches(equals: Equals, actual: unknown, expected: unknown): boolean {
  if (expected instanceof RegExp) return typeof actual === 'string' && actual.search(expected) >= 0;
  if (typeof actual === 'number' && typeof expected === 'number' && !Number.isInteger(actual)) {
    return Math.abs(actual - expected) <= Math.abs(actual) * RELATIVE_TOLERANCE;
  }
  return equals(actual, expected);
}

/** One phrase for each named field that does not match. */
export function differences(equals: Equals, actual: Record<string, unknown> | Attributes, expected: object): string[] {
  return Object.entries(expected)
    .filter(([key, value]) => !matches(equals, actual[key], value))
    .map(([key, value]) => `${printable(key)} is ${shown(actual[key])}, expected ${shown(value)}`);
}

/** Drops undefined fields. An undefined option is ignored, whereas an undefined attribute must be absent. */
export function given(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

export function isAsymmetric(value: unknown): value is AsymmetricMatcher {
  return typeof (value as AsymmetricMatcher | undefined)?.asymmetricMatch === 'function';
}

export function shown(value: unknown): string {
  if (value === undefined) return 'absent';
  if (isAsymmetric(value)) {
    const { sample } = value as { sample?: unknown };
    return `${value}(${typeof sample === 'function' ? sample.name : sample === undefined ? '' : shown(sample)})`;
  }
  if (value && Object.getPrototypeOf(value) === Object.prototype) {
    const fields = Object.entries(value).map(([key, field]) => `${printable(key)}: ${shown(field)}`);
    return `{ ${fields.join(', ')} }`;
  }
  return printable(inspect(value, { breakLength: Number.POSITIVE_INFINITY, compact: true, maxStringLength: 200 }));
}

/** Similarity from 0 to 1: the share of the names that is a common prefix or suffix. A typo leaves it near 1. */
export function likeness(a: string, b: string): number {
  const shortest = Math.min(a.length, b.length);
  let start = 0;
  let end = 0;
  while (start < shortest && a[start] === b[start]) start++;
  while (start + end < shortest && a.at(-1 - end) === b.at(-1 - end)) end++;
  return (start + end) / Math.max(a.length, b.length, 1);
}

export function section(title: string, lines: readonly string[]): string {
  const rest = lines.length > MAX_LINES ? [`and ${lines.length - MAX_LINES} more`] : [];
  const kept = lines.length > 0 ? [...lines.slice(0, MAX_LINES), ...rest] : ['nothing'];
  return [`\n\n${title}:`, ...kept].join('\n  ');
}

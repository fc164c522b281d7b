import { inspect } from 'node:util';
import type { Clock } from '../clock.js';
import { systemClock } from '../clock.js';

/** The error for an invalid option. Using it everywhere gives each message the name, the rule and the value. */
export function invalid(name: string, rule: string, value: unknown): TypeError {
  const shown = inspect(value, { depth: 0, breakLength: Number.POSITIVE_INFINITY, maxStringLength: 80 });
  return new TypeError(`${name} must be ${rule}, but is ${shown}`);
}

function rule<T>(text: string, holds: (value: unknown) => boolean) {
  return <Value extends T>(name: string, value: Value): Value => {
    if (!holds(value)) throw invalid(name, text, value);
    return value;
  };
}

const isNumber = (value: unknown): value is number => Number.isFinite(value);

export const positive = rule<number>('a number above 0', (value) => isNumber(value) && value > 0);
export const nonNegative = rule<number>('a number, 0 or more', (value) => isNumber(value) && value >= 0);
export const positiveInteger = rule<number>(
  'a whole number, 1 or more',
  (value) => Number.isInteger(value) && Number(value) > 0,
);
export const nonNegativeInteger = rule<number>(
  'a whole number, 0 or more',
  (value) => Number.isInteger(value) && Number(value) >= 0,
);
export const flag = rule<boolean>('true or false', (value) => typeof value === 'boolean');
export const nonBlank = rule<string>('a string with text', (value) => typeof value === 'string' && /\S/.test(value));
export const callable = rule<(...args: never[]) => unknown>('a function', (value) => typeof value === 'function');
export const list = rule<readonly unknown[]>('an array', Array.isArray);
export const record = rule<object>(
  'an object',
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
);

/** Applies a check unless the option was left out. */
export function optional<T>(check: (name: string, value: T) => T, name: string, value: T | undefined): T | undefined {
  return value === undefined ? undefined : check(name, value);
}

export function oneOf<T extends string>(name: string, value: T, allowed: readonly T[]): T {
  if (!allowed.includes(value)) throw invalid(name, `one of ${allowed.join(', ')}`, value);
  return value;
}

export function withMethods<T>(name: string, value: T, methods: readonly (keyof T & string)[]): T {
  if (methods.some((method) => typeof value?.[method] !== 'function')) {
    throw invalid(name, `an object with ${methods.map((method) => `${method}()`).join(' and ')}`, value);
  }
  return value;
}

/** The `clock` option, with its default. */
export function clock(name: string, value: Clock = systemClock): Clock {
  return withMethods(name, value, ['now', 'sleep']);
}

/** Rejects a misspelt option, which would otherwise be silently ignored. */
export function knownOptions<T extends object>(owner: string, options: T, known: readonly (keyof T & string)[]): T {
  for (const key of Object.keys(record(`${owner}: options`, options))) {
    if (!(known as readonly string[]).includes(key)) {
      throw new TypeError(`${owner}: there is no option ${inspect(key)}. The options are ${known.join(', ')}`);
    }
  }
  return options;
}

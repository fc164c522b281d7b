/* Throws on an invalid expectation, because under `.not` one that nothing can meet would always pass. */
import { invalid, list, nonNegativeInteger, oneOf, record } from '../../core/util/check.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import type { CapturedSpan } from '../capture/span-collector.js';
import { isAsymmetric, likeness, shown } from './compare.js';

type Rule = (option: string, value: never) => unknown;

function text(option: string, value: unknown): void {
  if (typeof value === 'string' || value instanceof RegExp || isAsymmetric(value)) return;
  throw invalid(option, 'a string, a RegExp or an asymmetric matcher', value);
}

function number(option: string, value: unknown): void {
  if (!Number.isFinite(value)) throw invalid(option, 'a number', value);
}

function word(...allowed: string[]): Rule {
  return (option, value: string | RegExp) => value instanceof RegExp || oneOf(option, value, allowed);
}

const RULES: Record<string, Rule> = {
  attributes: record,
  count: nonNegativeInteger,
  sum: number,
  values: list,
  kind: word('internal', 'client', 'server', 'producer', 'consumer'),
  status: word('unset', 'ok', 'error'),
  parent: text,
  span: text,
};

/** `prefix` goes before a field's name in the message. Only `name` is required. */
export function checkExpected(prefix: string, expected: { name: unknown }): void {
  text(`${prefix}name`, expected.name);
  for (const [field, value] of Object.entries(expected)) {
    if (value !== undefined && !isAsymmetric(value)) RULES[field]?.(prefix + field, value as never);
  }
}

export function refuseUnknownName(
  matcher: string,
  name: unknown,
  ours: string[],
  seen: readonly { name: string }[],
): void {
  if (typeof name !== 'string' || !/^(spanchain|gen_ai)\./.test(name)) return;
  if (ours.includes(name) || seen.some((item) => item.name === name)) return;
  const [nearest] = ours.toSorted((a, b) => likeness(b, name) - likeness(a, name));
  throw new TypeError(`${matcher}: spanchain records nothing named ${shown(name)}. The nearest is ${shown(nearest)}`);
}

const CONTENT: string[] = [
  ATTRIBUTE.inputMessages,
  ATTRIBUTE.outputMessages,
  ATTRIBUTE.systemInstructions,
  ATTRIBUTE.toolDefinitions,
  ATTRIBUTE.toolArguments,
  ATTRIBUTE.toolResult,
];

/** Throws if the test expects content while capture is off. Expecting content to be absent is allowed. */
export function refuseUncapturedContent(
  matcher: string,
  expected: object | undefined,
  spans: readonly CapturedSpan[],
): void {
  const { sample = expected } = (expected ?? {}) as { sample?: object };
  const asked = CONTENT.find((name) => Reflect.get(Object(sample), name) !== undefined);
  if (!asked || spans.some(({ attributes }) => CONTENT.some((name) => name in attributes))) return;
  throw new TypeError(
    `${matcher}: no span has content, such as ${asked}. Give captureTelemetry \`captureContent: true\``,
  );
}

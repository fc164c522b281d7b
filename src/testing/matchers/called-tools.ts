import { flag, invalid, knownOptions, list, optional } from '../../core/util/check.js';
import { parseJson, printable } from '../../core/util/text.js';
import { ATTRIBUTE, CUT_MARK } from '../../telemetry/names.js';
import { runningCause } from '../capture/blind-spots.js';
import type { CapturedSpan } from '../capture/span-collector.js';
import { toolCallsIn } from '../capture/tool-calls.js';
import { cannotTell } from './cannot-tell.js';
import { checkExpected } from './check-expected.js';
import {
  differences,
  type Equals,
  type ExpectedText,
  given,
  isAsymmetric,
  section,
  shown,
  type Verdict,
} from './compare.js';

/** A tool's name, or its name and its arguments. Arguments are compared as by `toEqual`, and need `captureContent`. */
export type ExpectedToolCall = ExpectedText | { name: ExpectedText; arguments?: unknown };

export interface CalledToolsOptions {
  /** Allows the calls in any order. Default: they must start in the order of the list. */
  anyOrder?: boolean;
  /** Allows other calls too. Default: false. */
  allowOthers?: boolean;
}

type ToolCall = { name: string; arguments?: unknown };

const MATCHER = 'toHaveCalledTools';

export function matchCalledTools(
  equals: Equals,
  spans: readonly CapturedSpan[],
  expected: readonly ExpectedToolCall[],
  options: CalledToolsOptions,
): Verdict {
  const { anyOrder, allowOthers } = knownOptions(MATCHER, options, ['anyOrder', 'allowOthers']);
  optional(flag, `${MATCHER}: anyOrder`, anyOrder);
  optional(flag, `${MATCHER}: allowOthers`, allowOthers);
  const tools = toolCallsIn(spans);
  const uncaptured = tools.filter((span) => !hasContent(span) || isCut(span)).map(callOf);
  for (const [index, each] of list(`${MATCHER}: the calls`, expected).entries()) {
    check(`${MATCHER}: calls[${index}]`, each);
    refuseUncaptured(equals, each, uncaptured);
  }

  const calls = tools.map(callOf);
  const fits = expected.map((each) => calls.map((call) => callFits(equals, call, each)));
  const matched = anyOrder ? inAnyOrder(fits) : inOrder(fits);
  const missing = expected.filter((_, index) => matched[index] === undefined);
  const used = new Set(matched);
  const pass = missing.length === 0 && (allowOthers === true || calls.length === expected.length);

  // The result is certain if a tool that starts later could not change it.
  const isCertain = allowOthers ? pass : calls.length > expected.length;
  const doubt = !isCertain && runningCause(spans);
  if (doubt) throw cannotTell(MATCHER, doubt, section('Called', calls.map(describe)));

  const message = () => {
    const rule = `${allowOthers ? 'these tool calls among others' : 'exactly these tool calls'}, in ${anyOrder ? 'any' : 'this'} order`;
    const wanted = expected.map((each, at) => `${matched[at] === undefined ? '✗' : '✓'} ${describe(each)}`);
    const made = calls.map((call, at) => `${used.has(at) ? '✓' : allowOthers ? ' ' : '✗'} ${describe(call)}`);
    return `${section(`Expected ${pass ? 'not ' : ''}${rule}`, wanted).trimStart()}${section('Called', made)}`;
  };
  return { pass, message };
}

function callOf({ attributes }: CapturedSpan): ToolCall {
  const json = attributes[ATTRIBUTE.toolArguments];
  return {
    name: String(attributes[ATTRIBUTE.tool]),
    arguments: typeof json === 'string' ? parseJson(json) : undefined,
  };
}

const isName = (value: unknown): value is ExpectedText =>
  typeof value === 'string' || value instanceof RegExp || isAsymmetric(value);

function check(place: string, expected: ExpectedToolCall): void {
  if (isName(expected)) return;
  if (typeof expected !== 'object' || !expected) throw invalid(place, 'a name, or { name, arguments }', expected);
  checkExpected(`${place}.`, knownOptions(place, expected, ['name', 'arguments']));
  if (expected.arguments instanceof RegExp) {
    throw invalid(`${place}.arguments`, 'a value, or a matcher such as expect.objectContaining()', expected.arguments);
  }
}

const hasContent = ({ attributes }: CapturedSpan) =>
  ATTRIBUTE.toolArguments in attributes || ATTRIBUTE.toolResult in attributes;

const isCut = ({ attributes }: CapturedSpan) => CUT_MARK.test(String(attributes[ATTRIBUTE.toolArguments]));

/** Throws if the arguments were not captured, because under `.not` the assertion would then always pass. */
function refuseUncaptured(equals: Equals, expected: ExpectedToolCall, uncaptured: ToolCall[]): void {
  const fields = isAsymmetric(expected) ? (expected as { sample?: unknown }).sample : expected;
  const { name, arguments: wanted } = Object(fields) as Partial<ToolCall>;
  const call = wanted !== undefined && uncaptured.find((each) => name === undefined || callFits(equals, each, name));
  if (!call) return;
  throw new TypeError(
    `${MATCHER}: the arguments of ${shown(call.name)} were not captured, or were truncated. Give captureTelemetry \`captureContent: true\`, and a large enough \`maxContentBytes\``,
  );
}

/** An asymmetric matcher may be one for the name, or for the whole call. */
function callFits(equals: Equals, call: ToolCall, expected: ExpectedToolCall): boolean {
  if (isAsymmetric(expected) && isForObjects(expected)) return equals(call, expected);
  return differences(equals, call, isName(expected) ? { name: expected } : given(expected)).length === 0;
}

function isForObjects(matcher: object): boolean {
  const { sample } = matcher as { sample?: unknown };
  return typeof sample === 'object' && !(sample instanceof RegExp) && !Array.isArray(sample);
}

/** The index of the call that matches each expected call. Taking the earliest match leaves the most for the rest. */
function inOrder(fits: boolean[][]): (number | undefined)[] {
  let from = 0;
  return fits.map((row) => {
    const found = row.indexOf(true, from);
    if (found < 0) return undefined;
    from = found + 1;
    return found;
  });
}

/** Bipartite matching: a loose expectation gives up a call that a stricter one needs, if it can take another. */
function inAnyOrder(fits: boolean[][]): (number | undefined)[] {
  const takenBy = new Map<number, number>();
  const place = (wanted: number, tried: Set<number>): boolean =>
    (fits[wanted] ?? []).some((fit, call) => {
      if (!fit || tried.has(call)) return false;
      tried.add(call);
      const holder = takenBy.get(call);
      if (holder !== undefined && !place(holder, tried)) return false;
      takenBy.set(call, wanted);
      return true;
    });
  for (const wanted of fits.keys()) place(wanted, new Set());
  const callsByWanted = new Map(Array.from(takenBy, ([call, wanted]) => [wanted, call]));
  return fits.map((_, wanted) => callsByWanted.get(wanted));
}

function describe(call: ExpectedToolCall): string {
  if (isName(call)) return typeof call === 'string' ? printable(call) : shown(call);
  return call.arguments === undefined ? describe(call.name) : `${describe(call.name)}(${shown(call.arguments)})`;
}

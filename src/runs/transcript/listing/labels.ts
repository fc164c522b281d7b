/* How a user names a turn: `14`, or `14.1` for the first call after turn 14 that has no number, such as a cache hit. */
import type { Span } from '../../model/span.js';
import type { Trace } from '../../model/trace.js';
import { chatCallsOf, numberTurns } from '../numbering.js';

export type Label = readonly [turn: number, after: number];

export interface TurnRange {
  from: Label;
  to: Label;
}

export const labelText = ([turn, after]: Label): string => (after > 0 ? `${turn}.${after}` : `${turn}`);

export const compareLabels = (a: Label, b: Label): number =>
  a[0] === b[0] ? Math.sign(a[1] - b[1]) : Math.sign(a[0] - b[0]);

export const isWithin = (label: Label, { from, to }: TurnRange): boolean =>
  compareLabels(from, label) <= 0 && compareLabels(label, to) <= 0;

/** A key that stays the same when the file is read again. */
export const spanKey = ({ traceId, spanId }: Span): string => `${traceId} ${spanId}`;

/** Keyed by `spanKey`. Pass all traces of the run. */
export function labelsOf(traces: readonly Trace[]): Map<string, Label> {
  const numbers = numberTurns(traces);
  let last: Label = [0, 0];
  return new Map(
    chatCallsOf(traces).map(({ span }): [string, Label] => {
      const number = numbers.get(span);
      const label: Label = number === undefined ? [last[0], last[1] + 1] : [number, 0];
      if (compareLabels(label, last) > 0) last = label;
      return [spanKey(span), label];
    }),
  );
}

/** Reads `14`, `10-20` and `10-`. Undefined for any other text. */
export function parseRange(text: string): TurnRange | undefined {
  const [, first, firstAfter, dash, last, lastAfter] =
    /^(\d{1,9})(?:\.(\d{1,9}))?(?:(-)(?:(\d{1,9})(?:\.(\d{1,9}))?)?)?$/.exec(text) ?? [];
  if (first === undefined) return undefined;
  const from: Label = [Number(first), Number(firstAfter ?? 0)];
  const to: Label = dash ? [Number(last ?? Infinity), Number(lastAfter ?? Infinity)] : from;
  return compareLabels(from, to) <= 0 ? { from, to } : undefined;
}

/** The text that `parseRange` reads as the range from `from` to `to`. */
export function rangeText(from: Label, to: Label): string {
  if (compareLabels(from, to) === 0) return labelText(from);
  if (to[0] === Infinity) return `${labelText(from)}-`;
  return `${labelText(from)}-${to[0]}${to[1] === Infinity ? '' : `.${to[1]}`}`;
}

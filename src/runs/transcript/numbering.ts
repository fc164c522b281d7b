/* Numbers the turns of a run as `--live-from` counts them. */
import { ATTRIBUTE } from '../../telemetry/names.js';
import type { Call } from '../model/calls.js';
import { isTurn, numberIn, roleOf, type Span } from '../model/span.js';
import type { Trace } from '../model/trace.js';

/** The chat calls of the traces, ordered by start time. */
export const chatCallsOf = (traces: readonly Pick<Trace, 'calls'>[]): Call[] =>
  traces
    .flatMap(({ calls }) => calls.filter(({ span }) => roleOf(span) === 'model' && isTurn(span)))
    .sort((a, b) => a.span.start - b.span.start);

/** A recording never sees a call that a cache or other middleware answered or refused. */
function reachedProvider(span: Span): boolean {
  const source = span.attributes[ATTRIBUTE.source] ?? 'provider';
  return source === 'provider' || source === 'replay';
}

/**
 * The number of each chat call that `--live-from` counts. Pass all traces of the run. A recorded or replayed call has
 * its number on its span, which stays correct even if a rate limit changed the order. Other calls are numbered by start
 * time.
 */
export function numberTurns(traces: readonly Pick<Trace, 'calls'>[]): Map<Span, number> {
  const spans = chatCallsOf(traces).map(({ span }) => span);
  const given = spans.flatMap(({ attributes }) => numberIn(attributes, ATTRIBUTE.turn) ?? []);
  const taken = new Set(given);
  // A file that holds several runs has each number several times.
  if (taken.size < given.length) taken.clear();
  const numbers = new Map<Span, number>();
  let last = 0;
  for (const span of spans) {
    const own = taken.size > 0 ? numberIn(span.attributes, ATTRIBUTE.turn) : undefined;
    const number = own ?? (reachedProvider(span) && !taken.has(last + 1) ? last + 1 : undefined);
    if (number === undefined) continue;
    numbers.set(span, number);
    last = Math.max(last, number);
  }
  return numbers;
}

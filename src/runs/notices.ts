import type { RunTotals } from './model/run.js';

/** Why a run is partial. Each reason completes the sentence "the run …". */
export function partialReasons({ completeness, summary }: RunTotals): string[] {
  const unread = summary.totals.unread.describeBillable();
  return [...completeness.gaps, ...(unread ? [`has ${unread}`] : [])];
}

/** One sentence for the top of a view, if the view shows only part of the run. */
export function partialNotice(reasons: readonly string[], run = 'The run'): string | undefined {
  return reasons.length > 0 ? `${run} ${reasons.join('; and it ')}. Its totals are lower bounds.` : undefined;
}

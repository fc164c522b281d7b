import type { Completeness } from '../../runs/ending/completeness.js';
import { ROUNDING_SECONDS } from '../../runs/model/calls.js';
import { mergedRuns, type RunTotals, runOfTraces } from '../../runs/model/run.js';
import type { Trace } from '../../runs/model/trace.js';

const BLOCK_SPANS = 1000;

interface Block {
  traces: Trace[];
  totals: RunTotals;
}

/**
 * Adds up a live run in blocks of traces, so that an update only adds up the blocks that have changed.
 * Two traces that overlap in time may report the same call, so a block only ends at a time when no trace is running.
 */
export class RunTotalsCache {
  /** By the id of their first trace. */
  #blocks = new Map<string | undefined, Block>();

  /** A trace that is the same object as in the last call counts as unchanged. */
  totalsOf(traces: readonly Trace[], completeness: Completeness): RunTotals {
    const blocks = this.#split(traces).map((members): Block => {
      const known = this.#blocks.get(members[0]?.traceId);
      const isSame = known?.traces.length === members.length && members.every((each, at) => each === known.traces[at]);
      return isSame ? known : { traces: members, totals: runOfTraces(members, completeness) };
    });
    this.#blocks = new Map(blocks.map((block) => [block.traces[0]?.traceId, block]));
    return mergedRuns(
      blocks.map(({ totals }) => totals),
      completeness,
    );
  }

  /** Blocks start where they did before, so that dropping an old trace does not change the later blocks. */
  #split(traces: readonly Trace[]): Trace[][] {
    const blocks: Trace[][] = [];
    let [spanCount, lastEnd] = [Infinity, -Infinity];
    for (const trace of traces.toSorted((a, b) => a.start - b.start)) {
      const overlaps = trace.start <= lastEnd + ROUNDING_SECONDS;
      if (!overlaps && (spanCount >= BLOCK_SPANS || this.#blocks.has(trace.traceId))) {
        blocks.push([]);
        spanCount = 0;
      }
      blocks.at(-1)?.push(trace);
      spanCount += trace.spanCount;
      lastEnd = Math.max(lastEnd, trace.end);
    }
    return blocks;
  }
}

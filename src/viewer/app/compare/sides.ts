/* What can be compared: whole runs, and single traces. */
import { computed } from '@preact/signals';
import { counted, duration } from '../../../runs/format.js';
import type { RunData, SpanNode, Trace } from '../state/run-data.js';
import { runs } from '../state/runs.js';
import { selected } from '../state/selection.js';
import { allTurns } from '../state/turns.js';
import { dateAndTime, dotted } from '../ui/format.js';

export interface Side {
  key: string;
  label: string;
  figures: string;
  /** Why its figures are incomplete. */
  warning?: string;
  turns(): SpanNode[];
}

/** The menu lists this many of the newest traces of each run, plus the selected one. */
const MAX_OFFERED = 100;

const tracesWithTurns = ({ traces }: RunData) => traces.filter(({ nodes }) => nodes.some(({ span }) => span.isTurn));

const candidates = computed(() => runs.value.filter((run) => run.derived(tracesWithTurns).length > 0));

export const canCompare = computed(
  () => candidates.value.flatMap((run) => run.derived(tracesWithTurns).slice(0, 2)).length > 1,
);

const runKey = (run: RunData) => String(runs.value.indexOf(run));
const traceKey = ({ run, id }: Trace) => `${runKey(run)} ${id}`;

function runSide(run: RunData): Side {
  const { title, tiles, warning } = run.overview;
  const figures = dotted(...tiles.map(({ label, value }) => `${label} ${value}`));
  return { key: runKey(run), label: title, figures, warning, turns: () => run.derived(allTurns) };
}

const traceSide = (trace: Trace): Side => ({
  key: traceKey(trace),
  label: dotted(
    trace.name,
    dateAndTime(trace.start),
    trace.id.slice(0, 8),
    candidates.value.length > 1 && trace.run.overview.title,
  ),
  figures: dotted(
    trace.running ? 'running' : duration(trace.seconds),
    trace.tokens && `${trace.tokens} tokens`,
    trace.cost,
    counted(trace.errors, 'error'),
  ),
  turns: () => trace.run.derived(allTurns).filter((node) => node.trace === trace),
});

/** The sides in `chosen` are always listed, however old they are. */
export function availableSides(chosen: readonly string[]): Side[] {
  const traces = candidates.value.flatMap((run) =>
    run
      .derived(tracesWithTurns)
      .filter((trace, at, all) => at >= all.length - MAX_OFFERED || chosen.includes(traceKey(trace))),
  );
  return [...(candidates.value.length > 1 ? candidates.value.map(runSide) : []), ...traces.toReversed().map(traceSide)];
}

/** The first two runs. With one run, the selected trace and the newest trace with its name, or else the previous trace. */
export function firstSides(): string[] {
  if (candidates.value.length > 1) return candidates.value.slice(0, 2).map(runKey);
  const traces = candidates.value[0]?.derived(tracesWithTurns) ?? [];
  const one = traces.find((trace) => trace === selected.value?.trace) ?? traces.at(-1);
  const other =
    traces.findLast((trace) => trace !== one && trace.name === one?.name) ?? traces.findLast((trace) => trace !== one);
  return traces.filter((trace) => trace === one || trace === other).map(traceKey);
}

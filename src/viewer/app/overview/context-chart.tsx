import { computed } from '@preact/signals';
import { short, whole } from '../../../runs/format.js';
import { CONTEXT_PARTS } from '../../../runs/model/span.js';
import type { PageContext } from '../../../runs/page/data.js';
import { allNodes, ancestorsOf, type RunData, type SpanNode, subtreeOf } from '../state/run-data.js';
import { select, selected } from '../state/selection.js';
import { turnLabelOf } from '../state/turns.js';
import { classes, length } from '../ui/format.js';
import { roving } from '../ui/roving.js';

/** For a longer conversation, only evenly spaced turns are drawn. */
const MOST_COLUMNS = 80;
/** Up to this many columns have room for their figures. */
const MAX_LABELLED = 8;

type Column = PageContext & { node: SpanNode };

function chartsOf(run: RunData): Map<string | undefined, Column[]> {
  const charts = new Map<string | undefined, Column[]>();
  for (const node of run.derived(allNodes)) {
    const column = node.span.context && { ...node.span.context, node };
    if (column && !charts.get(column.chart)?.push(column)) charts.set(column.chart, [column]);
  }
  return charts;
}

/** The longest conversation at or below the selected span. A single call shows no growth, so then the parent span is tried. */
const shownChart = computed(() => {
  const node = selected.value;
  if (!node) return [];
  const charts = node.trace.run.derived(chartsOf);
  const longestIn = (nodes: SpanNode[]) =>
    nodes.map(({ span }) => charts.get(span.context?.chart) ?? []).reduce((a, b) => (b.length > a.length ? b : a));
  const own = longestIn(subtreeOf(node));
  const agent = [...ancestorsOf(node)].find(({ span }) => span.kind === 'agent');
  const around = own.length > 1 ? own : longestIn(agent ? subtreeOf(agent) : node.trace.nodes);
  return around.length > own.length ? around : own;
});

function roundedUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return Math.max(([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((step) => step * unit >= value) ?? 10) * unit, 2);
}

export function ContextChart() {
  const all = shownChart.value;
  if (all.length === 0) return <p class="hint">No model call in this trace has reported its input tokens.</p>;
  const count = Math.min(all.length, MOST_COLUMNS);
  const columns = Array.from({ length: count }, (_, at) => all[Math.round((at * (all.length - 1)) / (count - 1 || 1))]);
  const top = roundedUp(all.reduce((most, { input }) => Math.max(most, input), 1));
  const current = columns.findIndex((column) => column?.node === selected.value);
  const key = (look: string, text: string) => (
    <li>
      <i class={look} />
      {text}
    </li>
  );
  return (
    <div id="context">
      <div class="chart">
        <div class="scale">
          <span>{short(top)}</span>
          <span>{short(top / 2)}</span>
          <span>0</span>
        </div>
        <div
          class={classes('bars', count > 30 && 'many')}
          role="toolbar"
          aria-label="Input tokens by turn"
          onKeyDown={roving(true)}
        >
          {columns.map(
            (column, at) =>
              column && (
                <Bar
                  key={at}
                  column={column}
                  top={top}
                  labelled={count <= MAX_LABELLED}
                  isStop={at === Math.max(current, 0)}
                />
              ),
          )}
        </div>
      </div>
      <ul class="legend">
        <li class="name">
          <b>{all[0]?.label}</b> input tokens by turn{count < all.length && `, ${count} of ${whole(all.length)} turns`}
        </li>
        {all.some(({ parts }) => parts) && CONTEXT_PARTS.map(({ label }, part) => key(`part-${part}`, label))}
        {all.some(({ cached }) => cached) && key('cached', 'cached up to here')}
      </ul>
    </div>
  );
}

function Bar({ column, top, labelled, isStop }: { column: Column; top: number; labelled: boolean; isStop: boolean }) {
  const { node, input, cached, parts } = column;
  const title = [
    `${turnLabelOf(node)}: ${whole(input)} tokens`,
    ...(parts ?? []).map((tokens, part) => `${CONTEXT_PARTS[part]?.label} ${whole(tokens)}`),
    ...(cached ? [`cached ${whole(cached)}`] : []),
  ].join('\n');
  return (
    <button
      type="button"
      class="column"
      title={title}
      aria-label={title}
      aria-current={node === selected.value}
      tabIndex={isStop ? 0 : -1}
      onClick={() => select(node, 'jump')}
    >
      {(parts ?? [input]).map((tokens, part) => (
        <i key={part} class={parts ? `part-${part}` : 'part-all'} style={{ height: length(tokens / top) }} />
      ))}
      {cached > 0 && <i class="cached" style={{ bottom: length(cached / top) }} />}
      {labelled && <small>{short(input)}</small>}
    </button>
  );
}

import { batch, computed, signal } from '@preact/signals';
import { allNodes, type RunData, type SpanNode } from './run-data.js';
import { runIndex, runs, shown } from './runs.js';

export type TabName = 'Turn' | 'Call' | 'Conversation' | 'Tools' | 'Attributes' | 'Events';

export interface Selection {
  spanId: string;
  traceId?: string;
  /** Whether the waterfall's cursor is on the heading of the span's trace. */
  onHeading?: boolean;
  /**
   * How the user made the selection. A step by key adds no entry to the browser's history, and only a jump unfolds
   * rows.
   */
  by: 'step' | 'click' | 'jump' | 'address';
  /** Whether the details open on the first change to the prompt. */
  atChange?: boolean;
}

/** It holds ids, so that it survives updates. Only the user changes it. */
export const selection = signal<Selection | undefined>(undefined);
/** The tab that was last chosen, which stays open for every span that has it. */
export const chosenTab = signal<TabName | undefined>(undefined);
export const view = signal<'spans' | 'reading' | 'compare'>('spans');

export const selected = computed(() => {
  const { spanId, traceId } = selection.value ?? {};
  return spanId === undefined ? undefined : shown.value.run?.find(spanId, traceId);
});

export function select(node: SpanNode | undefined, by: Selection['by'], more?: Partial<Selection>): void {
  if (!node) return;
  batch(() => {
    runIndex.value = runs.value.indexOf(node.trace.run);
    selection.value = { spanId: node.span.id, traceId: node.trace.id, by, ...more };
    if (view.value === 'compare' && by !== 'address') view.value = 'spans';
  });
}

/** The first of these spans after the selected one. It wraps around at the end. */
export function nextOf(nodes: readonly SpanNode[]): SpanNode | undefined {
  const from = selected.value;
  if (!from) return nodes[0];
  const order = new Map(from.trace.run.traces.map((trace, place) => [trace, place]));
  const isAfter = ({ trace, index }: SpanNode) =>
    trace === from.trace ? index > from.index : (order.get(trace) ?? 0) > (order.get(from.trace) ?? 0);
  return nodes.find(isAfter) ?? nodes[0];
}

/** The spans that failed or were cancelled, and the first of each finding in each trace. */
export const notableNodes = (run: RunData): SpanNode[] =>
  run
    .derived(allNodes)
    .filter(({ span }) => span.failed || span.cancelled || span.notes.some((note) => note.finding && note.badge));

export function selectNotable(node: SpanNode | undefined, by: Selection['by']): void {
  const atChange = node?.span.notes.some(({ isCacheMiss }) => isCacheMiss);
  batch(() => {
    if (atChange) chosenTab.value = 'Turn';
    select(node, by, { atChange });
  });
}

/** The initial selection. A run that is still in progress opens on its newest trace. */
export function selectFirst(run: RunData, by: Selection['by']): void {
  const nodes = run.overview.running ? (run.traces.at(-1)?.nodes ?? []) : run.derived(allNodes);
  const notable = run.overview.running ? undefined : run.derived(notableNodes)[0];
  const agent = run.overview.running ? nodes.find(({ span }) => span.kind === 'agent') : undefined;
  selectNotable(notable ?? agent ?? nodes.find(({ span }) => span.kind === 'model') ?? nodes[0], by);
}

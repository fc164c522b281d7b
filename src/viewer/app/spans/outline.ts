/* Which rows the waterfall has, and where. */
import { computed, signal } from '@preact/signals';
import { ancestorsOf, type SpanNode, type Trace } from '../state/run-data.js';
import { shown } from '../state/runs.js';
import { query } from '../state/search.js';
import { selected, selection } from '../state/selection.js';
import { found } from './matches.js';

export interface Row {
  /** The id of its span, or of the trace that it heads. */
  id: string;
  trace: Trace;
  node?: SpanNode;
  parent?: Row;
  depth: number;
  top: number;
  foldable: boolean;
  folded: boolean;
  /** Whether it is shown only because the search found something below it. */
  faint: boolean;
}

export const SPAN_PIXELS = 30;
const HEADING_PIXELS = 46;

export const heightOf = ({ node }: Row): number => (node ? SPAN_PIXELS : HEADING_PIXELS);

export const ORDERS = {
  'Oldest first': () => 0,
  'Newest first': ({ start }) => start,
  'Highest cost first': ({ usd }) => usd,
  'Slowest first': ({ seconds }) => seconds,
  'Most errors first': ({ errors }) => errors,
} satisfies Record<string, (trace: Trace) => number>;

export const order = signal<keyof typeof ORDERS>('Oldest first');
export const withMiddleware = signal(false);

/** Each search starts with nothing folded, and leaves the run's own folds as they were. */
const searchFolds = computed(() => (query.value.trim() ? new Set<string>() : undefined));
const folds = computed(() => searchFolds.value ?? shown.value.run?.folded ?? new Set<string>());
const foldChanges = signal(0);

function changeFolds(change: (folded: Set<string>) => unknown): void {
  change(folds.value);
  foldChanges.value++;
}

export const toggle = ({ id, foldable }: Row): void =>
  changeFolds((all) => all.delete(id) || (foldable && all.add(id)));

export function unfoldAround(node: SpanNode): void {
  if (node.span.kind === 'chain') withMiddleware.value = true;
  const ids = [node.trace.id, ...Array.from(ancestorsOf(node), ({ span }) => span.id)];
  if (ids.some((id) => folds.value.has(id))) changeFolds((all) => ids.map((id) => all.delete(id)));
}

export const rows = computed(() => {
  foldChanges.value;
  const [folded, search, rank, withChain] = [folds.value, found.value, ORDERS[order.value], withMiddleware.value];
  const list: Row[] = [];
  let top = 0;
  const add = (id: string, trace: Trace, node?: SpanNode, parent?: Row) => {
    const faint = node !== undefined && search?.matches.has(node) === false;
    const depth = parent ? parent.depth + 1 : -1;
    const row: Row = { id, trace, node, parent, depth, top, foldable: !node, folded: folded.has(id), faint };
    top += heightOf(row);
    list.push(row);
    return row;
  };

  for (const trace of shown.value.run?.traces.toSorted((a, b) => rank(b) - rank(a)) ?? []) {
    if (search?.traces.has(trace) === false) continue;
    const heading = add(trace.id, trace);
    /** The parent row at each depth. */
    const holders: (Row | undefined)[] = [heading];
    for (const node of heading.folded ? [] : trace.nodes) {
      const { id, kind, depth } = node.span;
      const parent = search?.withAncestors.has(node) === false ? undefined : holders[depth];
      const isSkipped = kind === 'chain' && !withChain && depth > 0 && !search?.matches.has(node);
      if (parent && !isSkipped) parent.foldable = true;
      holders[depth + 1] = isSkipped ? parent : parent && !parent.folded ? add(id, trace, node, parent) : undefined;
    }
  }
  return list;
});

/** The row of the selection, or of its nearest visible ancestor. */
export const cursor = computed(() => {
  const node = selected.value;
  if (!node) return -1;
  const path = new Set(selection.value?.onHeading ? [] : [node, ...ancestorsOf(node)]);
  return rows.value.findLastIndex((row) => row.trace === node.trace && (!row.node || path.has(row.node)));
});

/** The index of the row at this height. */
export function rowAt(list: readonly Row[], top: number): number {
  let [low, high] = [0, list.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if ((list[middle]?.top ?? 0) <= top) low = middle;
    else high = middle - 1;
  }
  return low;
}

export function foldOrUnfoldAll(): void {
  const list = rows.value;
  changeFolds((all) => {
    if (list.some(({ folded }) => folded)) return all.clear();
    // With only one trace, folding everything keeps the children of its root spans visible.
    const headings = list.filter(({ node }) => !node);
    const inner = headings.length > 1 ? headings : list.filter(({ foldable, depth }) => foldable && depth > 0);
    for (const { id } of inner.length > 0 ? inner : list.filter(({ depth }) => depth === 0)) all.add(id);
  });
}

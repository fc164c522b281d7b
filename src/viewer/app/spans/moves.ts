/* What keys and clicks do in the waterfall. */
import { batch } from '@preact/signals';
import { shown } from '../state/runs.js';
import { query } from '../state/search.js';
import { chosenTab, nextOf, notableNodes, select, selected, selectNotable } from '../state/selection.js';
import { found } from './matches.js';
import { cursor, type Row, rows, toggle } from './outline.js';

export function moveTo(row: Row | undefined, by: 'step' | 'click' = 'step'): void {
  if (!row) return;
  const match = row.node && found.value?.matches.get(row.node);
  batch(() => {
    if (match) chosenTab.value = match.tab ?? chosenTab.value;
    select(row.node ?? row.trace.nodes[row.trace.mainSpan], by, { onHeading: !row.node });
  });
}

export const moveBy = (count: number): void =>
  moveTo(rows.value[Math.min(Math.max(cursor.value + count, 0), rows.value.length - 1)]);

export function foldAtCursor(open: boolean): void {
  const row = rows.value[cursor.value];
  if (row?.foldable && row.folded === open) toggle(row);
  else if (!open) moveTo(row?.parent);
  else if (row?.foldable) moveBy(1);
}

export const goToNextNotable = (): void => selectNotable(nextOf(shown.value.run?.derived(notableNodes) ?? []), 'jump');

export function goToNextMatch(): void {
  const matches = found.value?.matches;
  const node = nextOf([...(matches?.keys() ?? [])]);
  batch(() => {
    chosenTab.value = (node && matches?.get(node)?.tab) ?? chosenTab.value;
    select(node, 'jump');
  });
}

export function endSearch(): void {
  if (!query.value) return;
  batch(() => {
    query.value = '';
    select(selected.value, 'jump');
  });
}

/* A breakdown for a terminal, as JSON and as CSV. */
import { printable } from '../../core/util/text.js';
import { costText, markOf, totalCostText } from '../figures.js';
import { whole } from '../format.js';
import type { Totals } from '../model/totals.js';
import { figuresOf } from '../report.js';
import { fit, folded, padded, type Screen, widthOf } from '../terminal/text.js';
import type { Breakdown, Group } from './breakdown.js';
import { repricingNotes } from './repricing.js';

const MIN_LABEL_WIDTH = 15;

export function breakdownLines({ attribute, otherModel, groups, total }: Breakdown, screen: Screen): string[] {
  const cellsOf = ({ totals, repriced }: Group) => {
    const tokens = (count = 0) => markOf(totals.tokensArePartial, totals.estimatedCalls > 0) + whole(count);
    return [
      markOf(totals.lacksCalls) + whole(totals.modelCalls),
      tokens(totals.inputTokens),
      tokens(totals.outputTokens),
      totalCostText(totals),
      ...(otherModel ? [repricedText(repriced)] : []),
    ];
  };
  const rows = [
    [attribute, 'calls', 'tokens in', 'tokens out', 'cost', ...(otherModel ? [fit(`as ${otherModel}`, 30)] : [])],
    ...groups.map((group) => [printable(group.value ?? '(none)'), ...cellsOf(group)]),
    ['total', ...cellsOf(total)],
  ];
  const widest = (column: number) => rows.reduce((most, row) => Math.max(most, widthOf(row[column] ?? '')), 0);
  const widths = (rows[0] ?? []).map((_, column) => widest(column));
  const room = widths.slice(1).reduce((left, width) => left - width - 2, screen.columns);
  const labelWidth = Math.min(widest(0), Math.max(room, MIN_LABEL_WIDTH));
  const lines = rows.map(([label = '', ...cells], index) => {
    const figures = cells.map((cell, column) => cell.padStart((widths[column + 1] ?? 0) + 2)).join('');
    const style = index === 0 ? 'dim' : index === rows.length - 1 ? 'bold' : 'plain';
    return screen.paint(style, padded(fit(label, labelWidth), labelWidth) + figures);
  });
  const notes = [
    ...(total.totals.costIsPartial ? [PARTIAL_NOTE] : []),
    ...(total.totals.estimatedCalls > 0 ? [ESTIMATE_NOTE] : []),
    ...(otherModel ? repricingNotes(otherModel) : []),
  ];
  return [...lines, ...notes.flatMap((note) => ['', ...folded(note, screen.columns, '')])];
}

const PARTIAL_NOTE = '≥ marks a lower bound: some calls are unread or missing, or lack a price or token counts.';
const ESTIMATE_NOTE = '~ marks an estimate: some streams did not report their token counts.';

function repricedText({ costUsd, costIsPartial }: Totals): string {
  if (costUsd === undefined && costIsPartial) return 'unknown';
  return costText(costUsd ?? 0, costIsPartial, true);
}

export function breakdownReport({ attribute, otherModel, groups, total }: Breakdown) {
  const figures = ({ totals, repriced }: Group) => {
    const { toolCalls, requestedToolCalls, failedAgentRuns, ...own } = figuresOf(totals);
    const { costUsd, costIsPartial } = figuresOf(repriced);
    return { ...own, ...(otherModel && { repriced: { model: otherModel, costUsd, costIsPartial, isEstimate: true } }) };
  };
  return {
    by: attribute,
    groups: groups.map((group) => ({ value: group.value ?? null, ...figures(group) })),
    total: figures(total),
  };
}

/** There is no total row, so that a column can be summed. An unknown value is an empty cell. */
export function breakdownCsv(breakdown: Breakdown): string[] {
  const { attribute, otherModel } = breakdown;
  const certainty = (isPartial: boolean, isEstimate: boolean) =>
    isPartial ? (isEstimate ? 'partial estimate' : 'partial') : isEstimate ? 'estimate' : 'exact';
  const rows = breakdownReport(breakdown).groups.map((group) => [
    ...[group.value, group.modelCalls, group.unreadCalls, group.inputTokens, group.outputTokens],
    certainty(group.tokensArePartial, group.estimatedCalls > 0),
    ...[group.costUsd, certainty(group.costIsPartial, group.estimatedCalls > 0)],
    ...(group.repriced ? [otherModel, group.repriced.costUsd, certainty(group.repriced.costIsPartial, true)] : []),
  ]);
  const header = [
    ...[attribute, 'model_calls', 'unread_calls', 'input_tokens', 'output_tokens', 'tokens_are', 'cost_usd', 'cost_is'],
    ...(otherModel ? ['repriced_as', 'repriced_cost_usd', 'repriced_cost_is'] : []),
  ];
  return [header, ...rows].map((row) => row.map(csvCell).join(','));
}

const PLAIN_NUMBER = new Intl.NumberFormat('en-US', { useGrouping: false, maximumFractionDigits: 12 });

/** A spreadsheet would run text that starts like a formula, unless an apostrophe comes first. */
function csvCell(value: string | number | null | undefined): string {
  if (typeof value !== 'string') return typeof value === 'number' ? PLAIN_NUMBER.format(value) : '';
  const text = printable(value).replace(/^(?=\s*[=+\-@])/, "'");
  return /[",;]|^$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/* What a comparison shows, before it is laid out for a terminal or as Markdown. */
import { markOf, totalCostText } from '../figures.js';
import { dollars, percent, whole } from '../format.js';
import { totalWaste } from '../model/findings.js';
import { mostExpensiveFirst, type Run } from '../model/run.js';
import { Totals } from '../model/totals.js';
import { type Comparison, findingLabel, relativeChange } from './comparison.js';
import type { ToolChange } from './tools.js';

export interface TableRow {
  label: string;
  before: string;
  after: string;
  change: string;
  /** Undefined where a change is neither good nor bad. */
  worse?: boolean;
}

export interface Table {
  title: string;
  /** An agent or a model, which users name. */
  name?: string;
  rows: TableRow[];
}

/** These keep a comparison readable, and within the size of a pull request's comment. */
const LIMITS = { groups: 10, findings: 20, toolDiffs: 10, toolLines: 20 };
const CONTEXT_LINES = 2;

/** The totals, then what changed for each agent and model. `more` counts the tables that were left out. */
export function tablesOf({ before, after, findings }: Comparison): { tables: Table[]; more: number } {
  const waste = (run: Run) => totalWaste(run.summary.findings.list());
  const count = (side: 'before' | 'after') => findings.reduce((sum, each) => sum + each[side], 0);
  const isOff = (run: Run) => run.completeness.findingsWereOff && run.summary.findings.list().length === 0;
  const total = [
    ...rowsOf(before.summary.totals, after.summary.totals),
    countRow('retries', before.summary.totals.retries, after.summary.totals.retries),
    {
      ...countRow('findings', count('before'), count('after')),
      ...(isOff(before) && { before: 'off', change: '' }),
      ...(isOff(after) && { after: 'off', change: '' }),
    },
    ...((waste(before) ?? waste(after)) ? [sumRow('wasted', waste(before) ?? 0, waste(after) ?? 0, dollars)] : []),
  ];
  const agents = groupTables('agent', 'byAgent', before, after);
  const models = groupTables('model', 'byModel', before, after);
  const found = findings.slice(0, LIMITS.findings).map((each) => countRow(findingLabel(each), each.before, each.after));
  const groups = [...agents.slice(0, LIMITS.groups), ...models.slice(0, LIMITS.groups)];
  return {
    tables: [
      { title: 'total', rows: total },
      ...groups,
      ...(found.length > 0 ? [{ title: 'findings', rows: found }] : []),
    ],
    more: agents.length + models.length - groups.length,
  };
}

function groupTables(title: string, by: 'byAgent' | 'byModel', before: Run, after: Run): Table[] {
  const names = new Set([...mostExpensiveFirst(after[by]), ...mostExpensiveFirst(before[by])].map(([name]) => name));
  // With only one agent or model, its figures are the same as the run's.
  if (names.size < 2) return [];
  return [...names].flatMap((name) => {
    const totalsOf = (run: Run) =>
      run[by].get(name) ?? Object.assign(new Totals(), { lacksSpans: run.summary.totals.lacksSpans });
    const rows = rowsOf(totalsOf(before), totalsOf(after));
    // If a run lacks spans, every figure is marked with ≥. The mark alone is not a change.
    const lacksSpans = before.summary.totals.lacksSpans || after.summary.totals.lacksSpans;
    const figure = (text: string) => (lacksSpans ? text.replace('≥', '') : text);
    const changed = rows.filter((row) => row.change || figure(row.before) !== figure(row.after));
    return changed.length > 0 ? { title: name === undefined ? `no ${title}` : title, name, rows: changed } : [];
  });
}

/** Calls from cache count as if they were made. The change between lower bounds means nothing, and is left out. */
function rowsOf(before: Totals, after: Totals): TableRow[] {
  const bounded = (row: TableRow, isPartial: (totals: Totals) => boolean, estimates = false): TableRow => {
    const mark = (totals: Totals) => markOf(isPartial(totals), estimates && totals.estimatedCalls > 0);
    const change = isPartial(before) || isPartial(after) ? '' : row.change;
    return { ...row, before: mark(before) + row.before, after: mark(after) + row.after, change };
  };
  const costRow = (
    label: string,
    usdOf: (totals: Totals) => number | undefined,
    isPartial: (totals: Totals) => boolean,
  ) => {
    const text = (totals: Totals) =>
      totalCostText({
        costUsd: usdOf(totals),
        costIsPartial: isPartial(totals),
        estimatedCalls: totals.estimatedCalls,
      });
    const row = bounded(sumRow(label, usdOf(before) ?? 0, usdOf(after) ?? 0, dollars), isPartial);
    return { ...row, before: text(before), after: text(after) };
  };
  const tokenRow = (key: 'input' | 'output') =>
    bounded(
      sumRow(`${key} tokens`, before.withoutCache[key] ?? 0, after.withoutCache[key] ?? 0, whole),
      (totals) => totals.tokensArePartial || totals.cachedCallsWithoutTokens > 0,
      true,
    );
  const callRow = (label: string, countOf: (totals: Totals) => number) => ({
    ...countRow(label, countOf(before), countOf(after)),
    worse: undefined,
  });
  const cached = before.cachedCalls + after.cachedCalls > 0;
  return [
    costRow(
      'cost',
      ({ withoutCache }) => withoutCache.usd,
      (totals) => totals.costIsPartial || totals.cachedCallsWithoutCost > 0,
    ),
    ...(cached
      ? [
          costRow(
            'cost after cache',
            ({ costUsd }) => costUsd,
            ({ costIsPartial }) => costIsPartial,
          ),
        ]
      : []),
    tokenRow('input'),
    tokenRow('output'),
    ...shareRow(before.cachedShare, after.cachedShare),
    bounded(
      callRow('model calls', ({ modelCalls }) => modelCalls),
      ({ lacksCalls }) => lacksCalls,
    ),
    ...(cached ? [callRow('calls from cache', ({ cachedCalls }) => cachedCalls)] : []),
    ...(before.unread.count + after.unread.count > 0
      ? [countRow('unread calls', before.unread.count, after.unread.count)]
      : []),
    bounded(
      callRow('tool calls', ({ toolCalls }) => toolCalls),
      ({ lacksSpans }) => lacksSpans,
    ),
    bounded(countRow('errors', before.errors, after.errors), ({ lacksSpans }) => lacksSpans),
    ...(before.failedAgentRuns + after.failedAgentRuns > 0
      ? [countRow('failed agent runs', before.failedAgentRuns, after.failedAgentRuns)]
      : []),
  ];
}

function sumRow(label: string, before: number, after: number, show: (value: number) => string): TableRow {
  return {
    label,
    before: show(before),
    after: show(after),
    change: relativeChange(before, after),
    worse: after > before,
  };
}

const signed = (change: number, unit = '') => (change === 0 ? '' : `${change > 0 ? '+' : ''}${whole(change)}${unit}`);

const countRow = (label: string, before: number, after: number): TableRow => ({
  ...sumRow(label, before, after, whole),
  change: signed(after - before),
});

function shareRow(before: number | undefined, after: number | undefined): TableRow[] {
  if (before === undefined && after === undefined) return [];
  const show = (share: number | undefined) => (share === undefined ? '-' : percent(share));
  const points = before === undefined || after === undefined ? 0 : Math.round(after * 100) - Math.round(before * 100);
  return [
    {
      label: 'cached input',
      before: show(before),
      after: show(after),
      change: signed(points, ' pt'),
      worse: points < 0,
    },
  ];
}

export interface ToolLine {
  mark: '@' | ' ' | '-' | '+';
  text: string;
}

/** The tools as the lines of a diff: a heading for each run of an agent, and two lines around each change. */
export function toolLines({ tools }: Comparison): ToolLine[] {
  const lines = tools.slice(0, LIMITS.toolDiffs).flatMap(({ agent, changes }): ToolLine[] => {
    const all = changes.flatMap(changeLines);
    const rest = all.length > LIMITS.toolLines ? [{ mark: ' ', text: '… and more' } as const] : [];
    return [{ mark: '@', text: agent ?? 'no agent' }, ...all.slice(0, LIMITS.toolLines), ...rest];
  });
  const more = tools.length - LIMITS.toolDiffs;
  return more > 0 ? [...lines, { mark: '@', text: `and ${whole(more)} more` }] : lines;
}

function changeLines({ change, tools }: ToolChange): ToolLine[] {
  if (change !== 'same') return tools.map((text) => ({ mark: change === 'added' ? '+' : '-', text }));
  const hidden = tools.length - 2 * CONTEXT_LINES;
  const shown = hidden > 1 ? tools.toSpliced(CONTEXT_LINES, hidden, `… ${whole(hidden)} the same`) : tools;
  return shown.map((text) => ({ mark: ' ', text }));
}

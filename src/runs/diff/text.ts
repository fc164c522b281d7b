import { whole } from '../format.js';
import { fit, folded, padded, type Screen, widthOf } from '../terminal/text.js';
import { assumptionOf, type Comparison, warningsOf } from './comparison.js';
import type { Verdict } from './gates.js';
import { type PromptLine, promptLines } from './prompts/lines.js';
import { type TableRow, tablesOf, toolLines } from './tables.js';

export type NamedVerdict = Verdict & { gate: string };

const COLUMNS = ['before', 'after', 'change'] as const;
const MARK_STYLES = { '@': 'bold', ' ': 'dim', '-': 'red', '+': 'green', '!': 'yellow' } as const;
const MIN_LABEL_WIDTH = 15;

export function comparisonLines(comparison: Comparison, verdicts: readonly NamedVerdict[], screen: Screen): string[] {
  const { columns, paint } = screen;
  const { tables, more } = tablesOf(comparison);
  const rows = tables.flatMap((table) => table.rows);
  const widths = COLUMNS.map((key) => 2 + Math.max(key.length, ...rows.map((row) => row[key].length)));
  const room = Math.max(columns - widths.reduce((sum, width) => sum + width), MIN_LABEL_WIDTH);
  const labelOf = ({ label }: TableRow) => `  ${fit(label, room - 2)}`;
  const labelWidth = Math.max(...rows.map((row) => widthOf(labelOf(row))));
  const cells = (row: Record<(typeof COLUMNS)[number], string>) =>
    COLUMNS.map((key, index) => row[key].padStart(widths[index] ?? 0));

  const rowLine = (row: TableRow) => {
    const [before, after, change = ''] = cells(row);
    const style = row.worse === undefined ? 'plain' : row.worse ? 'red' : 'green';
    return `${padded(labelOf(row), labelWidth)}${before}${after}${row.change && paint(style, change)}`;
  };
  const header = paint('dim', cells({ before: 'before', after: 'after', change: 'change' }).join(''));
  const diffLine = ({ mark, text }: PromptLine) =>
    paint(MARK_STYLES[mark], mark === '@' ? `  ${fit(text, columns - 2)}` : `  ${mark} ${fit(text, columns - 4)}`);
  const tools = toolLines(comparison).map(diffLine);
  const prompts = promptLines(comparison.prompts.diffs).map(diffLine);
  const { doubt } = comparison.prompts;
  const gates = verdicts.flatMap(({ passed, gate, reason }) =>
    folded(`${gate}: ${reason}`, columns, '  ').map((line, index) =>
      index > 0 ? line : paint(passed ? 'green' : 'red', passed ? '✓' : '✗') + line.slice(1),
    ),
  );

  const sentence = (style: 'yellow' | 'dim', text = '') => folded(text, columns, '').map((line) => paint(style, line));

  return [
    ...warningsOf(comparison).flatMap((warning) => [...sentence('yellow', warning), '']),
    ...tables.flatMap(({ title, name, rows }, index) => [
      index === 0
        ? padded(paint('bold', title), labelWidth) + header
        : paint('bold', fit(name === undefined ? title : `${title} ${name}`, columns)),
      ...rows.map(rowLine),
    ]),
    ...(more > 0 ? [`and ${whole(more)} more agents or models`] : []),
    '',
    `${paint('bold', 'prompts')}${prompts.length === 0 && !doubt ? ': no change' : ''}`,
    ...prompts,
    ...(doubt ? folded(`Not all were compared, since ${doubt}.`, columns, '  ').map((line) => paint('dim', line)) : []),
    '',
    `${paint('bold', 'tools')}${tools.length === 0 ? ': no change' : ''}`,
    ...tools,
    ...(gates.length > 0 ? ['', ...gates, ...sentence('dim', assumptionOf(comparison))] : []),
  ];
}

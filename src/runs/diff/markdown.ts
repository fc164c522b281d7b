import { counted, whole } from '../format.js';
import { fit } from '../terminal/text.js';
import { assumptionOf, type Comparison, warningsOf } from './comparison.js';
import { promptLines } from './prompts/lines.js';
import { type Table, tablesOf, toolLines } from './tables.js';
import type { NamedVerdict } from './text.js';

const LONGEST = { name: 80, reason: 300, promptLine: 160 };

/** A code span is the one place where GitHub makes no link, mention, emoji or formula of untrusted text. */
function code(text: string, longest = LONGEST.name): string {
  const safe = fit(text, longest);
  const fence = '`'.repeat(1 + Math.max(0, ...(safe.match(/`+/g) ?? []).map(({ length }) => length)));
  return fence.length > 1 ? `${fence} ${safe} ${fence}` : `\`${safe}\``;
}

/** A pipe ends a cell even inside a code span. It is escaped, and so is each backslash before it. */
const inCell = (text: string) => code(text).replace(/\\*\|/g, (found) => found.replace(/./g, '\\$&'));

function tableLines({ title, name, rows }: Table): string[] {
  return [
    `| ${title}${name === undefined ? '' : ` ${inCell(name)}`} | before | after | change |`,
    '|:--|--:|--:|--:|',
    ...rows.map(({ label, before, after, change, worse }) => {
      // Between two dollar signs GitHub would see a formula.
      const figures = [before, after].map((text) => text.replace(/[$<>]/g, '\\$&'));
      const first = title === 'findings' ? inCell(label) : label;
      return `| ${[first, ...figures, change && worse ? `**${change}**` : change].join(' | ')} |`;
    }),
    '',
  ];
}

function promptSection({ prompts: { diffs, doubt } }: Comparison): string[] {
  // Every line starts with a mark and is indented, so no text can close the fence.
  const lines = promptLines(diffs).map(({ mark, text }) => {
    const safe = fit(text, LONGEST.promptLine);
    return mark === '@' ? `@@ ${safe} @@` : `${mark}   ${safe}`;
  });
  if (lines.length === 0 && !doubt) return ['The prompts are the same.', ''];
  return [
    ...(lines.length > 0 ? ['The prompts changed:', '', '```diff', ...lines, '```', ''] : []),
    ...(doubt ? [`Not all prompts were compared: ${code(doubt, LONGEST.reason)}`, ''] : []),
  ];
}

/** A comment for a pull request. */
export function comparisonMarkdown(comparison: Comparison, verdicts: readonly NamedVerdict[]): string[] {
  const { tables, more } = tablesOf(comparison);
  const isGroup = ({ title }: Table) => title !== 'total' && title !== 'findings';
  const groups = tables.filter(isGroup).flatMap(tableLines);
  if (more > 0) groups.push(`And ${whole(more)} more.`, '');
  // Every line starts with a mark, so no name can close the fence.
  const tools = toolLines(comparison).map(({ mark, text }) =>
    mark === '@' ? `@@ ${fit(text, LONGEST.name)} @@` : `${mark}   ${fit(text, LONGEST.name)}`,
  );
  const assumption = assumptionOf(comparison);
  const failed = verdicts.filter(({ passed }) => !passed).length;
  const outcome = failed > 0 ? `: ${counted(failed, 'gate')} failed` : verdicts.length > 0 ? ': passed' : '';
  const gates = verdicts.map(
    ({ passed, gate, reason }) => `- ${passed ? '✅' : '❌'} ${code(gate)}: ${code(reason, LONGEST.reason)}`,
  );

  return [
    `### spanchain diff${outcome}`,
    '',
    ...warningsOf(comparison).flatMap((warning) => [`⚠️ ${code(warning, LONGEST.reason)}`, '']),
    ...(gates.length > 0 ? [...gates, '', ...(assumption ? [assumption, ''] : [])] : []),
    ...tables.filter((table) => !isGroup(table)).flatMap(tableLines),
    ...promptSection(comparison),
    ...(tools.length > 0
      ? ['The tool calls changed:', '', '```diff', ...tools, '```']
      : ['The tool calls are the same.']),
    ...(groups.length > 0 ? ['', '<details><summary>By agent and model</summary>', '', ...groups, '</details>'] : []),
  ];
}

import { parseArgs } from 'node:util';
import { invalid, nonBlank, optional } from '../core/util/check.js';
import { currentScreen } from '../node/output/screen.js';
import { compare } from '../runs/diff/comparison.js';
import * as gates from '../runs/diff/gates.js';
import { comparisonMarkdown } from '../runs/diff/markdown.js';
import { PROMPT_ATTRIBUTES } from '../runs/diff/prompts/read.js';
import { comparisonLines } from '../runs/diff/text.js';
import { reportOf } from '../runs/report.js';
import { type Command, HELP_OPTION, readingArguments, UsageError } from './command.js';
import { jsonLines, openRun, print } from './saved-run.js';
import { writePage } from './write-page.js';

interface GateFlag {
  takes?: string;
  help: string;
  gate(flag: string, text: string): gates.Gate;
}

/** A bare 0.1 could mean 10% or 0.1%, so the percent sign is required. */
function share(flag: string, text: string): number {
  if (!/^\+?\d*\.?\d+ ?%$/.test(text)) throw invalid(flag, 'a percentage such as 10%', text);
  return Number.parseFloat(text) / 100;
}

function usd(flag: string, text: string): number {
  if (!/^\$?\d*\.?\d+$/.test(text)) throw invalid(flag, 'US dollars such as 0.50', text);
  return Number(text.replace('$', ''));
}

const GATES = Object.entries<GateFlag>({
  'max-cost-increase': {
    takes: 'n%',
    help: 'The cost rose by more than this',
    gate: (flag, text) => gates.maxCostIncrease(share(flag, text)),
  },
  'max-cost': {
    takes: 'usd',
    help: 'The second run cost more than this',
    gate: (flag, text) => gates.maxCost(usd(flag, text)),
  },
  'max-token-increase': {
    takes: 'n%',
    help: 'The tokens rose by more than this',
    gate: (flag, text) => gates.maxTokenIncrease(share(flag, text)),
  },
  'same-tools': { help: 'The tools called, or their order, changed', gate: () => gates.sameTools },
  'same-prompts': { help: 'A system prompt, tool, model or setting changed', gate: () => gates.samePrompts },
  'no-new-errors': { help: 'More calls or agent runs failed', gate: () => gates.noNewErrors },
  'no-new-findings': { help: 'An agent has a new kind of finding', gate: () => gates.noNewFindings },
});

const HELP = `Usage: spanchain diff <before> <after> [options]

Compares two saved runs.

Gates, each of which exits with 1 if:
${GATES.map(([flag, { takes, help }]) => `${`  --${flag}${takes ? ` <${takes}>` : ''}`.padEnd(29)}${help}`).join('\n')}

Options:
  --markdown                 Print a comment for a pull request
  --json                     Print the comparison as JSON
  --html <file>              Also write a page that compares the turns`;

const OPTIONS: Record<string, { type: 'string' | 'boolean' }> = {
  ...Object.fromEntries(GATES.map(([flag, { takes }]) => [flag, { type: takes ? 'string' : 'boolean' }])),
  markdown: { type: 'boolean' },
  json: { type: 'boolean' },
  html: { type: 'string' },
  ...HELP_OPTION,
};

export const diff: Command = async (args) => {
  const { values, positionals } = readingArguments(() => parseArgs({ args, options: OPTIONS, allowPositionals: true }));
  if (values.help) {
    console.log(HELP);
    return 0;
  }
  const [before, after] = positionals;
  if (!before || !after || positionals.length > 2) {
    throw new UsageError('diff needs two files, as in: spanchain diff before.jsonl after.jsonl');
  }
  if (values.markdown && values.json) throw new UsageError('diff takes --markdown or --json, but not both');
  const wanted = GATES.filter(([flag]) => flag in values).map(([flag, { takes, gate }]) => {
    const text = String(values[flag]).trim();
    return { gate: takes ? `--${flag} ${text}` : `--${flag}`, judge: readingArguments(() => gate(`--${flag}`, text)) };
  });

  const html = readingArguments(() => optional(nonBlank, '--html', values.html as string | undefined));

  const open = async (file: string) => ({
    file,
    run: await openRun(file, { keep: PROMPT_ATTRIBUTES, whole: html !== undefined }),
  });
  const [first, second] = [await open(before), await open(after)];
  if (html) writePage(html, [first, second]);
  const comparison = compare(first.run, second.run);
  const verdicts = wanted.map(({ gate, judge }) => ({ gate, ...gates.verdictOf(judge, comparison) }));
  const passed = verdicts.every((verdict) => verdict.passed);

  if (values.json) {
    const tools = comparison.tools.map(({ agent, changes }) => ({ agent: agent ?? null, changes }));
    const { diffs, doubt = null } = comparison.prompts;
    const prompts = { diffs: diffs.map((each) => ({ ...each, agent: each.agent ?? null })), doubt };
    const runs = { before: reportOf(comparison.before), after: reportOf(comparison.after) };
    await print([jsonLines({ passed, gates: verdicts, prompts, tools, ...runs })]);
  } else if (values.markdown) await print([comparisonMarkdown(comparison, verdicts)]);
  else await print([comparisonLines(comparison, verdicts, currentScreen(process.stdout))]);
  return passed ? 0 : 1;
};

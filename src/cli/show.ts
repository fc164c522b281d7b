import { parseArgs } from 'node:util';
import { nonBlank, optional } from '../core/util/check.js';
import { printable } from '../core/util/text.js';
import { currentScreen } from '../node/output/screen.js';
import type { Run } from '../runs/model/run.js';
import { partialNotice } from '../runs/notices.js';
import { reportOf } from '../runs/report.js';
import { summaryLines } from '../runs/terminal/summary.js';
import { folded } from '../runs/terminal/text.js';
import { waterfall } from '../runs/terminal/waterfall.js';
import { type Command, HELP_OPTION, readingArguments, UsageError } from './command.js';
import { jsonLines, openRun, print } from './saved-run.js';
import { showBreakdown } from './show-breakdown.js';
import { keepTurnNumbers, showTranscript } from './show-transcript.js';
import { TRANSCRIPT_FLAGS, TRANSCRIPT_HELP, transcriptOptions } from './show-transcript-options.js';
import { writePage } from './write-page.js';

const HELP = `Usage: spanchain show <file> [options]

Prints a saved run: its traces, summary and findings. The file is from
spanchain run --save, the Collector's file exporter or Jaeger's Download JSON.

Options:
  --summary         Leave the traces out
  --json            Print the figures, or the messages, as JSON
  --html <file>     Write a self-contained HTML page
  --trace <id>      Show only the traces whose ids start with this
  --by <attribute>  Print the cost for each value of an attribute, like tenant.id
  --as <model>      Estimate what the same tokens would cost with another model
  --csv             Print the table of --by or --as as CSV

${TRANSCRIPT_HELP}`;

const OPTIONS = {
  summary: { type: 'boolean' },
  json: { type: 'boolean' },
  html: { type: 'string' },
  trace: { type: 'string' },
  by: { type: 'string' },
  as: { type: 'string' },
  csv: { type: 'boolean' },
  ...TRANSCRIPT_FLAGS,
  ...HELP_OPTION,
} as const;

export const show: Command = async (args) => {
  const { values, positionals } = readingArguments(() => parseArgs({ args, options: OPTIONS, allowPositionals: true }));
  if (values.help) {
    console.log(HELP);
    return 0;
  }
  const [file] = positionals;
  if (!file || positionals.length > 1) throw new UsageError('show needs one file, as in: spanchain show run.jsonl');
  const html = readingArguments(() => optional(nonBlank, '--html', values.html));
  const trace = readingArguments(() => optional(nonBlank, '--trace', values.trace))?.toLowerCase();
  const by = readingArguments(() => optional(nonBlank, '--by', values.by))?.trim();
  const as = readingArguments(() => optional(nonBlank, '--as', values.as))?.trim();
  const transcript = transcriptOptions(values, trace);
  if (transcript) {
    await showTranscript(file, transcript);
    return 0;
  }
  if (values.csv && values.json) throw new UsageError('--csv and --json cannot be used together');
  if (by || as) {
    if (html) throw new UsageError('--html cannot be used with --by or --as');
    await showBreakdown(file, { by, as, trace, format: values.json ? 'json' : values.csv ? 'csv' : 'text' });
    return 0;
  }
  if (values.csv)
    throw new UsageError('--csv needs --by or --as, as in: spanchain show run.jsonl --by tenant.id --csv');

  const run = await openRun(file, { whole: html !== undefined, trace });
  if (html && trace) await keepTurnNumbers(file, run);
  if (html) writePage(html, [{ file, run }]);
  if (values.json) await print([jsonLines(reportOf(run))]);
  else if (html && !values.summary) console.log(`Wrote ${printable(html)}`);
  else await print(drawing(run, values.summary === true));
  return 0;
};

function* drawing({ traces, summary, completeness }: Run, summaryOnly: boolean): Generator<string[]> {
  const screen = currentScreen(process.stdout);
  for (const trace of summaryOnly ? [] : traces) yield [...waterfall(trace, screen), ''];
  const lines = summaryLines(summary, screen);
  yield lines.length > 0 ? lines : ['There is no model call and no tool call.'];
  // Printed last, so that it stays on the screen. The summary already lists the unread calls.
  const notice = partialNotice(completeness.gaps);
  if (notice) yield ['', ...folded(notice, screen.columns, '').map((line) => screen.paint('yellow', line))];
}

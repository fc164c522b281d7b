/* `spanchain show --transcript` and `--grep`. */
import { printable } from '../core/util/text.js';
import { currentScreen } from '../node/output/screen.js';
import { counted, whole } from '../runs/format.js';
import type { Run } from '../runs/model/run.js';
import { hasContent } from '../runs/transcript/content.js';
import { findEntry } from '../runs/transcript/listing/entries.js';
import { isWithin, labelsOf, labelText, rangeText, spanKey } from '../runs/transcript/listing/labels.js';
import { matchLines, moreLine, type Printer, turnLines } from '../runs/transcript/listing/lines.js';
import { type ListedTurn, listTurns } from '../runs/transcript/listing/listed-turns.js';
import { type Listing, listingOf, listingOfMessage, type View } from '../runs/transcript/listing/listing.js';
import { search } from '../runs/transcript/listing/search.js';
import { chatCallsOf } from '../runs/transcript/numbering.js';
import { ATTRIBUTE } from '../telemetry/names.js';
import { FileError, UsageError } from './command.js';
import { jsonLines, openRun, print } from './saved-run.js';
import type { TranscriptOptions } from './show-transcript-options.js';

export async function showTranscript(file: string, options: TranscriptOptions): Promise<void> {
  const { trace, grep, json } = options;
  const run = await openRun(file, { whole: true, trace });
  const all = listTurns(run.traces, labelsOf((trace ? await openRun(file) : run).traces));
  const selected = select(all, file, options);
  const printer: Printer = { ...currentScreen(process.stdout), wraps: process.stdout.isTTY === true };
  const view = viewOf(file, options, printer);
  const notices = run.completeness.gaps.map((gap) => `The run ${gap}, so turns may be missing.`);

  if (grep !== undefined) {
    const result = search(selected, grep, view);
    const { total, matches, incompleteTurns, more } = result;
    if (total > 0 && matches.length === 0) throw new UsageError(`--offset is past the last of ${whole(total)} matches`);
    if (incompleteTurns > 0) {
      notices.push(
        `The file lacks some of the text of ${counted(incompleteTurns, 'turn')}, so matches may be missing.`,
      );
    }
    if (json) return print([jsonLines({ ...result, notices })]);
    const [first] = matches;
    const shown = matches.length < total ? `Matches ${view.offset + 1} to ${view.offset + matches.length} of ` : '';
    return print([
      ...matches.map((match) => matchLines(match, printer)),
      [
        `${shown}${counted(total, 'match', 'matches')} in ${counted(selected.length, 'turn')}.`,
        ...(first ? [`To read a turn: ${printable(commandOf(file, options, { turn: first.turn }))}`] : []),
        ...closingLines(notices, more, printer),
      ],
    ]);
  }

  const listing = listingFor(selected, options, view);
  if (json) return print([jsonLines({ totalTurns: all.length, ...listing, notices })]);
  const closing = closingLines(notices, listing.more, printer);
  await print([...listing.turns.map((turn) => turnLines(turn, printer)), ...(closing.length > 0 ? [closing] : [])]);
}

const closingLines = (notices: string[], more: string | undefined, { paint }: Printer) => [
  ...notices.map((notice) => paint('yellow', printable(notice))),
  ...(more ? [moreLine(more)] : []),
];

function select(all: ListedTurn[], file: string, { range, trace }: TranscriptOptions): ListedTurn[] {
  const source = trace ? `the trace ${trace} of ${file}` : file;
  const [first, last] = [all[0], all.at(-1)];
  if (!first || !last) throw new FileError(`${source} has no chat call`);
  if (!all.some(({ turn }) => hasContent(turn))) {
    throw new FileError(
      `${source} has no messages. To capture them: spanchain run --capture-content --save run.jsonl -- <command>`,
    );
  }
  const selected = range ? all.filter(({ label }) => isWithin(label, range)) : all;
  if (selected.length > 0) return selected;
  throw new UsageError(
    `--turn: ${source} has no such turn. Its first is ${labelText(first.label)}, and its last is ${labelText(last.label)}`,
  );
}

function listingFor(selected: ListedTurn[], { message }: TranscriptOptions, view: View): Listing {
  const [listed] = selected as [ListedTurn];
  const entry = message === undefined ? undefined : findEntry(listed, message);
  if (message !== undefined && !entry) {
    const count = counted(listed.turn.input.length, 'message');
    throw new UsageError(`--message: turn ${labelText(listed.label)} has no ${message}. Its prompt has ${count}`);
  }
  const listing = entry ? listingOfMessage(listed, entry, view) : listingOf(selected, view);
  const left = entry ? listing.turns[0]?.entries[0]?.parts : listing.turns[0]?.entries;
  if (view.offset > 0 && !left?.length) {
    throw new UsageError(`--offset is past the end of the ${entry ? 'message' : 'turn'}`);
  }
  return listing;
}

function viewOf(file: string, options: TranscriptOptions, printer: Printer): View {
  const { range, prompt, all, offset, grep, json } = options;
  const plain = { ...printer, paint: (_style: string, text: string) => text };
  return {
    wholePrompt: prompt,
    unlimited: all,
    offset,
    commandForMessage: (turn, message, from) => commandOf(file, options, { turn, message, offset: from }),
    commandFrom(label, from) {
      const turn = grep !== undefined && !range ? undefined : rangeText(label, range?.to ?? [Infinity, Infinity]);
      return commandOf(file, options, { turn, prompt, grep, offset: from });
    },
    sizeOf: (turn) => (json ? jsonLines({ turns: [turn] }) : turnLines(turn, plain)).join('\n').length,
  };
}

const quote = (text: string) => (/^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function commandOf(
  file: string,
  { trace, json }: TranscriptOptions,
  flags: Record<string, string | number | boolean | undefined>,
): string {
  const words = Object.entries({ trace, ...flags, json }).flatMap(([name, value]) => {
    if (!value) return [];
    if (value === true) return `--${name}`;
    return `--${name}${`${value}`.startsWith('-') ? '=' : ' '}${quote(`${value}`)}`;
  });
  return ['npx spanchain show', quote(file.startsWith('-') ? `./${file}` : file), ...words].join(' ');
}

/** Gives the turns of a run that was read with `--trace` the numbers that they have in the whole file. */
export async function keepTurnNumbers(file: string, { traces }: Run): Promise<void> {
  const labels = labelsOf((await openRun(file)).traces);
  for (const { span } of chatCallsOf(traces)) {
    const label = labels.get(spanKey(span));
    if (label?.[1] === 0) span.attributes[ATTRIBUTE.turn] = label[0];
  }
}

/* A listing as text. Each line of a user's text starts with a bar, so that it cannot be mistaken for a heading. */
import { printable } from '../../../core/util/text.js';
import { counted } from '../../format.js';
import { fit, type Screen, widthOf } from '../../terminal/text.js';
import type { ShownPart } from './excerpts.js';
import type { ShownEntry, ShownTurn } from './listing.js';
import type { Match } from './search.js';

const NAME_COLUMNS = 64;
const BAR = '    │ ';
const TAB_COLUMNS = 8;

export interface Printer extends Screen {
  /** Whether to wrap long lines. A terminal would otherwise continue them in the headings' column. */
  wraps: boolean;
}

const nameOf = (text: string) => fit(text, NAME_COLUMNS);

function* rowsOf(line: string, columns: number): Generator<string> {
  let [row, used] = ['', 0];
  for (const character of line) {
    const width = character === '\t' ? TAB_COLUMNS : widthOf(character);
    if (used + width > columns) {
      yield row;
      [row, used] = ['', 0];
    }
    row += character;
    used += width;
  }
  yield row;
}

function quoted(text: string, { wraps, columns }: Printer, bar = BAR): string[] {
  const lines = text.split('\n').map((line) => line.split('\t').map(printable).join('\t'));
  return (wraps ? lines.flatMap((line) => [...rowsOf(line, columns - bar.length)]) : lines).map((line) => bar + line);
}

function partHeading({ type, name, id, isError }: ShownPart): string | undefined {
  const tool = [name && nameOf(name), id && `(${nameOf(id)})`].filter(Boolean).join(' ');
  if (type === 'call') return `call ${tool}`;
  if (type === 'result') return `${isError ? 'error from' : 'result of'} ${tool || 'a tool'}`;
  return {
    text: undefined,
    reasoning: 'reasoning',
    refusal: 'refusal',
    document: 'document',
    reference: 'reference',
    media: 'attachment',
    gap: 'GAP',
    other: 'block',
  }[type];
}

function entryLines(entry: ShownEntry, printer: Printer): string[] {
  const { message, role, note, parts, edits = [], sameAs, stopped, more } = entry;
  const { paint } = printer;
  const place = message && message !== role ? `[${message}] ` : '';
  const same = sameAs && `the same as [${sameAs.message}] of turn ${sameAs.turn}`;
  const remarks = [note && fit(note, 2 * NAME_COLUMNS), same].filter(Boolean).join(', ');
  const lines = [`  ${paint('cyan', place + nameOf(role))}${remarks && paint('yellow', `: ${remarks}`)}`];
  for (const [at, part] of parts.entries()) {
    const heading = partHeading(part) ?? (at > 0 && role !== 'tools' ? 'text' : undefined);
    if (heading) lines.push(`    ${paint(part.isError || part.type === 'gap' ? 'red' : 'dim', heading)}`);
    const text = `${part.charactersBefore ? '…' : ''}${part.text}${part.charactersAfter ? '…' : ''}`;
    for (const line of quoted(text, printer)) lines.push(line);
    if (part.charactersAfter) lines.push(paint('dim', `    and ${counted(part.charactersAfter, 'more character')}`));
    if (part.isCut) lines.push(paint('red', '    GAP: this text was cut to fit a size limit when it was captured.'));
  }
  for (const { before, after } of edits) {
    for (const line of quoted(before, printer, '  - │ ')) lines.push(paint('red', line));
    for (const line of quoted(after, printer, '  + │ ')) lines.push(paint('green', line));
  }
  if (stopped) lines.push(`    ${paint('yellow', fit(stopped, 2 * NAME_COLUMNS))}`);
  if (more) lines.push(`    ${moreLine(more)}`);
  return lines;
}

export const moreLine = (command: string): string => `More: ${printable(command)}`;

export function turnLines({ turn, number, agent, model, previous, notes, entries }: ShownTurn, printer: Printer) {
  const link = previous ? `follows turn ${previous}` : undefined;
  const facts = [agent && nameOf(agent), model && nameOf(model), link].filter(Boolean);
  return [
    [printer.paint('bold', `${number === null ? 'Call' : 'Turn'} ${turn}`), ...facts].join(' · '),
    ...notes.flatMap((note) => quoted(printable(note), printer, '  ! ')).map((line) => printer.paint('yellow', line)),
    ...entries.flatMap((entry) => entryLines(entry, printer)),
    '',
  ];
}

export function matchLines({ turn, message, role, change, part, tool, offset, context }: Match, printer: Printer) {
  const place = message === role ? role : `[${message}] ${nameOf(role)}`;
  const what = partHeading({ type: part, name: tool, text: '' });
  return [
    [printer.paint('bold', `Turn ${turn}`), place, change, what, `offset ${offset}`].filter(Boolean).join(' · '),
    ...quoted(printable(context), printer),
  ];
}

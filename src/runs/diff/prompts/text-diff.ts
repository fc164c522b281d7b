import { diffArrays } from 'diff';

const CONTEXT_LINES = 2;
/** Above this many edits a diff is slow and hard to read, so the whole text is shown as replaced. */
const MAX_EDITS = 1000;
const LONGEST_LINE = 72;

/**
 * A prompt is often one long line, whose change would be off the screen. So long lines are broken after each sentence,
 * which keeps an edit from moving all later breaks, and then between words.
 */
function linesOf(text: string): string[] {
  const pieces = new RegExp(`.{1,${LONGEST_LINE}}$|.{1,${LONGEST_LINE}} |.{1,${LONGEST_LINE}}`, 'gsu');
  const broken = (line: string) => line.split(/(?<=[.!?] |。)/).flatMap((sentence) => sentence.match(pieces) ?? []);
  return text === '' ? [] : text.split('\n').flatMap((line) => (line.length > LONGEST_LINE ? broken(line) : line));
}

/** The changed lines, with a few around them. None if the texts are the same. */
export function textDiff(before: string, after: string): string[] {
  if (before === after) return [];
  const [was, is] = [linesOf(before), linesOf(after)];
  const changes = diffArrays(was, is, { maxEditLength: MAX_EDITS }) ?? [
    { value: was, added: false, removed: true },
    { value: is, added: true, removed: false },
  ];
  return changes.flatMap(({ value, added, removed }, index) => {
    if (added || removed) return value.map((line) => (added ? '+' : '-') + line);
    const [head, tail] = [index > 0 ? CONTEXT_LINES : 0, index < changes.length - 1 ? CONTEXT_LINES : 0];
    const hidden = value.length - head - tail;
    return (hidden > 1 ? value.toSpliced(head, hidden, '…') : value).map((line) => ` ${line}`);
  });
}

import { parseJson } from '../../../core/util/text.js';

/** The characters that JSON has outside of its strings. */
const SYNTAX = new Set(' \t\r\n,:[]{}0123456789.+-Etruefalsn');

/** Finds the lists that make up most of a request. Quotes inside JSON strings are escaped, so text cannot match. */
const BULK = /"(?:messages|input|contents|prompt|tools|documents|texts|values)"\s*:\s*\[/g;

/**
 * Like `parseJson`, but the messages and tools become empty lists. They are skipped, so their syntax is not checked.
 */
export function parseOutline(text: string): unknown {
  let kept = '';
  let from = 0;
  BULK.lastIndex = 0;
  while (BULK.test(text)) {
    kept += text.slice(from, BULK.lastIndex);
    from = endOfList(text, BULK.lastIndex);
    BULK.lastIndex = from;
  }
  return parseJson(kept + text.slice(from));
}

/**
 * The index of the closing bracket, or the end of the text. It jumps between brackets with `indexOf`, which is fast.
 */
function endOfList(text: string, start: number): number {
  const find = (character: string, from: number) => {
    const at = text.indexOf(character, from);
    return at < 0 ? text.length : at;
  };
  for (let depth = 1, from = start, open = 0, close = 0; ; ) {
    if (open < from) open = find('[', from);
    if (close < from) close = find(']', from);
    const at = Math.min(open, close);
    if (at === text.length) return at;
    if (isInString(text, at, from)) {
      from = find('"', at);
      while (from < text.length && isEscaped(text, from)) from = find('"', from + 1);
      from++;
    } else {
      depth += at === open ? 1 : -1;
      if (depth === 0) return at;
      from = at + 1;
    }
  }
}

/** Counts quotes backwards to a character that can only be in a string, or to `outside`, which is not in a string. */
function isInString(text: string, place: number, outside: number): boolean {
  let crossed = false;
  for (let at = place - 1; at >= outside; at--) {
    const character = text[at] as string;
    if (character === '"' && !isEscaped(text, at)) crossed = !crossed;
    else if (!SYNTAX.has(character)) return !crossed;
  }
  return crossed;
}

function isEscaped(text: string, at: number): boolean {
  let backslashes = 0;
  while (text[at - backslashes - 1] === '\\') backslashes++;
  return backslashes % 2 === 1;
}

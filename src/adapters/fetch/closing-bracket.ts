/* Finds where a list or an object ends in JSON text, without parsing it. */

/** The characters that JSON has outside of its strings. */
const SYNTAX = new Set(' \t\r\n,:[]{}0123456789.+-Etruefalsn');

/**
 * The index of the bracket that closes the one just before `start`, or the end of the text. It jumps between brackets
 * with `indexOf`, which is fast.
 */
export function closingBracket(text: string, start: number, opening: '[' | '{', closing: ']' | '}'): number {
  const find = (character: string, from: number) => {
    const at = text.indexOf(character, from);
    return at < 0 ? text.length : at;
  };
  for (let depth = 1, from = start, open = 0, close = 0; ; ) {
    if (open < from) open = find(opening, from);
    if (close < from) close = find(closing, from);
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

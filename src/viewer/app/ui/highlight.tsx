import { searchPattern } from '../state/search.js';

/** One letter may match a million times in a long text. */
const MAX_MARKS = 500;

/** Plain text, with the words of the search marked. */
export function Highlighted({ text }: { text: string }) {
  const pattern = searchPattern.value;
  if (!pattern) return <>{text}</>;
  const pieces = [];
  let end = 0;
  for (const { 0: word, index } of text.matchAll(pattern)) {
    pieces.push(text.slice(end, index), <mark>{word}</mark>);
    end = index + word.length;
    if (pieces.length >= 2 * MAX_MARKS) break;
  }
  return <>{[...pieces, text.slice(end)]}</>;
}

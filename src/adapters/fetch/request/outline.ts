import { parseJson } from '../../../core/util/text.js';
import { closingBracket } from '../closing-bracket.js';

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
    from = closingBracket(text, BULK.lastIndex, '[', ']');
    BULK.lastIndex = from;
  }
  return parseJson(kept + text.slice(from));
}

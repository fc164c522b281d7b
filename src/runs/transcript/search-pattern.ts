/* What a search for plain text matches, in the terminal and in the viewer. */
import { escapeRegExp } from '../../core/util/text.js';

const SHORT_ESCAPES: Record<string, string> = { '"': '"', '/': '\\/', '\n': 'n', '\r': 'r', '\t': 't' };

const unicodeEscapes = (character: string) =>
  character
    .split('')
    .map((unit) => `\\\\{1,2}u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/**
 * The source of a regular expression for the text, to use with the flag `i`. Tool arguments and results are shown as
 * the JSON that was sent, so each character also matches its JSON escape: `é` finds `\u00e9`. An escape may have more
 * backslashes, as it does in JSON inside a JSON string.
 */
export function searchSource(text: string): string {
  return text.replace(/\\+|[^\w ]/gu, (found) => {
    // One range for a whole run of backslashes, since a choice for each would take exponential time.
    if (found.startsWith('\\')) return `\\\\{${found.length},${4 * found.length}}`;
    const short = SHORT_ESCAPES[found];
    const cases = [...new Set([found.toLowerCase(), found.toUpperCase()])].filter(
      (each) => each.length === found.length,
    );
    return `(?:${[escapeRegExp(found), ...(short ? [`\\\\{1,3}${short}`] : []), ...cases.map(unicodeEscapes)].join('|')})`;
  });
}

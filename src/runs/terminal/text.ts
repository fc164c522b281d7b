import stringWidth from 'string-width';
import { firstCharacters, printable } from '../../core/util/text.js';

export const MAX_COLUMNS = 160;

export type Style = 'plain' | 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'blue' | 'magenta' | 'cyan';

export interface Screen {
  columns: number;
  paint(style: Style, text: string): string;
}

const graphemes = new Intl.Segmenter();

/**
 * ASCII and our own symbols take one column each. Measuring them would take most of the time needed to print a long
 * run.
 */
const NARROW = /^[ -~·…→≥✗]*$/;

export const widthOf = (text: string): number => (NARROW.test(text) ? text.length : stringWidth(text));

/** Untrusted text, made safe for a terminal and cut to `width` columns. */
export function fit(text: string, width: number): string {
  const safe = printable(firstCharacters(text, MAX_COLUMNS * 2));
  if (widthOf(safe) <= width) return safe;
  if (NARROW.test(safe)) return `${safe.slice(0, Math.max(width - 1, 0))}…`;
  let kept = '';
  let used = 0;
  for (const { segment } of graphemes.segment(safe)) {
    used += stringWidth(segment);
    if (used >= width) break;
    kept += segment;
  }
  return `${kept}…`;
}

export const padded = (text: string, width: number): string => text + ' '.repeat(Math.max(width - widthOf(text), 0));

function filled(parts: string[], joint: string, columns: number, indent: string): string[] {
  const lines: string[] = [];
  for (const part of parts) {
    const joined = `${lines.at(-1)}${joint}${part}`;
    if (lines.length > 0 && widthOf(joined) <= columns) lines[lines.length - 1] = joined;
    else lines.push(indent + part);
  }
  return lines;
}

/** Joins the parts with dots, on as many lines as they need. */
export const wrapped = (parts: string[], { columns, paint }: Screen, indent = ''): string[] =>
  filled(parts, paint('dim', ' · '), columns, indent);

/** An untrusted sentence, made safe for a terminal and broken between its words. */
export function folded(text: string, columns: number, indent: string): string[] {
  const words = fit(text, MAX_COLUMNS * 2 - 1).match(/[^ ]+/g) ?? [];
  const fitted = words.map((word) => fit(word, columns - indent.length));
  return filled(fitted, ' ', columns, indent);
}

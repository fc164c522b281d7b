import { WriteStream } from 'node:tty';
import { MAX_COLUMNS, type Screen } from '../../runs/terminal/text.js';
import { variable } from '../settings/settings.js';

const CODES = { plain: 0, bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34, magenta: 35, cyan: 36 };
const COLUMNS = { least: 40, unknown: 100 };

/** Reads the stream's current size, because a terminal can be resized. */
export function currentScreen({ isTTY, columns }: NodeJS.WriteStream = process.stderr): Screen {
  const wanted = isTTY || variable('FORCE_COLOR') !== undefined;
  const coloured = wanted && !variable('NO_COLOR') && WriteStream.prototype.hasColors();
  const width = columns || Math.floor(Number(variable('COLUMNS'))) || COLUMNS.unknown;
  return {
    columns: Math.min(Math.max(width, COLUMNS.least), MAX_COLUMNS),
    paint: (style, text) => (coloured && style !== 'plain' && text ? `\x1b[${CODES[style]}m${text}\x1b[0m` : text),
  };
}

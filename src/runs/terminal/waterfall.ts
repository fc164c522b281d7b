import { duration } from '../format.js';
import { endOf } from '../model/scores.js';
import { walk } from '../model/span-tree.js';
import type { Trace } from '../model/trace.js';
import { type Row, rowsOf } from './rows.js';
import { fit, padded, type Screen, widthOf } from './text.js';

const GAP = '  ';
const MIN_WIDTH = { name: 24, kind: 5, bar: 10 };
/** In order of importance. A narrow screen drops the last ones first. */
const FIGURES = ['time', 'tokens', 'cost'] as const;

interface Layout {
  name: number;
  figures: { key: (typeof FIGURES)[number]; width: number }[];
  /** The name and the figures together, which a note may fill. */
  text: number;
  bar: number;
}

/** The lines that show one trace. */
export function waterfall(trace: Trace, screen: Screen): string[] {
  const { traceId, roots } = trace;
  const { paint } = screen;
  const rows = rowsOf(trace);
  const bars = rows.filter((row) => row.type === 'span');
  const start = bars.reduce((first, row) => Math.min(first, row.start), Number.POSITIVE_INFINITY);
  const length = Math.max(endOf(Array.from(walk(roots), ([{ span }]) => span)) - start, 0);
  const layout = layOut(rows, screen.columns);
  const cellAt = (time: number) => (length > 0 ? ((time - start) / length) * layout.bar : 0);
  const figures = (of: (key: Layout['figures'][number]['key']) => string) =>
    layout.figures.map(({ key, width }) => GAP + of(key).padStart(width)).join('');

  // The full id can be pasted into a trace viewer. A shortened one is still enough to search a log.
  const title = `trace ${layout.name >= 'trace '.length + traceId.length ? traceId : traceId.slice(0, 8)}`;
  const axis = `0${duration(length).padStart(layout.bar - 1)}`;
  const header = paint('dim', padded(fit(title, layout.name), layout.name) + figures((key) => key) + GAP + axis);

  const lines = rows.map((row) => {
    const room = row.type === 'span' ? layout.name : layout.text;
    const branch = row.branch.length > room / 2 ? `…${row.branch.slice(1 - Math.floor(room / 2))}` : row.branch;
    const text = (row.type === 'span' ? fitName : fit)(row.text, room - branch.length);
    const label =
      paint('dim', branch) + paint(row.style, text) + ' '.repeat(Math.max(room - branch.length - widthOf(text), 0));
    const { offset, marks } = barOf(row, cellAt, layout.bar);
    const numbers = row.type === 'span' ? figures((key) => row[key]) : '';
    return label + numbers + GAP + ' '.repeat(offset) + paint(row.style, marks);
  });
  return [header, ...lines];
}

/** In `execute_tool get_weather` the second word matters more, so the first is shortened first. */
function fitName(name: string, width: number): string {
  const [, kind, rest] = /^([a-z_]{6,20})( .*)$/s.exec(name) ?? [];
  if (!kind || !rest) return fit(name, width);
  return fit(fit(kind, Math.max(width - widthOf(fit(rest, width)), MIN_WIDTH.kind)) + rest, width);
}

function layOut(rows: Row[], columns: number): Layout {
  const spans = rows.filter((row) => row.type === 'span');
  const figures = FIGURES.filter((key) => spans.some((row) => row[key])).map((key) => ({
    key,
    width: spans.reduce((most, row) => Math.max(most, row[key].length), key.length),
  }));
  const figuresWidth = () => figures.reduce((sum, { width }) => sum + GAP.length + width, 0);
  const free = () => columns - figuresWidth() - GAP.length;
  while (figures.length > 1 && free() < MIN_WIDTH.name + MIN_WIDTH.bar) figures.pop();

  const needed = (row: Row) =>
    row.branch.length + widthOf(fit(row.text, columns)) - (row.type === 'note' ? figuresWidth() : 0);
  // A wide screen has room for the whole trace id, and then traces that follow each other line up.
  const wanted = rows.reduce((most, row) => Math.max(most, needed(row)), free() >= 68 ? 38 : MIN_WIDTH.name);
  const name = Math.min(wanted, free() - Math.max(MIN_WIDTH.bar, Math.floor(columns / 5)));
  return { name, figures, text: name + figuresWidth(), bar: free() - name };
}

/** A span is a heavy line, thin until its first chunk. A wait is dotted, and any other event a point. */
function barOf(row: Row, cellAt: (time: number) => number, width: number): { offset: number; marks: string } {
  const offset = Math.min(Math.max(Math.round(cellAt(row.start)), 0), width - 1);
  const cellsUntil = (time: number) => Math.min(Math.max(Math.round(cellAt(time)) - offset, 0), width - offset);

  if (row.type === 'note') {
    return { offset, marks: row.length ? '┄'.repeat(Math.max(cellsUntil(row.start + row.length), 1)) : '•' };
  }
  if (cellAt(row.end) - cellAt(row.start) < 0.5) return { offset, marks: '╸' };
  const cells = Math.max(cellsUntil(row.end), 1);
  const waiting = Math.min(cellsUntil(row.firstChunk ?? row.start), cells - 1);
  return { offset, marks: '─'.repeat(waiting) + '━'.repeat(cells - waiting) };
}

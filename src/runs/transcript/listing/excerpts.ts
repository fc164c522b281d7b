/* Shortens texts for a listing. */
import { highlight } from '../highlight.js';
import type { Part } from '../types.js';

export interface ShownPart extends Part {
  /** How many characters the listing leaves out before `text`, and after it. The file has them. */
  charactersBefore?: number;
  charactersAfter?: number;
}

export interface Limits {
  part: number;
  entry: number;
}

/** The printed size of a line break or an escaped character, and of a part's heading. */
const ESCAPE_SIZE = 7;
const HEADING_SIZE = 80;
const ESCAPED = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/u;

/** The nearest place at or before `at` that is not inside a surrogate pair. */
const boundary = (text: string, at: number) => (at > 0 && (text.codePointAt(at - 1) ?? 0) > 0xffff ? at - 1 : at);

export const around = (text: string, from: number, to: number, context: number): string => {
  const [start, end] = [Math.max(from - context, 0), Math.min(to + context, text.length)].map((at) =>
    boundary(text, at),
  );
  return `${start ? '…' : ''}${text.slice(start, end)}${end === text.length ? '' : '…'}`;
};

/** The offset of each part in its message, for `--offset`. One character stands between two parts. */
export function offsetsOf(parts: readonly Part[]): number[] {
  let offset = 0;
  return parts.map(({ text }) => {
    offset += text.length + 1;
    return offset - text.length - 1;
  });
}

/** The parts from `offset` on, within the limits. `rest` is the offset of the first character that is left out. */
export function clip(parts: readonly Part[], limits: Limits, offset = 0): { parts: ShownPart[]; rest?: number } {
  const offsets = offsetsOf(parts);
  const shown: ShownPart[] = [];
  let room = limits.entry;
  let rest: number | undefined;
  for (const [at, part] of parts.entries()) {
    const [{ text }, start] = [part, offsets[at] as number];
    if (start + text.length < offset) continue;
    if (room <= HEADING_SIZE) return { parts: shown, rest: rest ?? start };
    const from = boundary(text, Math.max(offset - start, 0));
    const allowed = Math.min(limits.part, room);
    let [to, size] = [from, 0];
    while (to < text.length && size < allowed) size += ESCAPED.test(text[to++] as string) ? ESCAPE_SIZE : 1;
    to = boundary(text, to);
    room -= size + HEADING_SIZE;
    const left = { charactersBefore: from || undefined, charactersAfter: text.length - to || undefined };
    shown.push({ ...part, text: text.slice(from, to), ...left });
    if (to < text.length) rest ??= start + to;
  }
  return { parts: shown, rest };
}

/** A changed stretch of text, by its start and end in the old text and in the new. */
export interface Stretch {
  before: [from: number, to: number];
  after: [from: number, to: number];
}

/** Changes that are less than `apart` characters from each other make one stretch. */
export function changedStretches(before: string, after: string, apart: number): Stretch[] {
  const stretches: Stretch[] = [];
  let [was, is] = [0, 0];
  for (const { type, text } of highlight(before, after)) {
    let last = stretches.at(-1);
    if (type !== 'same' && !(last && is - last.after[1] < apart)) {
      last = { before: [was, was], after: [is, is] };
      stretches.push(last);
    }
    if (type !== 'added') was += text.length;
    if (type !== 'removed') is += text.length;
    if (type !== 'same' && last) [last.before[1], last.after[1]] = [was, is];
  }
  return stretches;
}

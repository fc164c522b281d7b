import { diffWordsWithSpace } from 'diff';

/** Above this many edits a diff is slow and hard to read, so the whole text is shown as replaced. */
const MAX_EDITS = 300;

export interface Segment {
  type: 'same' | 'removed' | 'added';
  text: string;
}

/** How many characters two texts share at their start, and at their end. Neither count splits a surrogate pair. */
export function commonEnds(before: string, after: string): { start: number; end: number } {
  const shortest = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shortest && before.charCodeAt(start) === after.charCodeAt(start)) start++;
  if (/[\ud800-\udbff]/.test(before[start - 1] ?? '')) start--;
  while (end < shortest - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  if (/[\udc00-\udfff]/.test(before[before.length - end] ?? '')) end--;
  return { start, end };
}

/** Splits two texts into what they share and what differs. Without `added` the segments make up `before`, and without `removed`, `after`. */
export function highlight(before: string, after: string): Segment[] {
  const { start, end } = commonEnds(before, after);
  const [was, is] = [before.slice(start, before.length - end), after.slice(start, after.length - end)];
  const words = was && is ? diffWordsWithSpace(was, is, { maxEditLength: MAX_EDITS }) : undefined;
  const middle: Segment[] = words?.map(({ value, added, removed }) => ({
    type: added ? 'added' : removed ? 'removed' : 'same',
    text: value,
  })) ?? [
    { type: 'removed', text: was },
    { type: 'added', text: is },
  ];
  const segments: Segment[] = [
    { type: 'same', text: before.slice(0, start) },
    ...middle,
    { type: 'same', text: before.slice(before.length - end) },
  ];
  return segments.filter(({ text }) => text);
}

import { ATTRIBUTE } from '../../telemetry/names.js';
import { figuresOf } from '../figures.js';
import { duration } from '../format.js';
import { scoreOf } from '../model/scores.js';
import { isChainSpan, roleOf, type Span, type SpanEvent } from '../model/span.js';
import type { SpanNode } from '../model/span-tree.js';
import type { Trace } from '../model/trace.js';
import { isUnread } from '../model/unread.js';
import { endingNote, eventNote, firstChunkOf, inferenceMark, isShownByEnding, type Note } from '../notes.js';
import { figuresWith, type Spend, spendsOf } from '../spend.js';
import { CLOCK_ERROR_SECONDS, eventRangeOf } from './event-range.js';
import { MAX_COLUMNS, type Style } from './text.js';

/** Times are seconds since the epoch. */
export type Row = { branch: string; text: string; style: Style; start: number } & (
  | { type: 'span'; end: number; firstChunk?: number; time: string; tokens: string; cost: string }
  | { type: 'note'; length?: number }
);

/** `index` counts the events of its span. */
type NumberedNote = Note & { index: number };

interface Child {
  node: SpanNode<Span>;
  start: number;
  /** All events of the call that this middleware span belongs to, and those that happened during the span. */
  callEvents: readonly SpanEvent[];
  handed: NumberedNote[];
}

/** A trace from top to bottom: each span, then its events and children as they happened, then how it failed. */
export function rowsOf(trace: Pick<Trace, 'roots' | 'calls'>): Row[] {
  const spends = spendsOf(trace);
  const rows: Row[] = [];
  const stack: { item: Note | Child; branch: string; indent: string }[] = trace.roots
    .map((node) => ({ item: { node, start: node.span.start, callEvents: [], handed: [] }, branch: '', indent: '' }))
    .reverse();

  for (let next = stack.pop(); next; next = stack.pop()) {
    const { item, branch, indent } = next;
    if (!('node' in item)) {
      rows.push({ type: 'note', branch, text: item.text, style: item.tone, start: item.start, length: item.length });
      continue;
    }
    rows.push(spanRow(item.node.span, branch, spends.get(item.node.span)));
    const inside = childrenAndNotes(item).concat(endingNote(item.node.span) ?? []);
    const visible = indent.slice(-MAX_COLUMNS);
    for (const [index, each] of inside.reverse().entries()) {
      const [twig, trunk] = index === 0 ? ['└ ', '  '] : ['├ ', '│ '];
      stack.push({ item: each, branch: visible + twig, indent: visible + trunk });
    }
  }
  return rows;
}

/**
 * A call's events are passed down to the middleware that was running, so that a retry appears between its two attempts.
 */
function childrenAndNotes({ node: { span, children }, callEvents, handed }: Child): (Note | Child)[] {
  const own = span.events.flatMap((event, index) =>
    isShownByEnding(span, event) ? [] : { ...eventNote(event), index },
  );
  const [left, unplaced, events] = isChainSpan(span) ? [[...handed], own, callEvents] : [own, [], span.events];
  const takeUntil = (count: number) => left.splice(0, left.filter(({ index }) => index < count).length);

  const placed = children.flatMap((node): (Note | Child)[] => {
    const { from, to } = eventRangeOf(node, left.length > 0 ? events : []);
    const before = takeUntil(from);
    const during = isChainSpan(node.span) ? takeUntil(to) : [];
    return [...before, { node, start: node.span.start, callEvents: events, handed: during }];
  });
  return [...placed, ...left, ...unplaced].sort((a, b) =>
    Math.abs(a.start - b.start) < CLOCK_ERROR_SECONDS ? 0 : a.start - b.start,
  );
}

function spanRow(span: Span, branch: string, spend: Spend | undefined): Row {
  const { name, start, end } = span;
  const score = scoreOf(span);
  const mark = inferenceMark(span);
  const text = (score ? `${name}: ${score}` : name) + (mark ? ` (${mark})` : '');
  // A long trace is printed in parts. Only an agent's own count of calls shows whether this part has all of them.
  const { tokens, cost } = ATTRIBUTE.totalModelCalls in span.attributes ? figuresWith(span, spend) : figuresOf(span);
  const time = span.running ? 'running' : mark === 'requested' ? '' : duration(end - start);
  const firstChunk = firstChunkOf(span);
  return { type: 'span', branch, text, style: styleOf(span), start, end, firstChunk, time, tokens, cost };
}

function styleOf(span: Span): Style {
  if (span.failed) return 'red';
  if (isUnread(span)) return 'yellow';
  const role = roleOf(span);
  if (role === 'agent') return 'magenta';
  if (role === 'tool') return 'blue';
  if (ATTRIBUTE.operation in span.attributes) return 'cyan';
  if (!isChainSpan(span)) return 'plain';
  return span.attributes[ATTRIBUTE.outcome] === 'error' ? 'red' : 'dim';
}

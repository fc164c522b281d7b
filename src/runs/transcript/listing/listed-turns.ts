import { ATTRIBUTE } from '../../../telemetry/names.js';
import { isInferred, roleOf, type Span, textIn } from '../../model/span.js';
import type { Trace } from '../../model/trace.js';
import { hasContent, MessageReader } from '../content.js';
import { turnsOf } from '../turns.js';
import type { Content, Turn } from '../types.js';
import { compareLabels, type Label, spanKey } from './labels.js';

export interface ListedTurn {
  turn: Turn;
  label: Label;
  previous: ListedTurn | undefined;
  /** The turn that carried this one's tool results to the model. */
  next: ListedTurn | undefined;
  /** What the app's tools were given after this turn, and what they returned. */
  toolRuns: Content[];
}

/** In the order of their labels. */
export function listTurns(traces: readonly Trace[], labels: Map<string, Label>): ListedTurn[] {
  const reader = new MessageReader();
  const listed = new Map<Span | undefined, ListedTurn>();
  for (const turn of turnsOf(traces, reader)) {
    const label = labels.get(spanKey(turn.span));
    const previous = listed.get(turn.previous?.span);
    // A file that is still being written may have grown since the labels were read.
    if (!label) continue;
    const each: ListedTurn = { turn, label, previous, next: undefined, toolRuns: [] };
    if (previous && turn.history !== 'none') previous.next ??= each;
    listed.set(turn.span, each);
  }
  for (const { calls } of traces) {
    const askers = new Map<unknown, ListedTurn>();
    for (const { span, agentRun } of calls.toSorted((a, b) => a.span.start - b.span.start)) {
      const asker = listed.get(span);
      if (asker) {
        const asked = asker.turn.output.flatMap(({ parts }) => parts.filter(({ type }) => type === 'call'));
        for (const key of [agentRun, ...asked.flatMap(({ id }) => id ?? [])]) askers.set(key, asker);
      } else if (roleOf(span) === 'tool' && !isInferred(span) && hasContent(reader.read(span))) {
        const id = textIn(span.attributes, ATTRIBUTE.toolCallId);
        ((id && askers.get(id)) || askers.get(agentRun))?.toolRuns.push(reader.read(span));
      }
    }
  }
  return [...listed.values()].sort((a, b) => compareLabels(a.label, b.label));
}

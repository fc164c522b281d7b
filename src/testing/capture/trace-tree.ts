import { printable } from '../../core/util/text.js';
import { isEstimated } from '../../runs/model/span.js';
import { buildSpanTree, type SpanNode } from '../../runs/model/span-tree.js';
import { EVENT } from '../../telemetry/events.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import type { CapturedSpan } from './span-collector.js';

/** Left out so that a tree looks the same whether it was recorded or replayed. Findings have their own matchers. */
const HIDDEN_IN_TREE = new Set<unknown>(['provider', 'replay', EVENT.replayHit, EVENT.replayRecorded, EVENT.finding]);

export function treeOf(spans: readonly CapturedSpan[]): SpanNode<CapturedSpan>[] {
  return buildSpanTree(spans, (span) => span);
}

/** One line for each span, indented under its parent. It has no ids and no times, so every run gives the same text. */
export function drawTree(nodes: readonly SpanNode<CapturedSpan>[], indent = ''): string[] {
  return nodes.flatMap(({ span, children }) => [indent + lineOf(span), ...drawTree(children, `${indent}  `)]);
}

export function lineOf({ name, attributes, events }: CapturedSpan): string {
  const input = attributes[ATTRIBUTE.inputTokens] ?? attributes[ATTRIBUTE.replayedInputTokens];
  const output = attributes[ATTRIBUTE.outputTokens] ?? attributes[ATTRIBUTE.replayedOutputTokens];
  const source = attributes[ATTRIBUTE.source];
  const failure = attributes[ATTRIBUTE.errorType];
  const mark = isEstimated({ attributes }) ? '~' : '';
  const notes = [
    input !== undefined && `${mark}${input} in`,
    output !== undefined && `${mark}${output} out`,
    source !== undefined && !HIDDEN_IN_TREE.has(source) && `from ${source}`,
    failure !== undefined && `error ${failure}`,
    attributes[ATTRIBUTE.outcome] === 'cancelled' && 'cancelled',
    ...events.map((event) => !HIDDEN_IN_TREE.has(event.name) && event.name),
  ].filter(Boolean);
  return printable(notes.length > 0 ? `${name} [${notes.join(', ')}]` : name);
}

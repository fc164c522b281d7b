/* Compares what is new in one turn with what is new in another. */
import { diffArrays } from 'diff';
import { highlight } from '../../../runs/transcript/highlight.js';
import { indentJson } from '../../../runs/transcript/json-text.js';
import type { Message } from '../../../runs/transcript/types.js';
import { speakerOf } from '../conversation/message.js';
import type { SpanNode } from '../state/run-data.js';
import { readTurn } from '../state/turns.js';

interface Entry {
  label: string;
  text: string;
}

export type Pair = [before: Entry | undefined, after: Entry | undefined];

/** Above this many edits an alignment is slow, so entries are paired by their labels only. */
const MAX_EDITS = 200;

/** The ids of calls are left out, since they differ in every run. */
function textOf({ parts, stopped }: Message): string {
  const texts = parts.map(({ type, name, text, isError }) => {
    const prefix = type === 'call' ? `${name} ` : isError ? '(error) ' : type === 'reasoning' ? '(reasoning) ' : '';
    return prefix + indentJson(text);
  });
  return [...texts, ...(stopped ? [`(${stopped})`] : [])].join('\n');
}

/** Compares only the edits. Otherwise a difference between the two runs' prompts would be repeated on every edited turn. */
const editsIn = (before: string, after: string): string =>
  highlight(before, after)
    .flatMap(({ type, text }) => (type === 'same' ? [] : `${type === 'added' ? '+' : '−'} ${text}`))
    .join('\n');

function entriesOf(node: SpanNode | undefined, isFirst: boolean): Entry[] {
  if (!node) return [];
  const { turn } = readTurn(node);
  const isWhole = isFirst || !turn.previous;
  const sent = isWhole ? turn.input : turn.input.filter(({ role }, at) => role === 'gap' || turn.added.includes(at));
  const tools = isWhole ? turn.tools : [];
  return [
    { label: 'model', text: node.span.name.replace(/^\S+ /, '') },
    ...(isWhole ? turn.toolGaps : []).map((text) => ({ label: 'gap', text })),
    ...tools.map(({ name, description = '', schema = '' }) => ({
      label: `tool ${name}`,
      text: `${description}\n${indentJson(schema)}`.trim(),
    })),
    ...(isWhole ? [] : turn.changes).map(({ type, subject, name, before, after }) => ({
      label: `${subject === 'tool' ? `tool ${name}` : subject}, ${type}`,
      text: type === 'edited' ? editsIn(before, after) : after || before,
    })),
    ...sent.map((message) => ({ label: speakerOf(message), text: textOf(message) })),
    ...turn.output.map((message) => ({ label: 'answer', text: textOf(message) })),
    ...node.span.notes.filter(({ tone }) => tone === 'red').map(({ text }) => ({ label: 'error', text })),
  ];
}

export const isSame = ([before, after]: Pair): boolean =>
  before?.label === after?.label && before?.text === after?.text;

export function pairsOf(left: SpanNode | undefined, right: SpanNode | undefined, isFirst: boolean): Pair[] {
  // If only one turn starts a conversation, show both in full. Otherwise its history would look like a difference.
  const isWhole = isFirst || [left, right].some((node) => node && !readTurn(node).turn.previous);
  const [before, after] = [entriesOf(left, isWhole), entriesOf(right, isWhole)];
  const runs = diffArrays(before, after, { comparator: (a, b) => isSame([a, b]), maxEditLength: MAX_EDITS });
  const pairs: Pair[] = [];
  let [removed, added]: [Entry[], Entry[]] = runs ? [[], []] : [before, after];
  const pairByLabel = () => {
    for (const entry of removed) {
      const at = added.findIndex(({ label }) => label === entry.label);
      const skipped = added.splice(0, Math.max(at, 0));
      pairs.push(...skipped.map((each): Pair => [undefined, each]), [entry, at < 0 ? undefined : added.shift()]);
    }
    pairs.push(...added.map((each): Pair => [undefined, each]));
    [removed, added] = [[], []];
  };
  for (const run of runs ?? []) {
    if (run.removed) removed.push(...run.value);
    else if (run.added) added.push(...run.value);
    else {
      pairByLabel();
      pairs.push(...run.value.map((entry): Pair => [entry, entry]));
    }
  }
  pairByLabel();
  return pairs;
}

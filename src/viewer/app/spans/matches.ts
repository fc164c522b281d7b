/* Which spans the search finds. It looks only at text that the page can show and mark. */
import { computed } from '@preact/signals';
import type { Attributes } from '../../../runs/page/data.js';
import type { Message, Tool } from '../../../runs/transcript/types.js';
import { idsIn } from '../state/content.js';
import { ancestorsOf, type RunData, type SpanNode, type Trace } from '../state/run-data.js';
import { shown } from '../state/runs.js';
import { patternFor, searchWords } from '../state/search.js';
import type { TabName } from '../state/selection.js';
import { shortName } from './look.js';

/** A fraction or a hash may contain any short run of digits by chance, so only a long search word matches it. */
const DIGITS_BY_CHANCE = /^(?:-?\d+\.\d+(?:e-?\d+)?|[\da-f]{16,})$/;
const LONG_PART = 8;

/** For each span of a trace, its messages and tools. A message that later turns repeat counts only for its first turn. */
const ownItems = new WeakMap<Trace, { messages: number[]; tools: number[] }[]>();

function ownItemsOf(trace: Trace) {
  const seen = new Set<number>();
  const items =
    ownItems.get(trace) ??
    trace.nodes.map(({ span: { content, isTurn } }) => {
      if (!content) return { messages: [], tools: [] };
      const input = idsIn(trace.run, content.input, isTurn ? seen : undefined);
      const output = idsIn(trace.run, content.output);
      for (const id of isTurn ? output : []) seen.add(id);
      return { messages: [...input, ...output], tools: idsIn(trace.run, content.tools, seen) };
    });
  ownItems.set(trace, items);
  return items;
}

/** Returns a function that names the tab where a span has the word, or `row` if the word is in its row. */
function finderFor(run: RunData, word: string): (node: SpanNode) => TabName | 'row' | undefined {
  const pattern = patternFor(word);
  const has = (text: string | undefined) => text !== undefined && pattern.test(text);
  const remembered = (test: (id: number) => boolean) => {
    const results = new Map<number, boolean>();
    return (id: number) => results.get(id) ?? results.set(id, test(id)).get(id);
  };
  const hasValue = (text: string) =>
    has(text) && (word.length >= LONG_PART || text === word || !DIGITS_BY_CHANCE.test(text));
  const inValue = remembered((id) => hasValue(run.text(id < 0 ? ~id : id)));
  // Attribute names are not searched: nearly every span has the same.
  const inValues = (list: Attributes) => list.some((id, at) => at % 2 === 1 && inValue(id));
  const inMessage = remembered((id) => run.parsed<Message>(id).parts.some(({ name, text }) => has(name) || has(text)));
  const inTool = remembered((id) => Object.values(run.parsed<Tool>(id)).some(has));

  return ({ span, trace, index }) => {
    const own = span.content && ownItemsOf(trace)[index];
    if (has(shortName(span)) || span.notes.some(({ badge }) => has(badge))) return 'row';
    if (own?.messages.some(inMessage)) return span.isTurn ? 'Turn' : 'Call';
    if (own?.tools.some(inTool)) return 'Tools';
    if (span.notes.some(({ text, attributes }) => has(text) || inValues(attributes))) return 'Events';
    const inIds = word.length >= LONG_PART && (has(span.id) || has(trace.id));
    return inIds || has(span.name) || inValues(span.attributes) ? 'Attributes' : undefined;
  };
}

/** The spans that have every word of the search. Undefined while there is no search. */
export const found = computed(() => {
  const { run } = shown.value;
  if (!run || searchWords.value.length === 0) return undefined;
  const finders = searchWords.value.map((word) => finderFor(run, word));
  const matches = new Map<SpanNode, { tab: TabName | undefined }>();
  const [withAncestors, traces] = [new Set<SpanNode>(), new Set<Trace>()];
  for (const trace of run.traces) {
    for (const node of trace.nodes) {
      if (!finders.every((find) => find(node))) continue;
      matches.set(node, { tab: finders.map((find) => find(node)).find((place) => place !== 'row') });
      traces.add(trace);
      withAncestors.add(node);
      for (const ancestor of ancestorsOf(node)) {
        if (withAncestors.has(ancestor)) break;
        withAncestors.add(ancestor);
      }
    }
  }
  return { matches, withAncestors, traces };
});

/* Resolves the ids in the page's data to their texts. */
import type { Attributes, IdList, PageSpan } from '../../../runs/page/data.js';
import type { Content } from '../../../runs/transcript/types.js';
import { allNodes, type RunData, type SpanNode } from './run-data.js';

export function entriesOf(run: RunData, attributes: Attributes): [name: string, value: unknown][] {
  return attributes.flatMap((name, at) => {
    const value = attributes[at + 1] ?? 0;
    return at % 2 === 0 ? [[run.text(name), value < 0 ? run.parsed(~value) : run.text(value)]] : [];
  });
}

/** The ids of a list's items. With `seen`, only those that are not in it, to which they are then added. */
export function idsIn(run: RunData, list: IdList, seen?: Set<number>, ids: number[] = []): number[] {
  for (const id of list) {
    if (seen?.has(id)) continue;
    seen?.add(id);
    if (id < 0) idsIn(run, run.parsed(~id), seen, ids);
    else ids.push(id);
  }
  return ids;
}

const contents = new WeakMap<PageSpan, Content>();

export function contentOf({ span, trace: { run } }: SpanNode): Content {
  const items = <Item>(list: IdList = []) => idsIn(run, list).map((id) => run.parsed<Item>(id));
  const { input, output, tools, toolGaps } = span.content ?? {};
  const content: Content = contents.get(span) ?? {
    input: items(input),
    output: items(output),
    tools: items(tools),
    toolGaps: items(toolGaps),
  };
  contents.set(span, content);
  return content;
}

export const hasAnyContent = (run: RunData): boolean => run.derived(allNodes).some(({ span }) => span.content);

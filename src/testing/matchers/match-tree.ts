import { invalid, knownOptions, list } from '../../core/util/check.js';
import type { SpanNode } from '../../runs/model/span-tree.js';
import type { CapturedSpan } from '../capture/span-collector.js';
import { drawTree, lineOf, treeOf } from '../capture/trace-tree.js';
import { checkExpected, refuseUncapturedContent } from './check-expected.js';
import {
  type Equals,
  type Expected,
  type ExpectedAttributes,
  type ExpectedText,
  given,
  section,
  shown,
  type Verdict,
} from './compare.js';
import { faultsOf } from './search.js';

export interface ExpectedSpanTree {
  /** The span's name, or its whole line in the tree. */
  name: ExpectedText;
  status?: Expected<CapturedSpan['status']>;
  attributes?: ExpectedAttributes;
  /** All of the children, in starting order. Default: none. */
  children?: readonly ExpectedSpanTree[];
}

/** As text, a tree has one span per line, indented under its parent. */
export type ExpectedTree = string | ExpectedSpanTree | readonly ExpectedSpanTree[];

const OWNER = 'toMatchTraceTree';

export function matchTree(equals: Equals, spans: readonly CapturedSpan[], expected: ExpectedTree): Verdict {
  const roots = typeof expected === 'string' ? parseTree(expected) : [expected].flat();
  for (const root of roots) checkTree(`${OWNER}: tree`, root);
  const checkContent = ({ attributes, children = [] }: ExpectedSpanTree) => {
    refuseUncapturedContent(OWNER, attributes, spans);
    children.forEach(checkContent);
  };
  roots.forEach(checkContent);
  const tree = treeOf(spans);
  const fault = firstFault(equals, tree, roots, 'at the top');
  const verdict = fault ? `The trace differs ${fault}.` : 'Expected the trace to differ from the tree, but it matches.';
  return { pass: !fault, message: () => verdict + section('Recorded', drawTree(tree)) };
}

function firstFault(
  equals: Equals,
  actual: readonly SpanNode<CapturedSpan>[],
  expected: readonly ExpectedSpanTree[],
  place: string,
): string | undefined {
  for (const [index, { name, status, attributes, children = [] }] of expected.entries()) {
    const node = actual[index];
    const here = `${place}, span ${index + 1}`;
    if (!node) return `${here}: ${shown(name)} is missing`;
    const line = lineOf(node.span);
    const isLine = typeof name === 'string' && name.endsWith(']') && name !== node.span.name;
    const faults = faultsOf(
      equals,
      isLine ? { ...node.span, name: line } : node.span,
      given({ name, status }),
      attributes,
    );
    if (faults.length > 0) return `${here}: ${faults.join('; ')}`;
    const deeper = firstFault(equals, node.children, children, `under ${shown(node.span.name)}`);
    if (deeper) return deeper;
  }
  const extra = actual[expected.length];
  return extra && `${place}, span ${expected.length + 1}: ${shown(extra.span.name)} was not expected`;
}

/** A line's parent is the nearest one above that is indented less, so any width of indent will do. */
function parseTree(text: string): ExpectedSpanTree[] {
  const top = { indent: -1, children: [] as ExpectedSpanTree[] };
  const above = [top];
  for (const line of text.split('\n').filter((each) => each.trim())) {
    const [indent, children] = [line.search(/\S/), []];
    (above.findLast((parent) => parent.indent < indent) ?? top).children.push({ name: line.trim(), children });
    above.push({ indent, children });
  }
  return top.children;
}

function checkTree(option: string, tree: ExpectedSpanTree): void {
  if (typeof tree !== 'object' || !tree) throw invalid(option, 'indented text or { name, children }', tree);
  knownOptions(option, tree, ['name', 'status', 'attributes', 'children']);
  checkExpected(`${option}.`, tree);
  for (const [index, child] of list(`${option}.children`, tree.children ?? []).entries()) {
    checkTree(`${option}.children[${index}]`, child);
  }
}

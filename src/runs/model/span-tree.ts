export interface SpanNode<Span> {
  span: Span;
  children: SpanNode<Span>[];
}

/**
 * Nests spans under their parents, keeping the order of `spans` among siblings. A span whose parent is missing is a
 * root. `idsOf` makes it work for any span type.
 */
export function buildSpanTree<Span>(
  spans: readonly Span[],
  idsOf: (span: Span) => { spanId: string; parentSpanId?: string },
): SpanNode<Span>[] {
  const nodes = new Map<string | undefined, SpanNode<Span>>(
    spans.map((span) => [idsOf(span).spanId, { span, children: [] }]),
  );
  const roots: SpanNode<Span>[] = [];
  for (const node of nodes.values()) (nodes.get(idsOf(node.span).parentSpanId)?.children ?? roots).push(node);
  return roots;
}

/** Each node before its children, with its parent. It does not recurse, since a file may nest spans to any depth. */
export function* walk<Span>(roots: readonly SpanNode<Span>[]): Generator<[SpanNode<Span>, Span | undefined]> {
  const stack = roots.map((root): [SpanNode<Span>, Span | undefined] => [root, undefined]).reverse();
  for (let next = stack.pop(); next; next = stack.pop()) {
    yield next;
    const [{ span, children }] = next;
    for (const child of children.toReversed()) stack.push([child, span]);
  }
}

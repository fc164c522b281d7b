import type { Overview, PageSpan, PageTrace, PageUpdate } from '../../../runs/page/data.js';
import { patched } from '../../../runs/page/patch.js';

export interface Trace extends Omit<PageTrace, 'spans'> {
  run: RunData;
  /** Each span before its children. */
  nodes: SpanNode[];
}

export interface SpanNode {
  span: PageSpan;
  trace: Trace;
  parent: SpanNode | undefined;
  /** Its place in `trace.nodes`. */
  index: number;
}

/** With more traces than this, they start folded. */
const MAX_OPEN_TRACES = 20;

/** The state of one run, after all the updates so far. */
export class RunData {
  overview!: Overview;
  /** Ordered by start time. */
  traces: Trace[] = [];
  /** The ids of the traces and spans that are folded. */
  readonly folded = new Set<string>();
  readonly #texts = new Map<number, string>();
  readonly #parsed = new Map<number, unknown>();
  #traces = new Map<string, Trace>();
  readonly #derived = new Map<unknown, unknown>();

  /** The first update of a connection replaces all data, and leaves the folds as they are. */
  apply(update: PageUpdate, isFirst: boolean): void {
    const known = this.#traces;
    if (isFirst) {
      this.#traces = new Map();
      this.#texts.clear();
      this.#parsed.clear();
    }
    for (const [id, text] of Object.entries(update.texts)) this.#texts.set(Number(id), text);
    for (const id of update.forgotten) {
      this.#texts.delete(id);
      this.#parsed.delete(id);
    }
    for (const id of update.gone) {
      this.#traces.delete(id);
      this.folded.delete(id);
    }
    const added = update.traces.filter(({ id }) => !known.has(id));
    for (const trace of update.traces) this.#traces.set(trace.id, this.#traceOf(trace));
    if (this.#traces.size > MAX_OPEN_TRACES) for (const { id } of added) this.folded.add(id);
    this.traces = [...this.#traces.values()].sort((a, b) => a.start - b.start);
    this.overview = update.overview;
    this.#derived.clear();
  }

  #traceOf({ spans, ...rest }: PageTrace): Trace {
    const before = this.#traces.get(rest.id)?.nodes.map(({ span }) => span) ?? [];
    const trace: Trace = { ...rest, run: this, nodes: [] };
    const path: SpanNode[] = [];
    trace.nodes = patched(before, spans).map((span, index) => {
      const node = { span, trace, parent: path[span.depth - 1], index };
      path[span.depth] = node;
      return node;
    });
    return trace;
  }

  /** The result of `derive`, which is kept until the next update. */
  derived<Value>(derive: (run: RunData) => Value): Value {
    if (!this.#derived.has(derive)) this.#derived.set(derive, derive(this));
    return this.#derived.get(derive) as Value;
  }

  text(id: number): string {
    return this.#texts.get(id) ?? '';
  }

  /** The value of a text that holds JSON. It is the same object each time. */
  parsed<Value>(id: number): Value {
    if (!this.#parsed.has(id)) this.#parsed.set(id, JSON.parse(this.text(id)));
    return this.#parsed.get(id) as Value;
  }

  /** A link names only the span. */
  find(spanId: string, traceId?: string): SpanNode | undefined {
    for (const trace of traceId === undefined ? this.traces : [this.#traces.get(traceId)]) {
      const node = trace?.nodes.find(({ span }) => span.id === spanId);
      if (node) return node;
    }
    return undefined;
  }
}

export const allNodes = ({ traces }: RunData): SpanNode[] => traces.flatMap(({ nodes }) => nodes);

export function* ancestorsOf(node: SpanNode): Generator<SpanNode> {
  for (let each = node.parent; each; each = each.parent) yield each;
}

/** The span, and all that are below it. */
export function subtreeOf({ trace: { nodes }, span, index }: SpanNode): SpanNode[] {
  let end = index + 1;
  while ((nodes[end]?.span.depth ?? -1) > span.depth) end++;
  return nodes.slice(index, end);
}

import type { RunTotals } from '../model/run.js';
import type { Trace } from '../model/trace.js';
import type { PageTrace, PageUpdate } from './data.js';
import { overviewOf, type RunInfo } from './overview.js';
import { Texts } from './texts.js';
import { pageSpansIn, pageTraceOf, type SentSpans } from './traces.js';

/**
 * Produces one page's updates for a run. The first has everything, and each later one has the overview and the changes.
 * A `Trace` or `Span` that is the same object as in the last update is assumed to be unchanged.
 */
export class PageFeed {
  readonly #texts = new Texts();
  #sent = new Map<string, { trace: Trace; lacksSpans: boolean; spans: SentSpans }>();
  #spansGone = 0;

  update(run: RunTotals, info: RunInfo): PageUpdate {
    const { lacksSpans } = run.summary.totals;
    const before = this.#sent;
    const traces: PageTrace[] = [];
    this.#sent = new Map();
    for (const trace of run.traces) {
      let sent = before.get(trace.traceId);
      if (sent?.trace !== trace || sent.lacksSpans !== lacksSpans) {
        const [changed, spans] = pageTraceOf(trace, sent?.spans ?? new Map(), lacksSpans, this.#texts);
        traces.push(changed);
        sent = { trace, lacksSpans, spans };
      }
      this.#sent.set(trace.traceId, sent);
    }
    const gone = [...before.keys()].filter((id) => !this.#sent.has(id));
    this.#spansGone += gone.reduce((sum, id) => sum + (before.get(id)?.spans.size ?? 0), 0);
    const overview = overviewOf(run, info);
    // A full viewer drops a trace for each new one, and a pass over the whole run each time would delay the new ones.
    const manySpansDropped = this.#spansGone > overview.spanCount / 10;
    if (manySpansDropped) this.#spansGone = 0;
    const allSpans = () => [...this.#sent.values()].flatMap(({ spans }) => pageSpansIn(spans));
    return { overview, traces, gone, ...this.#texts.changes(manySpansDropped, allSpans) };
  }
}

import type { Run } from '../model/run.js';
import type { Trace } from '../model/trace.js';
import type { PageTrace, PageUpdate } from './data.js';
import { overviewOf, type RunInfo } from './overview.js';
import { Texts } from './texts.js';
import { pageSpansIn, pageTraceOf, type SentSpans } from './traces.js';

/**
 * Tells one page about a run. The first update has everything, and each later one the overview and what has changed.
 * A `Trace` or a `Span` that is the same object as in the last update is taken to be unchanged.
 */
export class PageFeed {
  readonly #texts = new Texts();
  #sent = new Map<string, { trace: Trace; lacksSpans: boolean; spans: SentSpans }>();

  update(run: Run, info: RunInfo): PageUpdate {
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
    const allSpans = () => [...this.#sent.values()].flatMap(({ spans }) => pageSpansIn(spans));
    return { overview: overviewOf(run, info), traces, gone, ...this.#texts.changes(gone.length > 0, allSpans) };
  }
}

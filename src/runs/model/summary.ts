import { Findings } from './findings.js';
import { contextOf, isTurn, roleOf, type Span } from './span.js';
import { Totals } from './totals.js';
import { isUnread } from './unread.js';

/** What a run did, spent and wasted, added up span by span. */
export class Summary {
  readonly totals = new Totals();
  readonly findings = new Findings();
  /** The tokens of each of `CONTEXT_PARTS`, in the last model call that has them. */
  lastContext: { tokens: number[]; end: number } | undefined;

  /** `isCall` is false for a span that repeats a call which another span reports. */
  add(span: Span, isCall: boolean): void {
    this.totals.addEvents(span);
    this.findings.add(span);
    if (isUnread(span)) this.totals.addUnreadCall(span);
    if (!isCall) return;
    const role = roleOf(span);
    if (role === 'tool') this.totals.addToolCall(span);
    if (role === 'agent' && span.failed) this.totals.failedAgentRuns++;
    if (role !== 'model') return;

    this.totals.addModelCall(span);
    if (isTurn(span)) this.findings.countModelCall(span);
    const tokens = contextOf(span);
    if (tokens && span.end >= (this.lastContext?.end ?? 0)) this.lastContext = { tokens, end: span.end };
  }

  /** Adds the summary of later spans. */
  merge({ totals, findings, lastContext }: Summary): void {
    this.totals.merge(totals);
    this.findings.merge(findings);
    if (lastContext && lastContext.end >= (this.lastContext?.end ?? 0)) this.lastContext = lastContext;
  }
}

import { markOf, totalCostText } from '../figures.js';
import { short } from '../format.js';
import type { Span } from '../model/span.js';
import { Totals } from '../model/totals.js';
import { isUnread } from '../model/unread.js';

const plus = (sum: number | undefined, value: number | undefined) => (value === undefined ? sum : (sum ?? 0) + value);

/** What the model calls at and below a span took. Unlike an agent's own attributes, it counts replayed calls. */
export class Spend {
  modelCalls = 0;
  inputTokens: number | undefined;
  outputTokens: number | undefined;
  costUsd: number | undefined;
  costIsPartial = false;
  tokensArePartial = false;
  estimatedCalls = 0;

  /** Takes a model call or an unread call. */
  static of(span: Span): Spend {
    const totals = new Totals();
    if (isUnread(span)) totals.addUnreadCall(span);
    else totals.addModelCall(span);
    return new Spend().add(totals);
  }

  add(other: Spend | Totals): this {
    this.modelCalls += other.modelCalls;
    this.inputTokens = plus(this.inputTokens, other.inputTokens);
    this.outputTokens = plus(this.outputTokens, other.outputTokens);
    this.costUsd = plus(this.costUsd, other.costUsd);
    this.costIsPartial ||= other.costIsPartial;
    this.tokensArePartial ||= other.tokensArePartial;
    this.estimatedCalls += other.estimatedCalls;
    return this;
  }

  /** As they are shown. `lacksCalls` says that there may have been more calls than those that were added. */
  figures(lacksCalls: boolean): { tokens: string; cost: string } {
    const { costUsd, estimatedCalls } = this;
    const costIsPartial = this.costIsPartial || (lacksCalls && this.modelCalls > 0);
    const tokens = [this.inputTokens, this.outputTokens].flatMap((count) => (count === undefined ? [] : short(count)));
    return {
      tokens:
        tokens.length > 0 ? markOf(this.tokensArePartial || lacksCalls, estimatedCalls > 0) + tokens.join(' → ') : '',
      cost: costUsd !== undefined || costIsPartial ? totalCostText({ costUsd, costIsPartial, estimatedCalls }) : '',
    };
  }
}

import { ATTRIBUTE } from '../telemetry/names.js';
import { figuresOf, markOf, totalCostText } from './figures.js';
import { short } from './format.js';
import { numberIn, roleOf, type Span } from './model/span.js';
import { walk } from './model/span-tree.js';
import { Totals } from './model/totals.js';
import type { Trace } from './model/trace.js';
import { isUnread } from './model/unread.js';

const plus = (sum: number | undefined, value: number | undefined) => (value === undefined ? sum : (sum ?? 0) + value);

/** The tokens and the cost of the model calls at and below a span. Unlike an agent's own attributes, it counts replayed calls. */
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

/** The spend of each span that has model calls at or below it. The key `undefined` holds the whole trace's spend. */
export function spendsOf({ roots, calls }: Pick<Trace, 'roots' | 'calls'>): Map<Span | undefined, Spend> {
  const counted = new Set(calls.map(({ span }) => span));
  const spends = new Map<Span | undefined, Spend>();
  const add = (to: Span | undefined, spend: Spend) => spends.set(to, (spends.get(to) ?? new Spend()).add(spend));
  for (const [{ span }, parent] of [...walk(roots)].reverse()) {
    if (isUnread(span) || (counted.has(span) && roleOf(span) === 'model')) add(span, Spend.of(span));
    const spend = spends.get(span);
    if (spend) add(parent, spend);
  }
  return spends;
}

/** The tokens and the cost in a span's row. For an agent they are added up from the calls below it. */
export function figuresWith(span: Span, spend: Spend | undefined): { tokens: string; cost: string } {
  const own = figuresOf(span);
  const role = roleOf(span);
  if (role === 'model' && spend?.costIsPartial && !own.cost) return { ...own, cost: 'unknown' };
  const counted = (key: string) => numberIn(span.attributes, key) ?? 0;
  // If the file lacks some of an agent's calls, the totals on its own span are more complete.
  if (role !== 'agent' || !spend || spend.modelCalls < counted(ATTRIBUTE.totalModelCalls)) return own;
  return spend.figures(counted(ATTRIBUTE.totalUnreadCalls) > 0);
}

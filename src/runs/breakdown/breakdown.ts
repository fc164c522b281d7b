/* A run's calls, added up for each value of one attribute. */
import type { Run } from '../model/run.js';
import { roleOf, type Span } from '../model/span.js';
import { walk } from '../model/span-tree.js';
import { Totals } from '../model/totals.js';
import { isUnread } from '../model/unread.js';
import type { Repricing } from './repricing.js';

export interface Group {
  /** Undefined for the calls that lack the attribute, and for the total. */
  value: string | undefined;
  totals: Totals;
  /** The same calls at another model's prices. */
  repriced: Totals;
}

export interface Breakdown {
  attribute: string;
  /** The model whose prices `repriced` uses, if any. */
  otherModel: string | undefined;
  /** The most expensive first. */
  groups: Group[];
  total: Group;
}

/** A call that lacks the attribute inherits it from the nearest enclosing span, such as the app's request span. */
export function breakdownOf(run: Run, attribute: string, repricing?: Repricing): Breakdown {
  const newGroup = (value: string | undefined): Group => {
    const newTotals = () => Object.assign(new Totals(), { lacksSpans: run.summary.totals.lacksSpans });
    return { value, totals: newTotals(), repriced: newTotals() };
  };
  const groups = new Map<string | undefined, Group>();
  const total = newGroup(undefined);
  for (const { roots, calls } of run.traces) {
    const counted = new Set(calls.flatMap(({ span }) => (roleOf(span) === 'model' ? span : [])));
    const values = new Map<Span | undefined, string | undefined>();
    for (const [{ span }, parent] of walk(roots)) {
      const value = textOf(span, attribute) ?? values.get(parent);
      values.set(span, value);
      if (!counted.has(span) && !isUnread(span)) continue;
      const group = groups.get(value) ?? newGroup(value);
      groups.set(value, group);
      const repriced = repricing?.reprice(span);
      for (const each of [group, total]) {
        add(each.totals, span);
        if (repriced) add(each.repriced, repriced);
      }
    }
  }
  const costOf = ({ totals }: Group) => totals.costUsd ?? 0;
  const sorted = [...groups.values()].sort(
    (a, b) => costOf(b) - costOf(a) || b.totals.modelCalls - a.totals.modelCalls,
  );
  return { attribute, otherModel: repricing?.model, groups: sorted, total };
}

function add(totals: Totals, span: Span): void {
  if (isUnread(span)) totals.addUnreadCall(span);
  else totals.addModelCall(span);
}

function textOf({ attributes, service }: Span, attribute: string): string | undefined {
  if (!Object.hasOwn(attributes, attribute)) return attribute === 'service.name' ? service : undefined;
  const value = attributes[attribute];
  return typeof value === 'string' ? value : JSON.stringify(value);
}

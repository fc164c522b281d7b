import type { Usage } from '../../core/model.js';
import type { ModelUsage, SdkMessage } from './messages.js';

const FIELDS = ['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheCreationTokens', 'usd'] as const;

/** As in `Usage`, input includes the cached tokens. */
export type Amounts = Record<(typeof FIELDS)[number], number>;

/** What was spent on each model. */
export type Bill = Map<string, Amounts>;

/** `first`, plus `sign` times each of the parts. */
export function add(first: Amounts | undefined, parts: readonly (Usage & { usd?: number })[], sign = 1): Amounts {
  const sum = (field: keyof Amounts) =>
    parts.reduce((total, part) => total + sign * (part[field] ?? 0), first?.[field] ?? 0);
  return Object.fromEntries(FIELDS.map((field) => [field, sum(field)])) as Amounts;
}

/**
 * Normalises a model name. A bill has the requested name (`us.anthropic.claude-x-v1:0`, `claude-x[1m]`), unlike a
 * response.
 */
export function baseModel(name = ''): string {
  return (/claude-[a-z\d-]+/.exec(name)?.[0] ?? name).replace(/(-\d{8})?(-v\d+|-latest)?$/, '');
}

function billOf(models: Record<string, ModelUsage> = {}): Bill {
  const bill: Bill = new Map();
  for (const [name, used] of Object.entries(models)) {
    const { cacheReadInputTokens: cacheReadTokens = 0, cacheCreationInputTokens: cacheCreationTokens = 0 } = used;
    const inputTokens = (used.inputTokens ?? 0) + cacheReadTokens + cacheCreationTokens;
    const amounts = {
      inputTokens,
      outputTokens: used.outputTokens,
      cacheReadTokens,
      cacheCreationTokens,
      usd: used.costUSD,
    };
    bill.set(baseModel(name), add(bill.get(baseModel(name)), [amounts]));
  }
  return bill;
}

/**
 * Returns a function that gives the spending added by each result. If the SDK does not report it, it is the increase in
 * the running totals. That is unknown for a resumed session's first result, whose totals include earlier sessions.
 */
export function billReader(isResumed: boolean): (result: SdkMessage) => Bill {
  let before: Bill | undefined = isResumed ? undefined : new Map();
  return ({ modelUsage, model_usage_since_last_result: added }) => {
    const [last, totals] = [before, billOf(modelUsage)];
    before = totals;
    if (added || !last) return billOf(added);
    const rise = [...totals].map(([model, now]) => [model, add(now, [last.get(model) ?? {}], -1)] as const);
    // `/clear` resets the totals.
    return rise.some(([, { inputTokens }]) => inputTokens < 0) ? totals : new Map(rise);
  };
}

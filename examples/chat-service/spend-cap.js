import { callOf, ObservingMiddleware } from 'spanchain';

export class BudgetError extends Error {}

/** Refuses a tenant's calls once it has spent `maxUsd`. A real app would keep the ledger in a database. */
export function spendCap(maxUsd) {
  const spent = new Map();
  const tenantOf = (ctx) => callOf(ctx).attributes['tenant.id'];
  const ledger = new ObservingMiddleware((ctx) => ({
    end: () => spent.set(tenantOf(ctx), (spent.get(tenantOf(ctx)) ?? 0) + (callOf(ctx).costUsd ?? 0)),
  }));
  const check = (ctx, next) => {
    if (spent.get(tenantOf(ctx)) >= maxUsd) throw new BudgetError(`${tenantOf(ctx)} has used up its budget`);
    return next(ctx);
  };
  // Without `allFormats`, embeddings, images and audio would skip the check.
  return [{ name: 'spend_cap', traits: { allFormats: true }, process: check, stream: check }, ledger];
}

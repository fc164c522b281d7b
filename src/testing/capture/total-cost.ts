import { warmCacheHits } from '../../runs/model/cache-hits.js';
import { roleOf } from '../../runs/model/span.js';
import { METRICS } from '../../telemetry/metrics/catalogue.js';
import type { Measurement } from '../../telemetry/metrics/in-memory-recorder.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { delegatingCalls, modelCallsIn, runningCause, spanCost, unreadCause, whyCostUnknown } from './blind-spots.js';
import type { CapturedSpan } from './span-collector.js';
import { lineOf } from './trace-tree.js';

/** The cost of each model call. A warm cache hit counts at what it would have cost. */
export function costsOf(spans: readonly CapturedSpan[]): Map<CapturedSpan, number | undefined> {
  const calls = modelCallsIn(spans);
  const delegating = delegatingCalls(spans);
  const hits = new Set(warmCacheHits(calls).filter((hit) => !delegating.has(hit)));
  return new Map(
    calls
      .filter((call) => hits.has(call) || spanCost(call) !== undefined)
      .map((call) => [call, spanCost(call) ?? (call.attributes[ATTRIBUTE.costSaved] as number | undefined)]),
  );
}

/**
 * The total cost of all model calls, or the reason why it is unknown. A partial sum could let a budget test pass
 * falsely.
 */
export function totalCost(
  spans: readonly CapturedSpan[],
  measurements: readonly Measurement[],
): { usd: number } | { unknown: string } {
  const unknown =
    runningCause(spans) ?? unreadCause(spans) ?? untracedCause(spans, measurements) ?? whyCostUnknown(spans);
  if (unknown) return { unknown };
  let usd = 0;
  for (const [call, cost] of costsOf(spans)) {
    if (cost === undefined) {
      return { unknown: `${lineOf(call)} was answered by a warm cache, and has no price or no usage.` };
    }
    usd += cost;
  }
  return { usd };
}

function untracedCause(spans: readonly CapturedSpan[], measurements: readonly Measurement[]): string | undefined {
  const calls = modelCallsIn(spans).length;
  const measured = measurements.filter(
    (each) => each.name === METRICS.callDuration.name && roleOf(each) === 'model',
  ).length;
  if (calls > 0 && calls >= measured) return undefined;
  const what = measured > 0 ? 'a model call has no span' : 'no model call was captured';
  return `${what}. An explicit chain needs a TracingMiddleware.`;
}

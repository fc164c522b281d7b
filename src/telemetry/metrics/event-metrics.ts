import type { Attributes } from '@opentelemetry/api';
import type { CallEvent } from '../../call/listeners.js';
import { warnOnce } from '../../core/diagnostics.js';
import { errorMessage } from '../../core/errors.js';
import type { EventMetric } from '../../core/metric.js';
import { list, nonBlank, oneOf, optional, record } from '../../core/util/check.js';
import { EVENT, EVENT_ATTRIBUTE } from '../events.js';
import { withoutAccountId } from '../model-name.js';
import { isAmount, set } from '../spans/attributes.js';
import { DIMENSION, METRICS } from './catalogue.js';
import type { MetricsRecorder } from './recorder.js';

interface EventMetricMapping {
  metric: EventMetric;
  /** Attributes that the event's name implies. */
  fixed?: Attributes;
  also?: EventMetricMapping;
}

const lookup = (result: string) => ({ metric: METRICS.cacheLookups, fixed: { [DIMENSION.cacheResult]: result } });
const circuit = (state: string) => ({ metric: METRICS.circuitEvents, fixed: { [DIMENSION.circuitState]: state } });

const EVENT_METRICS = new Map<string, EventMetricMapping>([
  [EVENT.cacheHit, lookup('hit')],
  [EVENT.cacheMiss, lookup('miss')],
  [EVENT.cacheCoalesced, lookup('coalesced')],
  [EVENT.cacheBypass, lookup('bypass')],
  [EVENT.retry, { metric: METRICS.retries }],
  [EVENT.rateLimitWait, { metric: { ...METRICS.rateLimitWait, value: EVENT_ATTRIBUTE.rateLimitWait } }],
  [EVENT.rateLimitRejected, { metric: METRICS.rateLimitRejections }],
  [EVENT.timeout, { metric: METRICS.timeouts }],
  [EVENT.circuitOpen, circuit('open')],
  [EVENT.circuitHalfOpen, circuit('half_open')],
  [EVENT.circuitClosed, circuit('closed')],
  [EVENT.circuitRejected, circuit('rejected')],
  [
    EVENT.finding,
    { metric: METRICS.findings, also: { metric: { ...METRICS.wasted, value: EVENT_ATTRIBUTE.findingWasted } } },
  ],
  [EVENT.fallback, { metric: METRICS.fallbacks }],
  [EVENT.fallbackSkipped, { metric: METRICS.fallbackSkips }],
  [EVENT.storeUnavailable, { metric: METRICS.storeFailures }],
]);

/** A bypass with one of these reasons comes after the call's miss, so it does not count as a second lookup. */
const ANSWER_NOT_STORED: unknown[] = ['unstorable', 'unusable', 'fallback', 'declined', 'too_large'];

const MODEL_NAMES = [DIMENSION.requestModel, DIMENSION.fallbackFrom, DIMENSION.fallbackTo];

/** Records the event's own metric, or the built-in one for that event. `ofCall` has the call's attributes. */
export function recordEvent(recorder: MetricsRecorder, { name, attributes, metric }: CallEvent, ofCall: Attributes) {
  const known = { ...ofCall, ...attributes };
  for (const key of MODEL_NAMES) if (typeof known[key] === 'string') known[key] = withoutAccountId(known[key]);
  if (name === EVENT.cacheBypass && ANSWER_NOT_STORED.includes(known[EVENT_ATTRIBUTE.bypassReason])) return;
  const builtIn = EVENT_METRICS.get(name);
  const first: EventMetricMapping | undefined =
    metric !== undefined && isValid(metric) ? { metric, also: builtIn } : builtIn;
  for (let entry = first; entry; entry = entry.also) {
    const value = entry.metric.value ? known[entry.metric.value] : 1;
    if (!isAmount(value)) continue;
    const picked: Attributes = {};
    for (const key of entry.metric.attributes ?? []) set(picked, key, entry.fixed?.[key] ?? known[key]);
    recorder.record(entry.metric, value, picked);
  }
}

/** `emit` never throws, so a mistake in a user's metric gets a warning. */
function isValid(metric: EventMetric): boolean {
  try {
    const { name, kind, attributes } = record('emit: metric', metric);
    nonBlank('emit: metric.name', name);
    oneOf('emit: metric.kind', kind, ['counter', 'histogram']);
    optional(list, 'emit: metric.attributes', attributes);
    return true;
  } catch (mistake) {
    warnOnce(isValid, `${errorMessage(mistake)}. The metric is not recorded.`);
    return false;
  }
}

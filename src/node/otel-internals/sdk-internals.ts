/* What we need from the OpenTelemetry SDK that has no public API. */

import type { HrTime, ProxyTracerProvider, TracerProvider } from '@opentelemetry/api';
import { millisToHrTime } from '@opentelemetry/core';
import type { MetricData, MetricReader, ResourceMetrics, ScopeMetrics } from '@opentelemetry/sdk-metrics';
import type { ReadableSpan, SpanProcessor } from '@opentelemetry/sdk-trace';
import { addSdk1Processor, isSdk1Provider } from './sdk-1.js';

interface ProviderInside {
  _activeSpanProcessor?: { _spanProcessors?: SpanProcessor[] };
}

/** A span processor whose methods are all optional. */
export type SpanWatcher = Partial<SpanProcessor>;

export const asProcessor = (watcher: SpanWatcher): SpanProcessor => ({
  onStart: (span, context) => watcher.onStart?.(span, context),
  onEnd: (span) => watcher.onEnd?.(span),
  forceFlush: async () => watcher.forceFlush?.(),
  shutdown: async () => watcher.shutdown?.(),
});

/** Adds a watcher to a provider that is already built. False if it is not the SDK's. `first` is for our own provider. */
export function addWatcher(provider: TracerProvider, watcher: SpanWatcher, { first = false } = {}): boolean {
  const real = (provider as Partial<ProxyTracerProvider>).getDelegate?.() ?? provider;
  if (isSdk1Provider(real)) {
    addSdk1Processor(real, asProcessor(watcher));
    return true;
  }
  const all = (real as ProviderInside)._activeSpanProcessor;
  if (!all?._spanProcessors) return false;
  // Make a new list, because the current one is the app's own array.
  all._spanProcessors = all._spanProcessors.toSpliced(first ? 0 : all._spanProcessors.length, 0, asProcessor(watcher));
  return true;
}

/** How many milliseconds a span's times are ahead of `performance`'s clock. Undefined if the app gave its start. */
export function clockOffsetOf(span: ReadableSpan): number | undefined {
  const inside = span as { _startTimeProvided?: boolean; _performanceOffset?: number };
  return inside._startTimeProvided ? undefined : inside._performanceOffset;
}

interface MeterInside {
  _instrumentationScope: ScopeMetrics['scope'];
  metricStorageRegistry: {
    getStorages(collector: object): { collect(collector: object, time: HrTime): MetricData | undefined }[];
  };
}

interface ReaderInside {
  _sdkMetricProducer: {
    _sharedState: { resource: ResourceMetrics['resource']; meterSharedStates: Map<string, MeterInside> };
  };
}

/**
 * A synchronous `reader.collect()`, because an exiting process never settles promises. It skips observable instruments.
 */
export function collectNow(reader: MetricReader): ResourceMetrics {
  const collector = (reader as unknown as ReaderInside)._sdkMetricProducer;
  const { resource, meterSharedStates } = collector._sharedState;
  const time = millisToHrTime(Date.now());
  const scopeMetrics = [...meterSharedStates.values()].map((meter) => ({
    scope: meter._instrumentationScope,
    metrics: meter.metricStorageRegistry
      .getStorages(collector)
      .flatMap((storage) => storage.collect(collector, time) ?? []),
  }));
  return { resource, scopeMetrics: scopeMetrics.filter(({ metrics }) => metrics.length > 0) };
}

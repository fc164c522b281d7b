import { context, metrics, propagation, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { CompositePropagator, W3CBaggagePropagator, W3CTraceContextPropagator } from '@opentelemetry/core';
import type { Resource } from '@opentelemetry/resources';
import { MeterProvider, type MetricReader, type ViewOptions } from '@opentelemetry/sdk-metrics';
import { type Sampler, type SpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import load from './load-otel.cjs';

/** If a list is undefined, NodeSDK builds it from the environment. If it is empty, NodeSDK registers no provider. */
interface Parts {
  resource: Resource;
  sampler: Sampler | undefined;
  views: ViewOptions[];
  spanProcessors: SpanProcessor[] | undefined;
  metricReaders: MetricReader[] | undefined;
}

/** The variables that we have already applied to the parts. Any other `OTEL_` variable needs NodeSDK to read it. */
const APPLIED =
  /^OTEL_(?:LOG_LEVEL|SERVICE_NAME|RESOURCE_ATTRIBUTES|[A-Z]+_EXPORTER|(?:EXPORTER_OTLP|BSP|METRIC_EXPORT|INSTRUMENTATION)_\w+)$/;

/** Registers the same providers as NodeSDK. NodeSDK loads every exporter, which slows start-up, so it is used only when needed. */
export function startProviders({ resource, sampler, views, spanProcessors, metricReaders }: Parts): void {
  const hasOtherVariables = Object.keys(process.env).some((name) => /^OTEL_/i.test(name) && !APPLIED.test(name));
  if (!spanProcessors || !metricReaders || hasOtherVariables) {
    const { NodeSDK } = load.sdkNode();
    new NodeSDK({ resource, autoDetectResources: false, sampler, views, spanProcessors, metricReaders }).start();
    return;
  }
  const propagators = [new W3CTraceContextPropagator(), new W3CBaggagePropagator()];
  propagation.setGlobalPropagator(new CompositePropagator({ propagators }));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  if (metricReaders.length > 0)
    metrics.setGlobalMeterProvider(new MeterProvider({ resource, views, readers: metricReaders }));
  if (spanProcessors.length > 0)
    trace.setGlobalTracerProvider(new TracerProvider({ resource, spanProcessors, ...(sampler && { sampler }) }));
}

import { context, metrics, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { OTLPMetricExporter } from '@opentelemetry/exporter-metrics-otlp-http';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';

/** OpenTelemetry's own SDK. Wrangler picks the exporters' builds that send with `fetch`. */
export function startSdk(endpoint) {
  // Each isolate keeps its own totals, which a backend distinguishes by this id.
  const resource = resourceFromAttributes({ 'service.name': 'forecast', 'service.instance.id': crypto.randomUUID() });
  const spans = new BatchSpanProcessor({ exporter: new OTLPTraceExporter({ url: `${endpoint}/v1/traces` }) });
  const reader = new PeriodicExportingMetricReader({
    exporter: new OTLPMetricExporter({ url: `${endpoint}/v1/metrics` }),
  });
  context.setGlobalContextManager(new AsyncLocalStorageContextManager());
  trace.setGlobalTracerProvider(new TracerProvider({ resource, spanProcessors: [spans] }));
  metrics.setGlobalMeterProvider(new MeterProvider({ resource, readers: [reader] }));
}

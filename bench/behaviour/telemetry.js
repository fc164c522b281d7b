/* Starts one subject so that its telemetry stays in memory. `takeSpans` gives the spans that have ended since it was last called. */
import { instrumentationOf, PEERS } from '../peers.js';

export async function startOpenTelemetry(subject) {
  const { AggregationTemporality, InMemoryMetricExporter, PeriodicExportingMetricReader } = await import(
    '@opentelemetry/sdk-metrics'
  );
  const { NodeSDK } = await import('@opentelemetry/sdk-node');
  const spans = [];
  const idle = async () => {};
  const reader = new PeriodicExportingMetricReader({
    exporter: new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE),
  });
  new NodeSDK({
    autoDetectResources: false,
    spanProcessors: [{ onStart() {}, onEnd: (span) => spans.push(span), forceFlush: idle, shutdown: idle }],
    metricReaders: [reader],
    instrumentations: subject in PEERS ? [await instrumentationOf(subject)] : [],
  }).start();
  if (subject === 'spanchain') (await import('../../dist/index.js')).instrument();
  return {
    takeSpans: async () => spans.splice(0),
    async metricNames() {
      const { resourceMetrics } = await reader.collect();
      return resourceMetrics.scopeMetrics.flatMap(({ metrics }) => metrics.map(({ descriptor }) => descriptor.name));
    },
  };
}

/** Sentry needs a DSN to turn itself on, but this transport sends nothing. */
export async function startSentry() {
  const Sentry = await import('@sentry/node');
  const received = { span: [], trace_metric: [] };
  const transport = () => ({
    async send([, items]) {
      for (const [{ type }, payload] of items) received[type]?.push(...payload.items);
      return {};
    },
    flush: async () => true,
  });
  Sentry.init({ dsn: 'http://key@127.0.0.1/1', tracesSampleRate: 1, transport });
  return {
    async takeSpans() {
      await Sentry.flush();
      // Sentry also makes spans for HTTP requests, which say nothing of the model call.
      return received.span.splice(0).filter(({ attributes }) => !attributes['sentry.op']?.value.startsWith('http.'));
    },
    async metricNames() {
      await Sentry.flush();
      return received.trace_metric.map(({ name }) => name);
    },
  };
}

// This file is CommonJS because only `require` is lazy, synchronous and visible to bundlers. Next.js bundles the export
// thread, so each package name must be a literal.
export = {
  traces: {
    'http/json': () => require('@opentelemetry/exporter-trace-otlp-http').OTLPTraceExporter,
    'http/protobuf': () => require('@opentelemetry/exporter-trace-otlp-proto').OTLPTraceExporter,
    grpc: () => require('@opentelemetry/exporter-trace-otlp-grpc').OTLPTraceExporter,
  },
  metrics: {
    'http/json': () => require('@opentelemetry/exporter-metrics-otlp-http').OTLPMetricExporter,
    'http/protobuf': () => require('@opentelemetry/exporter-metrics-otlp-proto').OTLPMetricExporter,
    grpc: () => require('@opentelemetry/exporter-metrics-otlp-grpc').OTLPMetricExporter,
  },
};

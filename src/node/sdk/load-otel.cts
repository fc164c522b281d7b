// This file is CommonJS because only `require` is lazy, synchronous and visible to bundlers. Each of these packages
// takes as long to load as all the rest of the SDK.
export = {
  sdkNode: (): typeof import('@opentelemetry/sdk-node') => require('@opentelemetry/sdk-node'),
  metricExporter: (): typeof import('@opentelemetry/exporter-metrics-otlp-http') =>
    require('@opentelemetry/exporter-metrics-otlp-http'),
};

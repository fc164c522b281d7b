import { variable } from '../settings/settings.js';
import { otlpVariable } from './endpoint.js';

export const MIB = 2 ** 20;

/** Each signal has its own limit, so that a flood of spans cannot crowd out the metrics. */
export const QUEUE_BYTES = { traces: 128 * MIB, metrics: 32 * MIB };

/** By default, a gRPC server accepts 4 MiB, and nginx 1 MiB. */
export const REQUEST_BYTES = 1 * MIB;

/** The most series that one metric gets between two exports. It is the SDK's default. */
export const SERIES_PER_METRIC = 2000;
/** Higher for counters, because their series are small and `metricAttributes` multiplies them. */
export const SERIES_PER_COUNTER = 20_000;

export type Limits = ReturnType<typeof readLimits>;

/** The limits that the standard variables can set. */
export function readLimits() {
  const queueSpans = count('OTEL_BSP_MAX_QUEUE_SIZE') ?? Number.POSITIVE_INFINITY;
  return {
    queueSpans,
    batchSpans: Math.min(count('OTEL_BSP_MAX_EXPORT_BATCH_SIZE') ?? 512, queueSpans),
    batchDelaySeconds: seconds('OTEL_BSP_SCHEDULE_DELAY') ?? 5,
    /** How long a batch is kept for a collector that is down. The default is that of the Collector's own exporters. */
    retrySeconds: seconds('OTEL_BSP_EXPORT_TIMEOUT') ?? 300,
    metricIntervalSeconds: seconds('OTEL_METRIC_EXPORT_INTERVAL') ?? 60,
    metricTimeoutSeconds: seconds('OTEL_METRIC_EXPORT_TIMEOUT') ?? 30,
    /** How long a flush or an ending process waits for a collector's first answer. */
    waitSeconds: seconds(otlpVariable('traces', 'TIMEOUT').name) ?? 1.5,
  };
}

function count(name: string): number | undefined {
  const value = Number(variable(name));
  return value > 0 ? Math.ceil(value) : undefined;
}

function seconds(name: string): number | undefined {
  const milliseconds = count(name);
  return milliseconds && milliseconds / 1000;
}

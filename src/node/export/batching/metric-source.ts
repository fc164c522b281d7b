import { isDeepStrictEqual } from 'node:util';
import { ExportResultCode } from '@opentelemetry/core';
import {
  AggregationTemporality,
  type MetricReader,
  PeriodicExportingMetricReader,
  type PushMetricExporter,
  type ResourceMetrics,
} from '@opentelemetry/sdk-metrics';
import { guard } from '../../../core/diagnostics.js';
import { collectNow } from '../../otel-internals/sdk-internals.js';
import load from '../../sdk/load-otel.cjs';
import { variable } from '../../settings/settings.js';
import { type Limits, SERIES_PER_COUNTER, SERIES_PER_METRIC } from '../limits.js';
import { type PlainPoint, type PlainResource, packPoints } from './items.js';

/** All of one thread's metrics at one moment. */
export interface MetricReading {
  resource: PlainResource;
  points: PlainPoint[];
}

/** Reads the metrics with the SDK's reader, and hands each reading over as plain data. */
export class MetricSource {
  readonly reader: MetricReader;
  readonly #onReading: (reading: MetricReading) => void;
  #last: PlainPoint[] = [];

  constructor(onReading: (reading: MetricReading) => void, limits: Limits) {
    this.#onReading = onReading;
    this.reader = new PeriodicExportingMetricReader({
      exportIntervalMillis: limits.metricIntervalSeconds * 1000,
      exportTimeoutMillis: Math.min(limits.metricTimeoutSeconds, limits.metricIntervalSeconds) * 1000,
      cardinalityLimits: { default: SERIES_PER_METRIC, counter: SERIES_PER_COUNTER },
      exporter: {
        // The reader keeps the process alive until it gets a result, so report success now. The queue tracks the real
        // result.
        export: (metrics, done) => {
          guard('queueing metrics', () => this.#send(readingOf(metrics)));
          done({ code: ExportResultCode.SUCCESS });
        },
        forceFlush: async () => {},
        shutdown: async () => {},
        ...preferences(),
      },
    });
  }

  /** Takes a reading without the event loop. With delta temporality, no later reading repeats its increments. */
  read(): MetricReading {
    return readingOf(collectNow(this.reader));
  }

  /** Hands over what has been recorded since the last reading, without the event loop. */
  flush(): void {
    const reading = this.read();
    if (!repeats(reading.points, this.#last)) this.#send(reading);
  }

  #send(reading: MetricReading): void {
    this.#last = reading.points;
    this.#onReading(reading);
  }
}

function readingOf(metrics: ResourceMetrics): MetricReading {
  const { attributes, schemaUrl } = metrics.resource;
  return { resource: { attributes, schemaUrl }, points: packPoints(metrics) };
}

/** The temporality and aggregation that the variables ask for, as an exporter that sends nothing reads them. */
function preferences(): Pick<PushMetricExporter, 'selectAggregation' | 'selectAggregationTemporality'> {
  const names = ['TEMPORALITY_PREFERENCE', 'DEFAULT_HISTOGRAM_AGGREGATION'];
  if (!names.some((name) => variable(`OTEL_EXPORTER_OTLP_METRICS_${name}`))) return {};
  const exporter = new (load.metricExporter().OTLPMetricExporter)();
  return {
    selectAggregation: (type) => exporter.selectAggregation(type),
    selectAggregationTemporality: (type) => exporter.selectAggregationTemporality(type),
  };
}

/** True if `points` are all running totals that have not changed since `earlier`. */
function repeats(points: PlainPoint[], earlier: PlainPoint[]): boolean {
  const values = (of: PlainPoint[]) => of.map(({ point }) => point.value);
  return (
    points.every(({ metric }) => metric.aggregationTemporality === AggregationTemporality.CUMULATIVE) &&
    isDeepStrictEqual(values(points), values(earlier))
  );
}

import type { Attributes, Meter, MeterProvider } from '@opentelemetry/api';
import { INSTRUMENTATION_SCOPE, registered } from '../../core/otel.js';
import { knownOptions, withMethods } from '../../core/util/check.js';
import { cacheSeriesKeys } from './otel-internals/series-keys.js';
import { DESTINATION, type Metric, type MetricsRecorder } from './recorder.js';

export interface OtelRecorderOptions {
  /** Default: the globally registered provider, looked up for each measurement. */
  meterProvider?: MeterProvider;
}

type Instrument = (value: number, attributes: Attributes) => void;

const NO_PROVIDER = {};

/** Records measurements to OpenTelemetry. You can create it before the SDK starts. */
export class OtelRecorder implements MetricsRecorder {
  readonly #given: MeterProvider | undefined;
  #bound: { provider: MeterProvider; meter: Meter; instruments: Map<string, Instrument> } | undefined;

  constructor(options: OtelRecorderOptions = {}) {
    const { meterProvider } = knownOptions('OtelRecorder', options, ['meterProvider']);
    this.#given = meterProvider && withMethods('OtelRecorder: meterProvider', meterProvider, ['getMeter']);
  }

  /** @internal */
  get [DESTINATION](): object {
    return this.#provider ?? NO_PROVIDER;
  }

  record(metric: Metric, value: number, attributes: Attributes): void {
    const provider = this.#provider;
    if (!provider) return;
    // A meter stays with the provider that it came from, so a new provider needs new instruments.
    if (this.#bound?.provider !== provider) {
      this.#bound = { provider, meter: provider.getMeter(INSTRUMENTATION_SCOPE), instruments: new Map() };
    }
    const { meter, instruments } = this.#bound;
    let instrument = instruments.get(metric.name);
    if (!instrument) {
      instrument = createInstrument(meter, metric);
      instruments.set(metric.name, instrument);
    }
    instrument(value, attributes);
  }

  async flush(): Promise<void> {
    await (this.#provider as { forceFlush?(): Promise<void> } | undefined)?.forceFlush?.();
  }

  get #provider(): MeterProvider | undefined {
    return this.#given ?? registered().metrics;
  }
}

function createInstrument(meter: Meter, { name, kind, unit, description, buckets }: Metric): Instrument {
  if (kind === 'counter') {
    const counter = meter.createCounter(name, { unit, description });
    cacheSeriesKeys(counter);
    return (value, attributes) => counter.add(value, attributes);
  }
  const advice = { explicitBucketBoundaries: buckets && [...buckets] };
  const histogram = meter.createHistogram(name, { unit, description, advice });
  cacheSeriesKeys(histogram);
  return (value, attributes) => histogram.record(value, attributes);
}

import type { Attributes } from '@opentelemetry/api';
import type { Metric, MetricsRecorder } from './recorder.js';

export interface Measurement {
  readonly name: string;
  readonly value: number;
  readonly attributes: Attributes;
}

/** Keeps every measurement, for tests. It grows until `clear()`. */
export class InMemoryRecorder implements MetricsRecorder {
  /** In the order recorded. */
  readonly measurements: Measurement[] = [];

  record({ name }: Metric, value: number, attributes: Attributes): void {
    this.measurements.push({ name, value, attributes: { ...attributes } });
  }

  /** The values recorded under `name` that have all of the given attributes. */
  values(name: string, attributes: Attributes = {}): number[] {
    const wanted = Object.entries(attributes);
    return this.measurements
      .filter((each) => each.name === name && wanted.every(([key, value]) => each.attributes[key] === value))
      .map(({ value }) => value);
  }

  clear(): void {
    this.measurements.length = 0;
  }
}

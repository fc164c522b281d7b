import type { Attributes } from '@opentelemetry/api';
import type { Metric } from '../../core/metric.js';

export type { Metric };

/** Where measurements go. An error in a recorder never fails the call. */
export interface MetricsRecorder {
  /** Do not change `attributes`: other recorders get the same object. */
  record(metric: Metric, value: number, attributes: Attributes): void;
  flush?(): Promise<void>;
}

/** Recorders with the same value here write to the same destination, so a call is reported to only one of them. */
export const DESTINATION = Symbol.for('spanchain.destination');

export function destinationOf(recorder: MetricsRecorder): object {
  return (recorder as { [DESTINATION]?: object })[DESTINATION] ?? recorder;
}

export interface Metric {
  readonly name: string;
  readonly kind: 'histogram' | 'counter';
  /** A UCUM unit, as in OpenTelemetry: `s`, `{token}`… */
  readonly unit: string;
  readonly description: string;
  /** A histogram's bucket boundaries. */
  readonly buckets?: readonly number[];
}

/** A metric that `emit` records for an event. */
export interface EventMetric extends Metric {
  /**
   * Which attributes the metric gets. Choose from the event's attributes, and the call's `gen_ai.agent.name`,
   * `gen_ai.provider.name` and `gen_ai.request.model`. Default: none.
   */
  readonly attributes?: readonly string[];
  /** The key of the event's attribute that holds the value to record. Default: each event counts 1. */
  readonly value?: string;
}

export type StatsDDialect = 'statsd' | 'dogstatsd' | 'telegraf';

/** Separate from the recorder, so that a setting can be validated without loading a StatsD client. */
export const DIALECTS: readonly StatsDDialect[] = ['statsd', 'dogstatsd', 'telegraf'];

import { DIMENSION, METRICS } from '../../src/telemetry/metrics/catalogue.js';
import { OPERATION } from '../../src/telemetry/names.js';

type MetricKey = keyof typeof METRICS;
export type Dimension = keyof typeof DIMENSION;

/** Grafana's names for the dashboard's whole time range and for one step of a graph. */
export type Window = '$__range' | '$__interval';

/** How far before a window we look for its starting value. A process that is silent for longer counts as new. */
const LOOKBACK = '1h';

const VARIABLES = { agent: '$agent', requestModel: '$model' } as const;

export const label = (dimension: Dimension) => DIMENSION[dimension].replaceAll('.', '_');

/** The name that Prometheus gives to a metric that it gets over OTLP. */
export function seriesName(metric: MetricKey, part: 'count' | 'sum' | 'bucket' = 'count'): string {
  const { name, unit, kind } = METRICS[metric];
  return `${name.replaceAll('.', '_')}${unit === 's' ? '_seconds' : ''}_${kind === 'counter' ? 'total' : part}`;
}

/** A selection of one metric's series. The dashboard's variables filter it, if the metric has their attributes. */
export class Selection {
  readonly #metric: MetricKey;
  readonly #matchers: ReadonlyMap<Dimension, string>;

  constructor(metric: MetricKey, matchers?: ReadonlyMap<Dimension, string>) {
    this.#metric = metric;
    const variables = (['agent', 'requestModel'] as const).filter((dimension) => this.#has(dimension));
    this.#matchers = matchers ?? new Map(variables.map((dimension) => [dimension, `=~"${VARIABLES[dimension]}"`]));
  }

  /** Replaces any earlier matcher on that dimension, including a variable's. */
  where(dimension: Dimension, operator: '=' | '=~' | '!~', value: string): Selection {
    return new Selection(this.#metric, new Map([...this.#matchers, [dimension, `${operator}"${value}"`]]));
  }

  /** A counter's increase in the window, or the number of values that a histogram recorded in it. */
  total(window: Window, ...by: Dimension[]): string {
    return this.#gain('count', window, this.#labels(by));
  }

  /** Like `total`, split by the attribute that the "Split by" variable names. Its values are in the label `value`. */
  byOwnAttribute(window: Window): string {
    const split = `label_join(${this.#gain('count', window, ['$attribute'])}, "value", "", "$attribute")`;
    return `label_replace(${split}, "value", "not set", "value", "")`;
  }

  /** The sum of the values that a histogram recorded in the window. */
  sum(window: Window, ...by: Dimension[]): string {
    return this.#gain('sum', window, this.#labels(by));
  }

  /** The comparison drops the NaN of a window with no values. */
  quantile(quantile: number, window: Window, ...by: Dimension[]): string {
    return `histogram_quantile(${quantile}, ${this.#gain('bucket', window, ['le', ...this.#labels(by)])}) >= 0`;
  }

  /**
   * `increase()` gives 0 for a script that exported once, and extrapolates for the rest. This subtracts each series'
   * value before the window from its last value in it. A series that is new, or was reset, counts in full.
   */
  #gain(part: 'count' | 'sum' | 'bucket', window: Window, by: string[]): string {
    const matchers = [...this.#matchers].map(([dimension, test]) => `${this.#labels([dimension])}${test}`);
    const series = `${seriesName(this.#metric, part)}{${['job=~"$service"', ...matchers].join(', ')}}`;
    const last = `last_over_time(${series}[${window}])`;
    const before = `last_over_time(${series}[${LOOKBACK}] offset ${window})`;
    return `sum${by.length > 0 ? ` by (${by.join(', ')}) ` : ''}((${last} - ${before} >= 0) or ${last})`;
  }

  #labels(dimensions: Dimension[]): string[] {
    const missing = dimensions.find((dimension) => !this.#has(dimension));
    if (missing) throw new Error(`${METRICS[this.#metric].name} has no attribute ${DIMENSION[missing]}`);
    return dimensions.map(label);
  }

  #has(dimension: Dimension): boolean {
    return (METRICS[this.#metric].attributes as readonly string[]).includes(DIMENSION[dimension]);
  }
}

export const select = (metric: MetricKey) => new Selection(metric);

export const modelCalls = select('callDuration').where('operation', '!~', `${OPERATION.agent}|${OPERATION.tool}`);

/** These calls name no model, so the model variable must not hide them. */
export const callsOf = (scope: 'agent' | 'tool') =>
  select('callDuration').where('operation', '=', OPERATION[scope]).where('requestModel', '=~', '.*');

/** A part with no series yet counts as 0, not as unknown. If the whole is 0, there is no value. */
export const share = (part: string, whole: string) => `(${part} or 0 * ${whole}) / (${whole} > 0)`;

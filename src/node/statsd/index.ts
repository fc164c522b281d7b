import type { Attributes } from '@opentelemetry/api';
import { StatsD } from 'hot-shots';
import { reportFault } from '../../core/diagnostics.js';
import { invalid, knownOptions, nonBlank, oneOf, optional, withMethods } from '../../core/util/check.js';
import { type Server, serverOf } from '../../core/util/server.js';
import { firstCharacters } from '../../core/util/text.js';
import type { Metric, MetricsRecorder } from '../../telemetry/metrics/recorder.js';
import { DIALECTS, type StatsDDialect } from './dialects.js';

export type { StatsDDialect };

/** The client methods that we use. A hot-shots client has them. */
export interface StatsDClient {
  timing(name: string, value: number, tags: Record<string, string>): unknown;
  increment(name: string, value: number, tags: Record<string, string>): unknown;
  histogram(name: string, value: number, tags: Record<string, string>): unknown;
}

export interface StatsDRecorderOptions {
  /** Default: `udp://127.0.0.1:8125`. It may name the dialect: `udp://host:8125?dialect=dogstatsd`. */
  url?: string;
  /** Default: `statsd`. */
  dialect?: StatsDDialect;
  /** A prefix for each metric's name. */
  prefix?: string;
  /** Your own client, instead of `url`. You are responsible for flushing and closing it. */
  client?: StatsDClient;
}

const OWNER = 'StatsDRecorder';
const MAX_TAG_CHARACTERS = 200;

/** Only DogStatsD can tell a colon in a tag's value from its own syntax. */
const UNSAFE: Record<StatsDDialect, RegExp> = {
  statsd: /[^\p{L}\p{N}_./-]/gu,
  dogstatsd: /[^\p{L}\p{N}_./:-]/gu,
  telegraf: /[^\p{L}\p{N}_./-]/gu,
};

/**
 * Sends each measurement as one StatsD line, with its attributes as tags. Durations are timers, in milliseconds.
 *
 * @example
 * instrument({ recorder: new StatsDRecorder({ url: 'udp://127.0.0.1:8125', dialect: 'dogstatsd' }) });
 */
export class StatsDRecorder implements MetricsRecorder {
  readonly #dialect: StatsDDialect;
  readonly #prefix: string;
  readonly #client: StatsDClient;
  readonly #own: StatsD | undefined;

  constructor(options: StatsDRecorderOptions = {}) {
    const { url, dialect, prefix, client } = knownOptions(OWNER, options, ['url', 'dialect', 'prefix', 'client']);
    if (client !== undefined && url !== undefined) throw invalid(`${OWNER}: url`, 'omitted when client is given', url);
    const address = addressOf(url ?? 'udp://127.0.0.1');
    const named = String(dialect ?? address.dialect ?? 'statsd').toLowerCase();
    this.#dialect = oneOf(`${OWNER}: dialect`, named as StatsDDialect, DIALECTS);
    this.#prefix = optional(nonBlank, `${OWNER}: prefix`, prefix)?.trim().replace(/\.?$/, '.') ?? '';
    this.#own = client === undefined ? connect(address, this.#dialect) : undefined;
    this.#client = withMethods(`${OWNER}: client`, this.#own ?? (client as StatsDClient), [
      'timing',
      'increment',
      'histogram',
    ]);
  }

  record({ name, kind, unit }: Metric, value: number, attributes: Attributes): void {
    const stat = (this.#prefix + name).replace(UNSAFE.statsd, '_');
    const tags: Record<string, string> = {};
    for (const [key, tag] of Object.entries(attributes)) {
      if (tag === undefined || tag === '') continue;
      const text = firstCharacters(String(tag), MAX_TAG_CHARACTERS);
      tags[key.replace(UNSAFE.statsd, '_')] = text.replace(UNSAFE[this.#dialect], '_');
    }
    // Telegraf truncates each increment to an integer, which would make every call free.
    const needsFractions = this.#dialect === 'telegraf' && unit === '{USD}';
    if (kind === 'counter' && !needsFractions) this.#client.increment(stat, value, tags);
    else if (unit === 's') this.#client.timing(stat, Math.round(value * 1e6) / 1e3, tags);
    // Plain StatsD treats a histogram as a counter, but its timer type is a histogram of any number.
    else if (this.#dialect === 'statsd') this.#client.timing(stat, value, tags);
    else this.#client.histogram(stat, value, tags);
  }

  /** Resolves once all that was recorded has been handed to the network. */
  flush(): Promise<void> {
    return new Promise((resolve) => (this.#own ? this.#own.flush(() => resolve()) : resolve()));
  }
}

interface Address extends Server {
  dialect: string | undefined;
}

function addressOf(given: string): Address {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url?.protocol !== 'udp:' || !url.hostname || url.port === '0') {
    throw invalid(`${OWNER}: url`, 'a URL such as udp://127.0.0.1:8125', given);
  }
  return { ...serverOf(url, 8125), dialect: url.searchParams.get('dialect') ?? undefined };
}

function connect({ address: host, port }: Address, dialect: StatsDDialect): StatsD {
  // Otherwise Datadog's environment variables would turn on extensions that corrupt the lines for other servers.
  const datadog = dialect === 'dogstatsd';
  return new StatsD({
    host,
    port,
    cacheDns: true,
    telegraf: dialect === 'telegraf',
    datadog,
    includeDataDogTags: datadog,
    includeDatadogTelemetry: false,
    errorHandler: (fault) => reportFault('sending to StatsD', fault),
  });
}

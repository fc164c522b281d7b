import { invalid, oneOf } from '../../core/util/check.js';
import { maskUrl } from '../../core/util/text.js';
import { DIALECTS } from '../statsd/dialects.js';

/** Turns the trimmed text of a variable into its value, or throws with the name, the rule and the text. */
type Parser<T> = (name: string, text: string) => T;

const TRUE = ['true', '1', 'yes', 'on'];
const FALSE = ['false', '0', 'no', 'off'];

const yesOrNo: Parser<boolean> = (name, text) => {
  if (![...TRUE, ...FALSE].includes(text.toLowerCase())) throw invalid(name, 'true or false', text);
  return TRUE.includes(text.toLowerCase());
};

const asTyped: Parser<string> = (_name, text) => text;

const aboveZero: Parser<number> = (name, text) => {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw invalid(name, 'a number above 0', text);
  return value;
};

const count: Parser<number> = (name, text) => {
  if (!/^\d{1,15}$/.test(text)) throw invalid(name, 'a whole number, 0 or more', text);
  return Number(text);
};

const turn: Parser<number> = (name, text) => {
  if (!/^0*[1-9]\d{0,14}$/.test(text)) throw invalid(name, 'the number of a turn, counted from 1', text);
  return Number(text);
};

function url(example: string, ...protocols: string[]): Parser<string> {
  return (name, text) => {
    const parsed = URL.canParse(text) ? new URL(text) : undefined;
    if (!parsed?.hostname || parsed.port === '0' || !protocols.includes(parsed.protocol)) {
      throw invalid(name, `a URL like ${example}`, maskUrl(text));
    }
    return parsed.href;
  };
}

const statsdUrl: Parser<string> = (name, text) => {
  const href = url('udp://host:8125', 'udp:')(name, text);
  const dialect = new URL(href).searchParams.get('dialect')?.toLowerCase();
  if (dialect !== undefined) oneOf<string>(`${name}: dialect`, dialect, DIALECTS);
  return href;
};

/** Every `SPANCHAIN_*` variable. The CLI makes its flags and its help from this table. */
export const SETTINGS = {
  print: { name: 'SPANCHAIN_PRINT', parse: yesOrNo, help: 'Print each trace on stderr' },
  save: {
    name: 'SPANCHAIN_SAVE',
    parse: asTyped,
    takes: 'file',
    help: 'Save the spans, for show and diff',
  },
  record: { name: 'SPANCHAIN_RECORD', parse: asTyped, takes: 'file', help: 'Record the model calls and tool calls' },
  replay: {
    name: 'SPANCHAIN_REPLAY',
    parse: asTyped,
    takes: 'file',
    help: 'Answer model and tool calls from a recording',
  },
  liveFrom: {
    name: 'SPANCHAIN_LIVE_FROM',
    parse: turn,
    takes: 'turn',
    help: 'Call the real model from this turn on',
  },
  chainSpans: { name: 'SPANCHAIN_CHAIN_SPANS', parse: yesOrNo, help: 'Add a span for each middleware and attempt' },
  explain: { name: 'SPANCHAIN_EXPLAIN', parse: yesOrNo, help: 'Report what model calls waste, and why' },
  inferAgents: { name: 'SPANCHAIN_INFER_AGENTS', parse: yesOrNo, help: 'Infer agent runs and tool calls. Default: on' },
  metricAttributes: {
    name: 'SPANCHAIN_METRIC_ATTRIBUTES',
    parse: (_name: string, text: string): string[] => text.match(/[^\s,]+/g) ?? [],
    takes: 'keys',
    help: 'Split tokens and cost by these attributes',
  },
  pricesFile: { name: 'SPANCHAIN_PRICES_FILE', parse: asTyped, takes: 'file', help: 'Add prices from a JSON file' },
  streamUsage: { name: 'SPANCHAIN_STREAM_USAGE', parse: yesOrNo, help: 'Ask any host for token usage in streams' },
  propagate: { name: 'SPANCHAIN_PROPAGATE', parse: yesOrNo, help: 'Send traceparent to providers' },
  cacheTtlSeconds: {
    name: 'SPANCHAIN_CACHE_TTL_SECONDS',
    parse: aboveZero,
    takes: 'n',
    help: 'Cache answers for n seconds',
  },
  cacheDir: {
    name: 'SPANCHAIN_CACHE_DIR',
    parse: asTyped,
    takes: 'folder',
    help: 'Cache answers on disk, by default for a week',
  },
  cacheScope: {
    name: 'SPANCHAIN_CACHE_SCOPE',
    parse: asTyped,
    takes: 'name',
    help: 'Keep cached answers when the API key changes',
  },
  maxRetries: { name: 'SPANCHAIN_MAX_RETRIES', parse: count, takes: 'n', help: 'Retry a failed call up to n times' },
  maxPerSecond: {
    name: 'SPANCHAIN_MAX_PER_SECOND',
    parse: aboveZero,
    takes: 'n',
    help: 'Start at most n calls a second',
  },
  redisUrl: {
    name: 'SPANCHAIN_REDIS_URL',
    parse: url('redis://host:6379', 'redis:', 'rediss:'),
    takes: 'url',
    help: 'Keep the cache and the rate limit in Redis',
  },
  statsdUrl: {
    name: 'SPANCHAIN_STATSD_URL',
    parse: statsdUrl,
    takes: 'url',
    help: 'Send metrics to StatsD as well',
  },
  config: {
    name: 'SPANCHAIN_CONFIG',
    parse: asTyped,
    takes: 'file',
    help: "A module that exports instrument()'s options",
  },
} as const;

export type Settings = { [Key in keyof typeof SETTINGS]?: ReturnType<(typeof SETTINGS)[Key]['parse']> };

export const isReplayWanted = ({ record, replay, liveFrom }: Settings): boolean =>
  Boolean(record ?? replay ?? liveFrom);

/** A variable without the space around it. Empty counts as unset. */
export function variable(name: string, env = process.env): string | undefined {
  return env[name]?.trim() || undefined;
}

export function sdkDisabled(): boolean {
  return variable('OTEL_SDK_DISABLED')?.toLowerCase() === 'true';
}

export function readSettings(env = process.env): Settings {
  return Object.fromEntries(
    Object.entries(SETTINGS).flatMap(([key, { name, parse }]) => {
      const text = variable(name, env);
      return text === undefined ? [] : [[key, parse(name, text)]];
    }),
  );
}

export const EXPORTERS = {
  traces: ['otlp', 'console', 'zipkin', 'none'],
  metrics: ['otlp', 'console', 'prometheus', 'none'],
};

export type Signal = keyof typeof EXPORTERS;
export const SIGNALS: readonly Signal[] = ['traces', 'metrics'];

/** The names in `OTEL_TRACES_EXPORTER` or `OTEL_METRICS_EXPORTER`. */
export function exportersOf(signal: Signal, env = process.env): string[] {
  const names = variable(`OTEL_${signal.toUpperCase()}_EXPORTER`, env) ?? '';
  return names.toLowerCase().match(/[^\s,]+/g) ?? ['otlp'];
}

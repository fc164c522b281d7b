import type { Attributes } from '@opentelemetry/api';
import { appWide, type Scope } from '../call/scope.js';
import { callable, flag, invalid, optional, positiveInteger, withMethods } from '../core/util/check.js';
import { checkPrices, type Prices } from './cost/own-prices.js';
import { loadPricesFile, mergePrices, pricesIn } from './cost/prices-file.js';
import { loadExplain } from './findings/loader.js';
import { checkMetricAttributes } from './metrics/own-attributes.js';
import type { MetricsRecorder } from './metrics/recorder.js';

/** The argument of a `captureContent` function. */
export interface EndedCall {
  outcome: 'ok' | 'error' | 'cancelled';
  /** `chat`, `execute_tool`, `invoke_agent`, `score`… */
  operation: string;
  /** Empty outside of any agent. */
  agentName: string;
  /** The attributes from `withAttributes`, plus `gen_ai.conversation.id`. */
  attributes: Attributes;
  /** The finish reason, for a model call. */
  finishReason?: string;
}

export interface TracingOptions {
  /**
   * Puts messages, tool arguments and results, and error messages on spans. A function decides per call, when the call
   * ends. Default: off, unless the environment turns it on.
   */
  captureContent?: boolean | ((call: EndedCall) => boolean);
  /**
   * Gets each piece of captured or logged text, and returns the text to record. If it throws, no content is recorded.
   */
  redact?: (text: string) => string;
  /** The size limit of each captured attribute, at least 256. Default: 65,536. */
  maxContentBytes?: number;
  /** Breaks down each model call's input tokens, and reports findings about wasted cost. Default: off. */
  explain?: boolean;
  /** Infers agent runs and tool calls from the requests, if no code declares them. Default: on. */
  inferAgents?: boolean;
  /** Opens a span for each middleware and each attempt. Default: off. */
  chainSpans?: boolean;
  /** Your own prices, which override the bundled price list. */
  prices?: Prices;
  /** A JSON file of prices in the same shape. It is read once, and `prices` overrides it. */
  pricesFile?: string | URL;
}

export interface MetricsOptions {
  /** Default: `new OtelRecorder()`. */
  recorder?: MetricsRecorder | readonly MetricsRecorder[];
  /** Records the time between a stream's chunks, at the cost of one measurement per chunk. Default: off. */
  timePerChunk?: boolean;
  /** Keys from `withAttributes` to add to the token and cost counters. Each key may have up to 1,000 values. */
  metricAttributes?: readonly string[];
  /** Your own prices, which override the bundled price list. */
  prices?: Prices;
  /** A JSON file of prices in the same shape. It is read once, and `prices` overrides it. */
  pricesFile?: string | URL;
}

export type TelemetryOptions = TracingOptions & MetricsOptions;

export const TRACING_OPTIONS = [
  'captureContent',
  'redact',
  'maxContentBytes',
  'explain',
  'inferAgents',
  'chainSpans',
  'prices',
  'pricesFile',
] as const;
export const METRICS_OPTIONS = ['recorder', 'timePerChunk', 'metricAttributes', 'prices', 'pricesFile'] as const;

const MIN_CONTENT_BYTES = 256;

export function checkTelemetryOptions(owner: string, options: TelemetryOptions): void {
  for (const name of ['explain', 'inferAgents', 'chainSpans', 'timePerChunk'] as const)
    optional(flag, `${owner}: ${name}`, options[name]);
  if (options.explain) void loadExplain();
  if (typeof options.captureContent !== 'function') optional(flag, `${owner}: captureContent`, options.captureContent);
  optional(checkMetricAttributes, `${owner}: metricAttributes`, options.metricAttributes);
  optional(callable, `${owner}: redact`, options.redact);
  const bytes = optional(positiveInteger, `${owner}: maxContentBytes`, options.maxContentBytes);
  if (bytes && bytes < MIN_CONTENT_BYTES)
    throw invalid(`${owner}: maxContentBytes`, `${MIN_CONTENT_BYTES} or more`, bytes);
  for (const recorder of recordersOf(options) ?? []) withMethods(`${owner}: recorder`, recorder, ['record']);
  optional(checkPrices, `${owner}: prices`, options.prices);
  optional(loadPricesFile, `${owner}: pricesFile`, options.pricesFile);
}

export function recordersOf({ recorder }: MetricsOptions): readonly MetricsRecorder[] | undefined {
  return recorder === undefined ? undefined : [recorder].flat();
}

/** Merges two sets of options. `near` wins, except that the prices and the redactions of both apply. */
export function mergeTelemetryOptions(near: TelemetryOptions, far: TelemetryOptions): TelemetryOptions {
  const [first, second] = [near.redact, far.redact];
  return {
    captureContent: near.captureContent ?? far.captureContent,
    redact: first && second && first !== second ? (text) => second(first(text)) : (first ?? second),
    maxContentBytes: near.maxContentBytes ?? far.maxContentBytes,
    explain: near.explain ?? far.explain,
    inferAgents: near.inferAgents ?? far.inferAgents,
    chainSpans: near.chainSpans ?? far.chainSpans,
    timePerChunk: near.timePerChunk ?? far.timePerChunk,
    metricAttributes: near.metricAttributes ?? far.metricAttributes,
    recorder: near.recorder ?? far.recorder,
    prices: mergePrices(pricesIn(near), pricesIn(far)),
  };
}

/**
 * Returns a function that merges `options` over the current app-wide options. Its result is cached until those change.
 */
export function withAppWide<T>(
  options: TelemetryOptions,
  derive: (merged: TelemetryOptions) => T,
): (scope: Scope) => T {
  let last: { from: TelemetryOptions; value: T } | undefined;
  return ({ capture }) => {
    if (capture) return derive(mergeTelemetryOptions(capture.options, mergeTelemetryOptions(options, appWide.options)));
    if (last?.from !== appWide.options) {
      last = { from: appWide.options, value: derive(mergeTelemetryOptions(options, appWide.options)) };
    }
    return last.value;
  };
}

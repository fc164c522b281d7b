import { invalid, knownOptions, positive } from '../../core/util/check.js';
import { printable } from '../../core/util/text.js';
import { isEstimated } from '../../runs/model/span.js';
import { EVENT } from '../../telemetry/events.js';
import type { FindingKind } from '../../telemetry/findings/finding.js';
import { METRICS } from '../../telemetry/metrics/catalogue.js';
import type { InMemoryRecorder, Measurement } from '../../telemetry/metrics/in-memory-recorder.js';
import type { CapturedSpan } from '../capture/span-collector.js';
import { isTelemetry, type Telemetry } from '../capture/telemetry.js';
import { costsOf } from '../capture/total-cost.js';
import { drawTree, lineOf, treeOf } from '../capture/trace-tree.js';
import { type CalledToolsOptions, type ExpectedToolCall, matchCalledTools } from './called-tools.js';
import { eventDoubt, metricDoubt, spanDoubt } from './cannot-tell.js';
import { refuseUncapturedContent, refuseUnknownName } from './check-expected.js';
import { type Expected, type ExpectedAttributes, type ExpectedText, section, shown } from './compare.js';
import { type ExpectedFinding, matchFinding, matchNoFindings } from './findings.js';
import { type ExpectedTree, matchTree } from './match-tree.js';
import { search } from './search.js';

export interface ExpectedItems {
  attributes?: ExpectedAttributes;
  /** How many must match. Default: one or more. */
  count?: Expected<number>;
}

export interface ExpectedMetric extends ExpectedItems {
  /** The sum of the matching measurements. */
  sum?: Expected<number>;
  /** The values of the matching measurements, in the order recorded. */
  values?: Expected<readonly Expected<number>[]>;
}

export interface ExpectedSpan extends ExpectedItems {
  kind?: Expected<CapturedSpan['kind']>;
  status?: Expected<CapturedSpan['status']>;
  /** The name of the parent span. */
  parent?: ExpectedText;
}

export interface ExpectedSpanEvent extends ExpectedItems {
  /** The name of the span that has the event. */
  span?: ExpectedText;
}

export interface TelemetryMatchers {
  /** Works on a capture or an `InMemoryRecorder`. */
  toHaveMetric(name: ExpectedText, expected?: ExpectedMetric): void;
  toHaveSpan(name: ExpectedText, expected?: ExpectedSpan): void;
  toHaveSpanEvent(name: ExpectedText, expected?: ExpectedSpanEvent): void;
  /** By default, expects exactly these calls, in starting order. */
  toHaveCalledTools(calls: readonly ExpectedToolCall[], options?: CalledToolsOptions): void;
  toHaveFinding(kind: FindingKind, expected?: ExpectedFinding): void;
  toHaveNoFindings(options?: { ignore?: readonly FindingKind[] }): void;
  /** Expects every span, each under its parent and in starting order. */
  toMatchTraceTree(tree: ExpectedTree): void;
  /** Fails if the cost of any model call is unknown, under `.not` too. */
  toCostLessThan(usd: number): void;
}

const METRIC_NAMES = Object.values(METRICS).map(({ name }) => name);

/**
 * For `expect.extend` in Jest and similar runners. An invalid assertion throws, because `.not` would turn a failure
 * into a pass.
 */
export const matchers: {
  [Name in keyof TelemetryMatchers]: (
    this: { equals(actual: unknown, expected: unknown): boolean },
    received: unknown,
    ...args: Parameters<TelemetryMatchers[Name]>
  ) => { pass: boolean; message(): string };
} = {
  toHaveMetric(received, name, options = {}) {
    const matcher = 'toHaveMetric';
    const candidates = isTelemetry(received) ? received.metrics.measurements : measurementsOf(received);
    refuseUnknownName(matcher, name, METRIC_NAMES, candidates);
    return search(this.equals, {
      matcher,
      noun: 'metric',
      candidates,
      name,
      options: knownOptions(matcher, options, ['attributes', 'count', 'sum', 'values']),
      totalsOf(found) {
        const values = found.map(({ value }) => value);
        return { values, sum: values.reduce((sum, value) => sum + value, 0) };
      },
      doubt: () => (isTelemetry(received) ? metricDoubt(this.equals, received, name, options) : undefined),
      recorded: () => listMeasurements(candidates, name),
    });
  },

  toHaveSpan(received, name, options = {}) {
    const matcher = 'toHaveSpan';
    const telemetry = captureOf(matcher, received);
    const { spans } = telemetry;
    refuseUncapturedContent(matcher, options?.attributes, spans);
    const names = new Map<unknown, string>(spans.map((span) => [span.spanId, span.name]));
    return search(this.equals, {
      matcher,
      noun: 'span',
      candidates: spans.map((span) => ({ ...span, parent: names.get(span.parentSpanId) })),
      name,
      options: knownOptions(matcher, options, ['attributes', 'count', 'kind', 'status', 'parent']),
      doubt: () => spanDoubt(telemetry, name),
      recorded: () => drawTree(treeOf(spans)),
    });
  },

  toHaveSpanEvent(received, name, options = {}) {
    const matcher = 'toHaveSpanEvent';
    const telemetry = captureOf(matcher, received);
    const { events } = telemetry;
    refuseUnknownName(matcher, name, Object.values(EVENT), events);
    return search(this.equals, {
      matcher,
      noun: 'span event',
      candidates: events,
      name,
      options: knownOptions(matcher, options, ['attributes', 'count', 'span']),
      doubt: () => eventDoubt(this.equals, telemetry, name),
      recorded: () => events.map((event) => `${printable(event.name)} on ${shown(event.span)} ${listed(event)}`.trim()),
    });
  },

  toHaveCalledTools(received, calls, options = {}) {
    return matchCalledTools(this.equals, captureOf('toHaveCalledTools', received).spans, calls, options);
  },

  toHaveFinding(received, kind, options = {}) {
    return matchFinding(this.equals, captureOf('toHaveFinding', received), kind, options);
  },

  toHaveNoFindings(received, options = {}) {
    return matchNoFindings(captureOf('toHaveNoFindings', received), options);
  },

  toMatchTraceTree(received, tree) {
    return matchTree(this.equals, captureOf('toMatchTraceTree', received).spans, tree);
  },

  toCostLessThan(received, usd) {
    const telemetry = captureOf('toCostLessThan', received);
    positive('toCostLessThan: the limit in US dollars', usd);
    const cost = telemetry.costUsd();
    const pass = cost < usd;
    const wanted = pass ? `of ${dollars(usd)} or more` : `below ${dollars(usd)}`;
    const calls = Array.from(costsOf(telemetry.spans), ([span, own = 0]) => `${dollars(own)} ${lineOf(span)}`);
    const actual = telemetry.spans.some(isEstimated) ? `~${dollars(cost)}, based on estimated usage` : dollars(cost);
    return {
      pass,
      message: () => `Expected a cost ${wanted}, but it is ${actual}.${section('Recorded', calls)}`,
    };
  },
};

function captureOf(matcher: string, received: unknown): Telemetry {
  if (isTelemetry(received)) return received;
  throw invalid(`${matcher}: the value in expect()`, 'the result of `await captureTelemetry()`', received);
}

function measurementsOf(received: unknown): readonly Measurement[] {
  const measurements = (received as InMemoryRecorder | undefined)?.measurements;
  if (Array.isArray(measurements)) return measurements;
  const rule = 'the result of `await captureTelemetry()` or an InMemoryRecorder';
  throw invalid('toHaveMetric: the value in expect()', rule, received);
}

/** Lists the requested metric's measurements in full, and only a count for each other metric. */
function listMeasurements(all: readonly Measurement[], asked: unknown): string[] {
  const own = all.filter(({ name }) => name === asked);
  const others = new Set(all.map(({ name }) => name).filter((name) => name !== asked));
  return [
    ...own.map((each) => `${printable(each.name)} ${each.value} ${listed(each)}`.trim()),
    ...[...others].map((other) => `${printable(other)} × ${all.filter(({ name }) => name === other).length}`),
  ];
}

function listed({ attributes }: Pick<Measurement, 'attributes'>): string {
  return Object.keys(attributes).length > 0 ? shown(attributes) : '';
}

function dollars(usd: number): string {
  return `$${usd.toLocaleString('en-US', { maximumSignificantDigits: 6 })}`;
}

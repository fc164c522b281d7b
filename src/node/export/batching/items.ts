/* Spans and metric points as plain data, because only plain data can be encoded and passed to another thread. */
import type { HrTime, Link, SpanContext, TraceState } from '@opentelemetry/api';
import { hrTimeDuration } from '@opentelemetry/core';
import type { Resource } from '@opentelemetry/resources';
import type { MetricData, ResourceMetrics, ScopeMetrics } from '@opentelemetry/sdk-metrics';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';

export type PlainResource = Pick<Resource, 'attributes' | 'schemaUrl'>;
type PlainContext = [traceId: string, spanId: string, traceFlags: number, isRemote?: boolean, traceState?: string];

/** A tuple, because field names would take up a third of the queue. */
export type PlainSpan = [
  name: string,
  kind: ReadableSpan['kind'],
  context: PlainContext,
  parent: PlainContext | undefined,
  times: [start: HrTime, end: HrTime],
  status: ReadableSpan['status'],
  attributes: ReadableSpan['attributes'],
  events: ReadableSpan['events'],
  links: (Omit<Link, 'context'> & { context: PlainContext })[],
  scope: ReadableSpan['instrumentationScope'],
  dropped: [attributes: number, events: number, links: number],
];

/** The points of one metric share their `scope` and `metric` objects, and encoding keeps that so. */
export interface PlainPoint {
  scope: ScopeMetrics['scope'];
  metric: Omit<MetricData, 'dataPoints'>;
  point: MetricData['dataPoints'][number];
}

export type Item = PlainSpan | PlainPoint;

const packContext = ({ traceId, spanId, traceFlags, isRemote, traceState }: SpanContext): PlainContext => [
  traceId,
  spanId,
  traceFlags,
  isRemote,
  traceState?.serialize(),
];

/** Exporters only ever serialize a trace state. */
const unpackContext = ([traceId, spanId, traceFlags, isRemote, state]: PlainContext): SpanContext => ({
  traceId,
  spanId,
  traceFlags,
  isRemote,
  traceState: state ? ({ serialize: () => state } as TraceState) : undefined,
});

export const packSpan = (span: ReadableSpan): PlainSpan => [
  span.name,
  span.kind,
  packContext(span.spanContext()),
  span.parentSpanContext && packContext(span.parentSpanContext),
  [span.startTime, span.endTime],
  span.status,
  span.attributes,
  span.events,
  span.links.map((link) => ({ ...link, context: packContext(link.context) })),
  span.instrumentationScope,
  [span.droppedAttributesCount, span.droppedEventsCount, span.droppedLinksCount],
];

export function unpackSpan(resource: PlainResource, span: PlainSpan): ReadableSpan {
  const [name, kind, context, parent, times, status, attributes, events, links, scope, dropped] = span;
  return {
    name,
    kind,
    spanContext: () => unpackContext(context),
    parentSpanContext: parent && unpackContext(parent),
    startTime: times[0],
    endTime: times[1],
    duration: hrTimeDuration(...times),
    ended: true,
    status,
    attributes,
    events,
    links: links.map((link) => ({ ...link, context: unpackContext(link.context) })),
    resource: resource as Resource,
    instrumentationScope: scope,
    droppedAttributesCount: dropped[0],
    droppedEventsCount: dropped[1],
    droppedLinksCount: dropped[2],
  };
}

export function packPoints({ scopeMetrics }: ResourceMetrics): PlainPoint[] {
  return scopeMetrics.flatMap(({ scope, metrics }) =>
    metrics.flatMap(({ dataPoints, ...metric }) => dataPoints.map((point) => ({ scope, metric, point }))),
  );
}

export function unpackPoints(resource: PlainResource, points: PlainPoint[]): ResourceMetrics {
  const scopeMetrics = groupBy(points, 'scope').map(([scope, ofScope]) => ({
    scope,
    metrics: groupBy(ofScope, 'metric').map(
      ([metric, ofMetric]) => ({ ...metric, dataPoints: ofMetric.map(({ point }) => point) }) as MetricData,
    ),
  }));
  return { resource: resource as Resource, scopeMetrics };
}

function groupBy<T, Key extends keyof T>(all: T[], key: Key): [T[Key], T[]][] {
  const groups = new Map<T[Key], T[]>();
  for (const each of all) {
    const group = groups.get(each[key]);
    if (group) group.push(each);
    else groups.set(each[key], [each]);
  }
  return [...groups];
}

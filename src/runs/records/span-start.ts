/* The record of a span's start. It shows the viewer what is running, and is all that a killed process leaves of an open span. */
import { parseJson } from '../../core/util/text.js';
import { ATTRIBUTE, OPERATION } from '../../telemetry/names.js';
import type { Span, Values } from '../model/span.js';
import { objectOf, textOf } from '../read/fields.js';
import { scopeLine } from './scope-line.js';

export const START_SCOPE = 'spanchain.start';

export interface SpanStart {
  /** The id of the process or thread. */
  writer: string;
  span: Span;
}

export function startLine({ writer, span }: SpanStart): string {
  const { traceId, spanId, parentSpanId, name, service, client, start, attributes } = span;
  const json = JSON.stringify({ traceId, spanId, parentSpanId, name, service, client, start, attributes });
  return scopeLine(START_SCOPE, Object.entries({ writer, span: json }));
}

/** Undefined if the record is damaged. */
export function spanStartOf(record: Values): SpanStart | undefined {
  const fields = objectOf(parseJson(textOf(record.span) ?? ''));
  const [writer, traceId, spanId] = [record.writer, fields.traceId, fields.spanId].map(textOf);
  const { start } = fields;
  if (!writer || !traceId || !spanId || typeof start !== 'number') return undefined;
  const span: Span = {
    traceId,
    spanId,
    parentSpanId: textOf(fields.parentSpanId),
    name: textOf(fields.name) ?? '',
    service: textOf(fields.service),
    client: fields.client === true,
    start,
    end: start,
    running: true,
    failed: false,
    statusMessage: undefined,
    attributes: objectOf(fields.attributes),
    events: [],
  };
  // An inferred run is named after its service just after it starts.
  if (span.name === OPERATION.agent && span.service && !span.service.startsWith('unknown_service')) {
    span.name += ` ${span.service}`;
    span.attributes[ATTRIBUTE.agent] = span.service;
  }
  return { writer, span };
}

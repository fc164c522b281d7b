import type { Span, Values } from '../model/span.js';
import { isObject, numberOf, objectOf, objectsIn, textOf } from './fields.js';

const CLIENT = ['3', 'SPAN_KIND_CLIENT'];
const ERROR = ['2', 'STATUS_CODE_ERROR'];

/** The spans of an OTLP export request. */
export function otlpSpans(request: Values): Span[] {
  return objectsIn(request.resourceSpans).flatMap(({ resource, scopeSpans }) => {
    const named = objectsIn(objectOf(resource).attributes).find(({ key }) => key === 'service.name');
    const service = textOf(plainValue(named?.value));
    return objectsIn(scopeSpans).flatMap(({ spans }) => objectsIn(spans).map((span) => spanOf(span, service)));
  });
}

/** The records that the request has in place of spans. */
export function otlpRecords(request: Values): { scope: unknown; fields: Values }[] {
  return objectsIn(request.resourceSpans)
    .flatMap(({ scopeSpans }) => objectsIn(scopeSpans).map(({ scope }) => objectOf(scope)))
    .filter(({ name }) => textOf(name)?.startsWith('spanchain.'))
    .map(({ name, attributes }) => ({ scope: name, fields: valuesOf(attributes) }));
}

const seconds = (nanoseconds: unknown) => numberOf(nanoseconds) / 1e9;
/** OTLP allows hexadecimal digits in either case. */
const idOf = (id: unknown) => textOf(id)?.toLowerCase();

function spanOf(span: Values, service: string | undefined): Span {
  const status = objectOf(span.status);
  return {
    traceId: idOf(span.traceId) ?? '',
    spanId: idOf(span.spanId) ?? '',
    parentSpanId: idOf(span.parentSpanId),
    name: textOf(span.name) ?? '',
    service,
    client: CLIENT.includes(String(span.kind)),
    start: seconds(span.startTimeUnixNano),
    end: seconds(span.endTimeUnixNano),
    failed: ERROR.includes(String(status.code)),
    statusMessage: textOf(status.message),
    attributes: valuesOf(span.attributes),
    lostAttributes: numberOf(span.droppedAttributesCount) > 0,
    lostEvents: numberOf(span.droppedEventsCount) > 0,
    events: objectsIn(span.events).map(({ name, timeUnixNano, attributes }) => ({
      name: textOf(name) ?? '',
      time: seconds(timeUnixNano ?? span.startTimeUnixNano),
      attributes: valuesOf(attributes),
    })),
  };
}

export function valuesOf(pairs: unknown): Values {
  const values: Values = {};
  for (const { key, value } of objectsIn(pairs)) {
    const plain = plainValue(value);
    if (typeof key === 'string' && key !== '__proto__' && plain !== undefined) values[key] = plain;
  }
  return values;
}

export function plainValue(value: unknown): unknown {
  if (!isObject(value)) return undefined;
  // As a number, a long id would be rounded.
  if (typeof value.intValue === 'string' && Math.abs(Number(value.intValue)) > Number.MAX_SAFE_INTEGER)
    return value.intValue;
  const number = value.intValue ?? value.doubleValue;
  if (number !== undefined) return numberOf(number);
  if (isObject(value.arrayValue)) return objectsIn(value.arrayValue.values).map(plainValue);
  if (isObject(value.kvlistValue)) return valuesOf(value.kvlistValue.values);
  return value.stringValue ?? value.boolValue ?? value.bytesValue ?? (value.intValue === null ? Number.NaN : undefined);
}

/*
 * Besides spans, a saved run contains records. Each is an OTLP export request with no spans, whose scope has the
 * record's fields as attributes. Other tools read such a line as empty.
 */

type Value = string | number | boolean | readonly Value[];

function anyValue(value: Value): object {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'object') return { arrayValue: { values: value.map(anyValue) } };
  return typeof value === 'number' ? { intValue: value } : { boolValue: value };
}

export function scopeLine(name: string, fields: Iterable<[string, Value | undefined]>): string {
  const attributes = [...fields].flatMap(([key, value]) =>
    value === undefined ? [] : { key, value: anyValue(value) },
  );
  const scopeSpans = [{ scope: { name, attributes }, spans: [] }];
  return `${JSON.stringify({ resourceSpans: [{ resource: { attributes: [] }, scopeSpans }] })}\n`;
}

import protobuf from 'protobufjs/light.js';

const one = (id: number, type: string) => ({ id, type });
const many = (id: number, type: string) => ({ id, type, rule: 'repeated' });
const message = (fields: Record<string, protobuf.IField>) => ({ fields });

const VALUES = {
  stringValue: one(1, 'string'),
  boolValue: one(2, 'bool'),
  intValue: one(3, 'int64'),
  doubleValue: one(4, 'double'),
  arrayValue: one(5, 'ArrayValue'),
  kvlistValue: one(6, 'KeyValueList'),
  bytesValue: one(7, 'bytes'),
};

/** The fields of OTLP that the viewer reads, under the names that they have in OTLP's JSON. */
const OTLP = protobuf.Root.fromJSON({
  nested: {
    AnyValue: { fields: VALUES, oneofs: { value: { oneof: Object.keys(VALUES) } } },
    ArrayValue: message({ values: many(1, 'AnyValue') }),
    KeyValueList: message({ values: many(1, 'KeyValue') }),
    KeyValue: message({ key: one(1, 'string'), value: one(2, 'AnyValue') }),
    Resource: message({ attributes: many(1, 'KeyValue') }),

    traces: message({ resourceSpans: many(1, 'ResourceSpans') }),
    ResourceSpans: message({ resource: one(1, 'Resource'), scopeSpans: many(2, 'ScopeSpans') }),
    ScopeSpans: message({ spans: many(2, 'Span') }),
    Span: message({
      traceId: one(1, 'bytes'),
      spanId: one(2, 'bytes'),
      parentSpanId: one(4, 'bytes'),
      name: one(5, 'string'),
      kind: one(6, 'int32'),
      startTimeUnixNano: one(7, 'fixed64'),
      endTimeUnixNano: one(8, 'fixed64'),
      attributes: many(9, 'KeyValue'),
      droppedAttributesCount: one(10, 'uint32'),
      events: many(11, 'Event'),
      droppedEventsCount: one(12, 'uint32'),
      status: one(15, 'Status'),
    }),
    Event: message({ timeUnixNano: one(1, 'fixed64'), name: one(2, 'string'), attributes: many(3, 'KeyValue') }),
    Status: message({ message: one(2, 'string'), code: one(3, 'int32') }),

    logs: message({ resourceLogs: many(1, 'ResourceLogs') }),
    ResourceLogs: message({ scopeLogs: many(2, 'ScopeLogs') }),
    ScopeLogs: message({ logRecords: many(2, 'LogRecord') }),
    LogRecord: message({
      timeUnixNano: one(1, 'fixed64'),
      body: one(5, 'AnyValue'),
      attributes: many(6, 'KeyValue'),
      traceId: one(9, 'bytes'),
      spanId: one(10, 'bytes'),
      observedTimeUnixNano: one(11, 'fixed64'),
      eventName: one(12, 'string'),
    }),
  },
});

const IDS = ['traceId', 'spanId', 'parentSpanId'];

/** Decodes an export request into the form of OTLP's JSON. Throws if the bytes are something else. */
export function decodeRequest(signal: 'traces' | 'logs', bytes: Uint8Array): unknown {
  const type = OTLP.lookupType(signal);
  return withHexIds(type.toObject(type.decode(bytes), { longs: String, bytes: String }));
}

/** OTLP's JSON has ids in hexadecimal, where protobuf's own JSON has base64. */
function withHexIds(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  for (const [key, field] of Object.entries(value)) {
    if (IDS.includes(key)) Reflect.set(value, key, Buffer.from(field, 'base64').toString('hex'));
    else if (key !== 'attributes') withHexIds(field);
  }
  return value;
}

/** The body of an error response, a `google.rpc.Status`. Its `message` has the same field number as in a span's status. */
export const encodeRefusal = (text: string): Uint8Array => OTLP.lookupType('Status').encode({ message: text }).finish();

import { toUSVString } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import type { Signal } from '../../settings/settings.js';
import type { Item, PlainResource } from './items.js';

/** The spans or metric points of one request. Encoded, they have a known size and are off the JavaScript heap. */
export interface Batch {
  signal: Signal;
  count: number;
  data: Uint8Array;
}

export interface Payload {
  resource: PlainResource;
  items: Item[];
}

export function encode(signal: Signal, { resource: { attributes, schemaUrl }, items }: Payload): Batch {
  return { signal, count: items.length, data: serialize({ resource: { attributes, schemaUrl }, items }) };
}

export function decode({ data }: Batch): Payload {
  return wellFormed(deserialize(data)) as Payload;
}

/** Replaces lone surrogates in any key or value, in place. Some backends reject a whole request for one. */
function wellFormed(value: unknown): unknown {
  if (typeof value === 'string') return toUSVString(value);
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) value[index] = wellFormed(value[index]);
  } else if (isRecord(value)) {
    for (const key of Object.keys(value)) {
      const goodKey = toUSVString(key);
      value[goodKey] = wellFormed(value[key]);
      if (goodKey !== key) delete value[key];
    }
  }
  return value;
}

/** What OTLP's JSON puts around a value, and around a key. Protobuf takes less. */
const VALUE_BYTES = 20;
const KEY_BYTES = 20;

/** About how many bytes `value` takes in a request, JSON's escapes apart. */
export function wireBytes(value: unknown): number {
  if (typeof value === 'string') return VALUE_BYTES + Buffer.byteLength(value);
  let bytes = VALUE_BYTES;
  if (Array.isArray(value)) for (const each of value) bytes += wireBytes(each);
  else if (isRecord(value)) for (const key in value) bytes += KEY_BYTES + key.length + wireBytes(value[key]);
  else if (ArrayBuffer.isView(value)) bytes += value.byteLength;
  return bytes;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !ArrayBuffer.isView(value);
}

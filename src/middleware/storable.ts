import { types } from 'node:util';

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** Values that JSON cannot represent are written as `{ $type, value }`. Later releases must still read this format. */
const TAG = '$type';

const VIEWS = {
  Uint8Array,
  Uint8ClampedArray,
  Uint16Array,
  Uint32Array,
  Int8Array,
  Int16Array,
  Int32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
};

/**
 * Converts the value to JSON that `fromStorable` can restore. Throws a TypeError for values that cannot be restored: a
 * function, a symbol, a class instance or a cycle.
 */
export function toStorable(value: unknown): Json {
  return encode(value, { ancestors: new Set(), canonical: false });
}

/** Like `toStorable`, but equal requests give equal JSON: keys are sorted, and signals and undefined fields left out. */
export function toCanonical(value: unknown): Json {
  return encode(value, { ancestors: new Set(), canonical: true });
}

interface Walk {
  readonly ancestors: Set<object>;
  readonly canonical: boolean;
}

const tagged = (type: string, value: Json): Json => ({ [TAG]: type, value });

function encode(value: unknown, walk: Walk): Json {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (Object.is(value, -0)) return tagged('number', '-0');
  if (typeof value === 'number') return Number.isFinite(value) ? value : tagged('number', String(value));
  if (typeof value === 'bigint') return tagged('bigint', String(value));
  if (isAbsent(value, walk)) return { [TAG]: 'undefined' };
  if (typeof value !== 'object') throw new TypeError(`A ${typeof value} cannot be stored`);
  if (walk.ancestors.has(value)) throw new TypeError('A value that contains itself cannot be stored');
  walk.ancestors.add(value);
  const json = encodeObject(value, walk);
  walk.ancestors.delete(value);
  return json;
}

function isAbsent(value: unknown, walk: Walk): boolean {
  return value === undefined || (walk.canonical && value instanceof AbortSignal);
}

function encodeObject(value: object, walk: Walk): Json {
  const prototype = Object.getPrototypeOf(value);
  // Not `=== Object.prototype`, because under Jest the objects that Node creates come from another realm.
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return encodeRecord(value, walk);

  const type: string = prototype.constructor?.name;
  const items = (all: Iterable<unknown>) => Array.from(all, (item) => encode(item, walk));
  if (type === 'Array' && Array.isArray(value) && Object.keys(value).length <= value.length) return items(value);
  if ((type === 'Map' && types.isMap(value)) || (type === 'Set' && types.isSet(value))) {
    return tagged(type, items(value));
  }
  if (type === 'Date' && types.isDate(value)) return tagged(type, value.toJSON());
  if (type === 'URL' && value instanceof URL) return tagged(type, value.href);
  if (type === 'ArrayBuffer' && types.isArrayBuffer(value)) return tagged(type, Buffer.from(value).toString('base64'));
  if ((type === 'Buffer' || Object.hasOwn(VIEWS, type)) && ArrayBuffer.isView(value)) {
    return tagged(type, Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64'));
  }
  throw new TypeError(`An instance of ${type || 'a class'} cannot be stored`);
}

function encodeRecord(record: object, walk: Walk): Json {
  if (Object.getOwnPropertySymbols(record).some((key) => Object.prototype.propertyIsEnumerable.call(record, key))) {
    throw new TypeError('An object with a symbol for a key cannot be stored');
  }
  const fields = Object.entries(record).filter(([, field]) => !(walk.canonical && isAbsent(field, walk)));
  if (walk.canonical) fields.sort(([a], [b]) => (a < b ? -1 : 1));
  const encoded = fields.map(([key, field]): [string, Json] => [key, encode(field, walk)]);
  return Object.hasOwn(record, TAG) ? tagged('Object', encoded) : Object.fromEntries(encoded);
}

/** Returns a new value each time. Throws on an unknown tag. */
export function fromStorable(json: Json): unknown {
  if (typeof json !== 'object' || json === null) return json;
  if (Array.isArray(json)) return json.map(fromStorable);
  if (Object.hasOwn(json, TAG)) return decodeTagged(String(json[TAG]), fromStorable(json.value ?? null));
  return Object.fromEntries(Object.entries(json).map(([key, field]) => [key, fromStorable(field)]));
}

function decodeTagged(type: string, value: unknown): unknown {
  const text = value as string;
  const entries = value as [string, unknown][];
  const bytes = () => new Uint8Array(Buffer.from(text, 'base64')).buffer;
  switch (type) {
    case 'undefined':
      return undefined;
    case 'number':
      return Number(text);
    case 'bigint':
      return BigInt(text);
    case 'Object':
      return Object.fromEntries(entries);
    case 'Map':
      return new Map(entries);
    case 'Set':
      return new Set(entries);
    case 'Date':
      return new Date(text ?? Number.NaN);
    case 'URL':
      return new URL(text);
    case 'ArrayBuffer':
      return bytes();
    case 'Buffer':
      return Buffer.from(text, 'base64');
  }
  if (!Object.hasOwn(VIEWS, type)) throw new TypeError(`A stored value has the unknown type ${type}`);
  const View: new (buffer: ArrayBuffer) => unknown = VIEWS[type as keyof typeof VIEWS];
  return new View(bytes());
}

/*
 * For each measurement, OpenTelemetry's SDK sorts the attributes and writes them as JSON, to get the key of their series.
 * That is most of what our metrics cost, and the SDK has no public way to bind attributes in advance. Nearly every call has
 * the same attributes as a recent one, so our instruments cache their recent keys. The keys are still made by the SDK.
 */
import type { Attributes } from '@opentelemetry/api';
import { guard } from '../../../core/diagnostics.js';

type KeyOf = (attributes: Attributes) => string;

/** The private fields that we use. An instrument that lacks any of them is left as it is. */
interface Storage {
  _deltaMetricStorage?: { _activeCollectionStorage?: { _hash?: KeyOf }; collect?(...args: unknown[]): unknown };
  /** An instrument has several storages if there are several views or readers. */
  _backingStorages?: Storage[];
}

const CACHED_SERIES = 16;

export function cacheSeriesKeys(instrument: object): void {
  guard('caching the keys of a metric', () => {
    const storage = (instrument as { _writableMetricStorage?: Storage })._writableMetricStorage;
    for (const each of storage?._backingStorages ?? [storage]) if (each) cacheKeysIn(each);
  });
}

function cacheKeysIn({ _deltaMetricStorage: deltas }: Storage): void {
  const keyOf = deltas?._activeCollectionStorage?._hash;
  const collect = deltas?.collect;
  if (!deltas || typeof keyOf !== 'function' || typeof collect !== 'function') return;
  // Two recorders get the same storage for the same metric, and one cache is enough.
  if (Object.hasOwn(deltas, 'collect')) return;
  const cachedKeyOf = withCache(keyOf);
  const install = () => Reflect.set(deltas._activeCollectionStorage ?? {}, '_hash', cachedKeyOf);
  install();
  // Each collection starts a new map of series.
  deltas.collect = (...args) => {
    const collected = collect.apply(deltas, args);
    install();
    return collected;
  };
}

function withCache(keyOf: KeyOf): KeyOf {
  const recent: { namesAndValues: unknown[]; key: string }[] = [];
  let oldest = 0;
  return (attributes) => {
    // The SDK ignores inherited attributes, but `for…in` does not.
    if (Object.getPrototypeOf(attributes) !== Object.prototype) return keyOf(attributes);
    for (const { namesAndValues, key } of recent) if (matches(attributes, namesAndValues)) return key;
    const key = keyOf(attributes);
    const namesAndValues: unknown[] = [];
    for (const name in attributes) namesAndValues.push(name, attributes[name]);
    // An array may be changed in place, so attributes that have one are not cached.
    if (namesAndValues.some((value) => typeof value === 'object')) return key;
    recent[oldest] = { namesAndValues, key };
    oldest = (oldest + 1) % CACHED_SERIES;
    return key;
  };
}

function matches(attributes: Attributes, namesAndValues: unknown[]): boolean {
  let at = 0;
  for (const name in attributes) {
    if (name !== namesAndValues[at++] || attributes[name] !== namesAndValues[at++]) return false;
  }
  return at === namesAndValues.length;
}

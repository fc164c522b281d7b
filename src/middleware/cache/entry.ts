import { crc32 } from 'node:zlib';
import { fromStorable, toStorable } from '../storable.js';

/** Different releases can share a store. Increase this for any change that older releases cannot read. */
const FORMAT_VERSION = 1;
const BODY_START = '"pieces":';

/** An answer as packed by its codec. A plain call has only `result`. For a stream, `result` is its return value. */
export interface CacheEntry {
  pieces: unknown[];
  result: unknown;
}

/** A piece or a result as JSON text, or undefined if it cannot be stored. */
export function snapshot(value: unknown): string | undefined {
  try {
    return JSON.stringify(toStorable(value));
  } catch {
    return undefined;
  }
}

export function restore(text: string): unknown {
  return fromStorable(JSON.parse(text));
}

/** `pieces` and `result` are JSON text from `snapshot`. */
export function writeEntry(pieces: string[], result: string): string {
  const body = `${BODY_START}[${pieces.join(',')}],"result":${result}}`;
  return headOf(body) + body;
}

/** The checksum rejects an altered entry, because the shape of a hit is not validated anywhere else. */
function headOf(body: string): string {
  return `{"v":${FORMAT_VERSION},"crc":${crc32(body)},`;
}

/** Returns undefined for anything that is not a valid entry. */
export function readEntry(text: unknown): CacheEntry | undefined {
  if (typeof text !== 'string') return undefined;
  const bodyAt = text.indexOf(BODY_START);
  if (text.slice(0, bodyAt) !== headOf(text.slice(bodyAt))) return undefined;
  try {
    return restore(text) as CacheEntry;
  } catch {
    return undefined;
  }
}

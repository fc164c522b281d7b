import { crc32 } from 'node:zlib';
import { fromStorable, toStorable } from '../storable.js';

/** Processes of different releases share a store. A change that the older cannot read needs a new number. */
const FORMAT_VERSION = 1;
const BODY_START = '"pieces":';

/** An answer as its codec packed it. A plain call has only a result; a stream's is its return value. */
export interface Entry {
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

/** Takes snapshots. */
export function writeEntry(pieces: string[], result: string): string {
  const body = `${BODY_START}[${pieces.join(',')}],"result":${result}}`;
  return headOf(body) + body;
}

/** A hit is trusted to have the shape that its codec packed, so the sum keeps out an entry that was altered. */
function headOf(body: string): string {
  return `{"v":${FORMAT_VERSION},"crc":${crc32(body)},`;
}

/** Undefined for all that is not an entry in our format. */
export function readEntry(text: unknown): Entry | undefined {
  if (typeof text !== 'string') return undefined;
  const bodyAt = text.indexOf(BODY_START);
  if (text.slice(0, bodyAt) !== headOf(text.slice(bodyAt))) return undefined;
  try {
    return restore(text) as Entry;
  } catch {
    return undefined;
  }
}

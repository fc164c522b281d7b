import { createHash } from 'node:crypto';
import { toCanonical } from './storable.js';

/** The SHA-256 of the value's canonical JSON, in hex. Throws for a value that JSON cannot represent unambiguously. */
export function canonicalHash(value: unknown): string {
  return createHash('sha256')
    .update(JSON.stringify(toCanonical(value)))
    .digest('hex');
}

/*
 * Converts a multipart form to JSON for a format to read. Each file becomes its size and hash, so equal uploads share a
 * key.
 */
import { createHash } from 'node:crypto';
import { MAX_BODY_BYTES } from '../limits.js';

export function hasFormBody(headers: Headers): boolean {
  return /^multipart\/form-data/i.test(headers.get('content-type') ?? '');
}

export function copyOf(form: FormData): FormData {
  const copy = new FormData();
  for (const [name, value] of form) copy.append(name, value);
  return copy;
}

/** Undefined if the bytes are not a form. */
export function encodedFormAsJson(bytes: Uint8Array, headers: Headers): Promise<string | undefined> {
  const response = new Response(bytes, { headers: { 'content-type': headers.get('content-type') ?? '' } });
  return response.formData().then(formAsJson, () => undefined);
}

/** Undefined if its files are too large, or cannot be read. */
export async function formAsJson(form: FormData): Promise<string | undefined> {
  const entries = [...form];
  const size = entries.reduce((total, [, value]) => total + (typeof value === 'string' ? 0 : value.size), 0);
  if (size > MAX_BODY_BYTES) return undefined;
  const fields = new Map<string, unknown>();
  for (const [name, value] of entries) {
    // A form is sent with CRLF line endings, whichever the app used.
    const read = typeof value === 'string' ? value.replaceAll('\r\n', '\n') : await describe(value);
    if (read === undefined) return undefined;
    const field = name.replace(/\[\]$/, '');
    fields.set(field, fields.has(field) ? [fields.get(field), read].flat() : read);
  }
  return JSON.stringify(Object.fromEntries(fields));
}

async function describe(file: Blob): Promise<{ bytes: number; sha256: string } | undefined> {
  const bytes = await file.arrayBuffer().catch(() => undefined);
  return bytes && { bytes: file.size, sha256: createHash('sha256').update(new Uint8Array(bytes)).digest('hex') };
}

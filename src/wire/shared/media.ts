import type { Part } from '../../core/model.js';

type Blob = Extract<Part, { type: 'blob' }>;

const DATA_URL = /^data:([^;,]+);base64,/;
const USUAL_TYPES: Record<string, string> = { image: 'image/png', audio: 'audio/wav', video: 'video/mp4' };

export function modalityOf(mimeType: string | undefined): string {
  return /^(?:image|audio|video)(?=\/)/.exec(mimeType ?? '')?.[0] ?? 'document';
}

/** Every provider requires a MIME type, but a middleware may have left it out. */
export function mimeTypeOf(blob: Blob): string {
  return blob.mimeType ?? USUAL_TYPES[blob.modality] ?? 'application/pdf';
}

/** A link with no type is assumed to be an image, because every format supports image links. */
export function isImage(part: { modality?: string; mimeType?: string }): boolean {
  return (part.modality ?? modalityOf(part.mimeType ?? 'image/')) === 'image';
}

export function decodeDataUrl(url: unknown, modality: string): Blob | undefined {
  const match = typeof url === 'string' ? DATA_URL.exec(url) : null;
  return match ? { type: 'blob', modality, mimeType: match[1], data: match.input.slice(match[0].length) } : undefined;
}

export function encodeDataUrl(blob: Blob): string {
  return `data:${mimeTypeOf(blob)};base64,${blob.data}`;
}

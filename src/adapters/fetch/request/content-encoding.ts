import { guard } from '../../../core/diagnostics.js';
import { MAX_BODY_BYTES } from '../limits.js';

/** The name of each encoding's decoder in `node:zlib`. Node has zstd from 22.15 on. */
const DECODERS: Record<string, string | undefined> = {
  gzip: 'Gunzip',
  'x-gzip': 'Gunzip',
  deflate: 'Inflate',
  br: 'BrotliDecompress',
  zstd: 'ZstdDecompress',
};

/** Looked up when it is needed, since not every runtime has it. */
const zlib = () => process.getBuiltinModule('node:zlib');

export function isCompressed(headers: Headers): boolean {
  return encodingOf(headers) !== 'identity';
}

function encodingOf(headers: Headers): string {
  return headers.get('content-encoding')?.trim().toLowerCase() || 'identity';
}

/** Decompresses the bytes received so far. Undefined if they are unreadable or too large. */
export function decompress(bytes: Buffer, headers: Headers): Buffer | undefined {
  if (!isCompressed(headers)) return bytes.length > MAX_BODY_BYTES ? undefined : bytes;
  const name = DECODERS[encodingOf(headers)];
  return guard('decompressing a body', () => {
    const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH } = zlib().constants;
    // Flush instead of finishing, so that a truncated body is not an error. zstd's flush constant equals Brotli's.
    const finishFlush = name?.endsWith('Decompress') ? BROTLI_OPERATION_FLUSH : Z_SYNC_FLUSH;
    const decode = name && Reflect.get(zlib(), `${name.charAt(0).toLowerCase()}${name.slice(1)}Sync`);
    return decode?.(bytes, { finishFlush, maxOutputLength: MAX_BODY_BYTES }) as Buffer | undefined;
  });
}

/** Undefined for an encoding that this Node cannot read. */
export function createDecompressor(headers: Headers): import('node:stream').Transform | undefined {
  return Reflect.get(zlib(), `create${DECODERS[encodingOf(headers)]}`)?.();
}

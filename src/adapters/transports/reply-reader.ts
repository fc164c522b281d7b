/* Reads the response to a call seen at a transport, as its bytes arrive. */
import type { Transform } from 'node:stream';
import { MAX_BODY_BYTES } from '../fetch/limits.js';
import type { ObservedStream } from '../fetch/observed-call.js';
import { contentOf } from '../fetch/reply/reply.js';
import { createDecompressor, decompress, isCompressed } from '../fetch/request/content-encoding.js';
import { framingOf } from '../fetch/stream/framing.js';
import type { PassiveCall } from './passive-call.js';

/** Keeps a body's bytes up to the size limit. It copies them, since their owner may use its buffer again. */
export class BodyBytes {
  #chunks: Buffer[] | undefined = [];
  #length = 0;

  add(chunk: Uint8Array): void {
    this.#length += chunk.length;
    if (this.#length > MAX_BODY_BYTES) this.#chunks = undefined;
    this.#chunks?.push(Buffer.from(chunk));
  }

  /** Undefined if the body is too large, or its encoding cannot be read. */
  decoded(headers: Headers): Buffer | undefined {
    return this.#chunks && decompress(Buffer.concat(this.#chunks), headers);
  }
}

export interface ReplyReader {
  chunk(bytes: Uint8Array): void;
  end(): void;
  /** Reads the bytes received so far, because the call is about to end early. The caller then ends `stream`, if any. */
  flush(): void;
  readonly stream?: ObservedStream;
}

export function readReply(passive: PassiveCall, status: number, headers: Headers): ReplyReader {
  const { adapter, call } = passive;
  adapter.noteReply(call.started.attempt, status, headers);
  if (call.isStream(status, headers.get('content-type'))) {
    const decompressor = isCompressed(headers) ? createDecompressor(headers) : undefined;
    const reader = readStream(passive, headers);
    return decompressor ? decompressing(reader, decompressor, headers) : reader;
  }
  const body = new BodyBytes();
  const end = () => {
    const bytes = body.decoded(headers);
    call.endWithBody(status, (name) => headers.get(name) ?? undefined, bytes && contentOf(bytes));
  };
  // An error status is the call's outcome, even if the app disconnects without reading the body.
  return { chunk: (bytes) => body.add(bytes), end, flush: () => void (status >= 400 && end()) };
}

function readStream({ adapter, call }: PassiveCall, headers: Headers): Required<ReplyReader> {
  const decode = framingOf(adapter.original.endpoint.format, headers.get('content-type')).createDecoder(false);
  const stream = call.followStream();
  stream.end.reading = true;
  return {
    stream,
    chunk(bytes) {
      stream.end.reading = true;
      stream.feed(decode(bytes));
    },
    end: () => stream.feed(decode(undefined), true),
    flush() {},
  };
}

/**
 * zlib decodes on another thread as chunks arrive, so each chunk can be timed. But the call must end before the app
 * continues, so at the end we decode the whole body synchronously and pass on the remainder.
 */
function decompressing(reader: Required<ReplyReader>, decompressor: Transform, headers: Headers): ReplyReader {
  const body = new BodyBytes();
  let decodedBytes = 0;
  decompressor.on('error', () => {});
  decompressor.on('data', (bytes: Buffer) => {
    if (decompressor.destroyed) return;
    decodedBytes += bytes.length;
    reader.chunk(bytes);
    if (decodedBytes > MAX_BODY_BYTES) decompressor.destroy();
  });
  const flush = () => {
    if (decompressor.destroyed) return;
    decompressor.destroy();
    const rest = body.decoded(headers)?.subarray(decodedBytes);
    if (rest?.length) reader.chunk(rest);
  };
  return {
    stream: reader.stream,
    chunk(bytes) {
      body.add(bytes);
      if (!decompressor.destroyed) decompressor.write(Buffer.from(bytes));
    },
    end() {
      flush();
      reader.end();
    },
    flush,
  };
}

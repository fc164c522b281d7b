import { onAbort } from '../../../core/util/signals.js';

export interface BodyReader {
  /** Undefined at the end. */
  read(): Promise<Uint8Array | undefined>;
  cancel(reason?: unknown): unknown;
}

/**
 * Changes what the app reads from a streamed response. Wrapping it in a second stream would make each read far slower.
 */
export type BodyFilter = (reader: BodyReader) => BodyReader;

const dropped = new FinalizationRegistry<() => Promise<unknown>>((cancel) => cancel().catch(() => {}));

/**
 * A body for the app that acts as fetch's own does: an abort fails it, and one that the app has dropped is cancelled
 * when it is collected. It reads only when the app does. `reader` must not refer to the stream, or it is never collected.
 */
export function bodyStream(reader: BodyReader, signal: AbortSignal | undefined): ReadableStream<Uint8Array> {
  let controller: WeakRef<ReadableStreamDefaultController> | undefined;
  let open = true;
  const close = () => {
    open = false;
    stopListening();
    dropped.unregister(reader);
  };
  const cancel = async (reason?: unknown) => {
    close();
    await reader.cancel(reason);
  };
  const source = {
    start(body: ReadableStreamDefaultController) {
      controller = new WeakRef(body);
    },
    async pull(body: ReadableStreamDefaultController) {
      let chunk: Uint8Array | undefined;
      try {
        chunk = await reader.read();
        if (open) chunk ? body.enqueue(chunk) : body.close();
      } finally {
        if (!chunk) close();
      }
    },
    cancel,
  };
  const stream = new ReadableStream(source, { highWaterMark: 0 });
  Object.defineProperty(stream, 'getReader', { value: getReader, writable: true, configurable: true });
  dropped.register(stream, cancel, reader);
  const stopListening = onAbort(signal, () => {
    // `reader` would reach the stream through the abort reason's stack, and the registry would keep both alive.
    dropped.unregister(reader);
    controller?.deref()?.error(signal?.reason);
  });
  return stream;
}

/** A byte stream is slower, so only an app that asks for a BYOB reader gets one. */
function getReader(this: ReadableStream<Uint8Array>, options?: { mode?: 'byob' }): unknown {
  const reader = ReadableStream.prototype.getReader.call(this) as ReadableStreamDefaultReader<Uint8Array>;
  if (options?.mode !== 'byob') return reader;
  const pull = async (body: ReadableByteStreamController): Promise<void> => {
    const { value } = await reader.read();
    return value?.length === 0 ? pull(body) : put(body, value);
  };
  return new ReadableStream({ type: 'bytes', pull, cancel: (reason) => reader.cancel(reason) }).getReader({
    mode: 'byob',
  });
}

/** Adds a chunk, or ends the body if there is none. It copies the chunk, since a byte stream detaches the buffer. */
export function put(body: ReadableByteStreamController, chunk: Uint8Array | undefined): void {
  if (chunk?.length) body.enqueue(new Uint8Array(chunk));
  if (chunk) return;
  body.close();
  (body.byobRequest as ReadableStreamBYOBRequest | null | undefined)?.respond(0);
}

/** The body's reader. A node-fetch body is a Node stream, and a reply may have no body. */
export function readerOf({ body }: Response): ReadableStreamDefaultReader<Uint8Array> {
  return (body instanceof ReadableStream ? body : (new Response(body ?? '').body as ReadableStream)).getReader();
}

import { put, readerOf } from './body-stream.js';
import { contentOf, responseLike } from './reply.js';

/**
 * Downloads and parses a non-streaming response at once. The app gets the same bytes in a new `Response`. `content` is the
 * result of `contentOf`. If the app has cancelled the body, it may be incomplete.
 */
export function downloadBody(
  response: Response,
  onEnd: (content: unknown, cancelled: boolean) => void,
  onError: (error: unknown) => void,
): Response {
  const reader = readerOf(response);
  const chunks: Uint8Array[] = [];
  /** Set while the app reads the body. */
  let app: ReadableByteStreamController | undefined;
  let cancelled = false;
  const download = async () => {
    try {
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        chunks.push(read.value);
        if (app) put(app, read.value);
      }
    } catch (error) {
      onError(error);
      throw error;
    }
    const content = contentOf(chunks.length === 1 ? (chunks[0] as Uint8Array) : Buffer.concat(chunks));
    onEnd(content, cancelled);
  };
  const downloaded = download();
  downloaded.catch(() => {});
  const pull = async (controller: ReadableByteStreamController) => {
    app = controller;
    for (const chunk of chunks) put(controller, chunk);
    await downloaded;
    if (app) put(controller, undefined);
  };
  const cancel = (reason: unknown) => {
    app = undefined;
    cancelled = true;
    return reader.cancel(reason);
  };
  return responseLike(response, new ReadableStream({ type: 'bytes', pull, cancel }));
}

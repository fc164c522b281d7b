import { put, readerOf } from './body-stream.js';
import { contentOf, responseLike } from './reply.js';

/**
 * Downloads and parses a plain reply at once. The app gets the same bytes in a response of its own. `content` is the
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
    return content;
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
  return withParsedJson(responseLike(response, new ReadableStream({ type: 'bytes', pull, cancel })), async () => {
    const content = await downloaded;
    return typeof content === 'object' ? content : new Response(Buffer.concat(chunks)).json();
  });
}

/** Lets `json()`, which nearly every SDK calls, return the JSON that we have parsed. Like the real one, it leaves the body used and locked. */
export function withParsedJson(response: Response, parsed: () => Promise<unknown>): Response {
  const { json, body } = response;
  const cachedJson = () => {
    if (!body || response.body !== body || body.locked || response.bodyUsed) return json.call(response);
    body.getReader();
    Object.defineProperty(response, 'bodyUsed', { value: true });
    return parsed();
  };
  return Object.defineProperty(response, 'json', { value: cachedJson, writable: true, configurable: true });
}

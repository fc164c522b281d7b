import { put } from './body-stream.js';
import { contentOf } from './reply.js';

interface BodyListener {
  /** `content` is as `contentOf` gives it. It may be only the start of a body that the app has cancelled. */
  onEnd(content: unknown, cancelled: boolean): void;
  onError(error: unknown): void;
}

/** A plain reply's body, which we download and parse at once. The app gets the same bytes in a stream of its own. */
export class WholeBody {
  readonly stream: ReadableStream<Uint8Array>;
  readonly #content: Promise<unknown>;
  readonly #chunks: Uint8Array[] = [];
  /** Set while the app reads `stream`. */
  #controller: ReadableByteStreamController | undefined;
  #cancelled = false;

  constructor(reader: ReadableStreamDefaultReader<Uint8Array>, listener: BodyListener) {
    this.#content = this.#download(reader, listener);
    this.#content.catch(() => {});
    this.stream = new ReadableStream({
      type: 'bytes',
      pull: async (controller) => {
        this.#controller = controller;
        for (const chunk of this.#chunks) put(controller, chunk);
        await this.#content;
        if (this.#controller) put(controller, undefined);
      },
      cancel: (reason) => {
        this.#controller = undefined;
        this.#cancelled = true;
        return reader.cancel(reason);
      },
    });
  }

  attachTo(response: Response): Response {
    return withParsedJson(response, async () => {
      const content = await this.#content;
      return typeof content === 'object' ? content : new Response(Buffer.concat(this.#chunks)).json();
    });
  }

  async #download(reader: ReadableStreamDefaultReader<Uint8Array>, listener: BodyListener): Promise<unknown> {
    const chunks = this.#chunks;
    try {
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        chunks.push(read.value);
        if (this.#controller) put(this.#controller, read.value);
      }
    } catch (error) {
      listener.onError(error);
      throw error;
    }
    const content = contentOf(chunks.length === 1 ? (chunks[0] as Uint8Array) : Buffer.concat(chunks));
    listener.onEnd(content, this.#cancelled);
    return content;
  }
}

/** Lets `json()`, which nearly every SDK calls, skip the reading of a stream. It leaves the body used and locked. */
export function withParsedJson(response: Response, parsed: () => Promise<unknown>): Response {
  const { json, body } = response;
  const quick = () => {
    if (!body || body.locked || response.bodyUsed) return json.call(response);
    body.getReader();
    Object.defineProperty(response, 'bodyUsed', { value: true });
    return parsed();
  };
  return Object.defineProperty(response, 'json', { value: quick, writable: true, configurable: true });
}

import { MessageSplitter } from '../../wire/formats/bedrock/message-splitter.js';
import { bodyStream } from '../fetch/reply/body-stream.js';
import { type HttpResponse, plainHeaders } from './smithy.js';

/** The body that the SDK's HTTP handler returns: a Node stream, a web stream, or the bytes themselves. */
export class RawBody {
  readonly #response: HttpResponse;
  readonly #chunks: AsyncIterator<Uint8Array>;
  /** Yields one message per read, so that we can tell when the app stops reading. */
  readonly #splitter: MessageSplitter | undefined;
  readonly #ready: Uint8Array[] = [];
  #failure: { error: unknown } | undefined;

  constructor(response: HttpResponse) {
    const { body, headers } = response;
    const stream = Symbol.asyncIterator in Object(body) ? body : new Response((body as Uint8Array) ?? '').body;
    this.#response = response;
    this.#chunks = (stream as AsyncIterable<Uint8Array>)[Symbol.asyncIterator]();
    this.#splitter = headers['content-type']?.includes('eventstream') ? new MessageSplitter() : undefined;
  }

  /** If `bytes` is given, it replaces the body. */
  toResponse(bytes?: Uint8Array): Response {
    const { statusCode: status, headers, body } = this.#response;
    const cancel = () => {
      (body as { destroy?(): void } | undefined)?.destroy?.();
      this.#chunks.return?.().catch(() => {});
    };
    if (status === 204 || status === 304) return new Response(null, { status, headers: plainHeaders(headers) });
    return new Response(bytes ?? bodyStream({ read: () => this.#read(), cancel }, undefined), {
      status,
      headers: plainHeaders(headers),
    });
  }

  /** Reads the body to its end, and throws if the body fails. */
  async drain(): Promise<undefined> {
    while (await this.#read());
    if (this.#failure) throw this.#failure.error;
  }

  async #read(): Promise<Uint8Array | undefined> {
    while (this.#ready.length === 0) {
      const { done, value } = await this.#chunks.next().catch((error) => {
        this.#failure = { error };
        throw error;
      });
      const chunk = typeof value === 'string' ? Buffer.from(value) : value;
      this.#ready.push(...(this.#splitter?.push(done ? undefined : chunk) ?? (done ? [] : [chunk])));
      if (done) break;
    }
    return this.#ready.shift();
  }
}

import { bodyStream, readerOf } from '../fetch/reply/body-stream.js';
import { RawBody } from './raw-body.js';
import { type Arguments, copyWith, type Handler, type HttpResponse, type Result } from './smithy.js';
import { type Marked, ROUND_TRIP, signals } from './stack-middleware.js';

interface Options {
  /** Whether the SDK may try again by itself. */
  retries: boolean;
  signal?: AbortSignal | null;
  /** An existing response, from a cache say. No request is sent. */
  answer?: Response;
}

/**
 * One request's trip through the SDK's retries, signing and HTTP handler. It pauses before the deserializer with the
 * raw response, and resumes with the response that came out of the chain.
 */
export class RoundTrip {
  /** The raw response, as `fetch` would return it. */
  readonly reply: Promise<Response>;
  readonly #options: Options;
  readonly #result: Promise<Result>;
  #isResumed = false;
  #onReply: (reply: Response) => void = () => {};
  #resume: (response: HttpResponse | undefined) => void = () => {};
  readonly #resumed = new Promise<HttpResponse | undefined>((resolve) => (this.#resume = resolve));
  /** The response at which the round trip is paused. */
  #held: { response: HttpResponse; body: RawBody } | undefined;
  /** The latest error response, which the SDK has also seen. */
  #errorReply: Response | undefined;
  /** The response that the SDK was given to read. */
  #given: { reply: Response; cancel(): unknown } | undefined;
  #again: (() => Promise<HttpResponse>) | undefined;
  #heldBack: { error: unknown } | undefined;

  constructor(next: Handler, args: Arguments, options: Options) {
    this.#options = options;
    this.#result = next({ ...args, [ROUND_TRIP]: this } as Marked).catch((error) => {
      // The SDK has put its count of attempts on the stand-in error.
      if (this.#heldBack) Object.assign(Object(Object(this.#heldBack.error).$metadata), error.$metadata);
      throw this.#heldBack ? this.#heldBack.error : error;
    });
    this.reply = new Promise((resolve, reject) => {
      this.#onReply = resolve;
      this.#result.catch((error) => (this.#errorReply ? resolve(this.#errorReply) : reject(error)));
    });
    if (options.answer) this.reply.catch(() => {});
  }

  /** Whether `finish` can produce the SDK's result or error for this response. */
  canGive(reply: Response): boolean {
    const errorKey = ({ status, headers }: Response) => `${status} ${headers.get('x-amzn-errortype')}`;
    return this.#errorReply ? errorKey(this.#errorReply) === errorKey(reply) : this.#held !== undefined;
  }

  /**
   * Lets the SDK read the response. If it then retries, as after an exception in a stream's first event, it gets the
   * next response from `again`. `cancel` cancels the rest of the body.
   */
  async finish(reply: Response, signal: AbortSignal | undefined, again: () => Promise<Response>) {
    const response = this.#forSdk(reply, signal);
    if (this.#errorReply) await new Response(response.body as ReadableStream).arrayBuffer();
    this.#again = async () => this.#forSdk(await again(), signal);
    this.#resume(response);
    return { result: await this.#result, cancel: () => this.#given?.cancel() };
  }

  #forSdk(reply: Response, signal: AbortSignal | undefined): HttpResponse {
    const reader = readerOf(reply);
    const cancel = () => reader.cancel().catch(() => {});
    const read = async () => {
      try {
        return (await reader.read()).value;
      } catch (error) {
        // After an abort, the app sees whatever the SDK's own connection does. Under HTTP/2, the body just ends.
        if (signal?.aborted && this.#held) return this.#held.body.drain();
        throw error;
      }
    };
    this.#given?.cancel();
    this.#given = { reply, cancel };
    const fields = { statusCode: reply.status, headers: Object.fromEntries(reply.headers) };
    const { response = fields } = this.#held ?? {};
    return copyWith<HttpResponse>(response, { ...fields, body: bodyStream({ read, cancel }, undefined) });
  }

  /** Ends a round trip that the app's response does not use. Its raw response can still be read. */
  dismiss(): void {
    this.#resume(undefined);
  }

  async send(next: Handler, args: Arguments): Promise<Result> {
    const { answer, retries, signal } = this.#options;
    if (this.#isResumed && this.#again) return { response: await this.#again() };
    if (!answer) {
      if (signal) signals.set(args.request, signal);
      this.#errorReply = undefined;
      const { response } = await next(args);
      const body = new RawBody(response);
      if (retries && response.statusCode >= 300) {
        const bytes = Buffer.from(await body.toResponse().arrayBuffer());
        this.#errorReply = body.toResponse(bytes);
        return { response: copyWith(response, { body: body.toResponse(bytes).body }) };
      }
      this.#held = { response, body };
      this.#onReply(body.toResponse());
    }
    const response = await this.#resumed;
    this.#isResumed = true;
    if (!response) throw new Error('Another attempt has answered the call');
    return { response };
  }

  /**
   * Hides a final error, since the SDK retries only errors that it recognises. It must see a 403, to correct its clock.
   */
  hideFromRetries(error: unknown): unknown {
    const { status, headers } = this.#given?.reply ?? {};
    const isFinal = !this.#options.retries || headers?.get('x-should-retry') === 'false';
    if (!isFinal || status === 403) return error;
    this.#heldBack = { error };
    return new Error((error as Error | undefined)?.message);
  }
}

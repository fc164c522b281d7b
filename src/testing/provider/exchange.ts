import type { IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { Clock } from '../../core/clock.js';
import { isChunk } from './dialect.js';
import { planReply } from './plan.js';
import type { PromptCache } from './prompt-cache.js';
import { isAnswer, type RecordedRequest, type Reply } from './script.js';

/** One request and its reply. */
export class Exchange {
  readonly #incoming: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #clock: Clock;
  readonly #cache: PromptCache | undefined;
  readonly #closedEarly: Promise<boolean>;
  #waiting: AbortController | undefined;
  #cutByUs = false;

  constructor(incoming: IncomingMessage, response: ServerResponse, clock: Clock, cache: PromptCache | undefined) {
    this.#cache = cache;
    this.#incoming = incoming;
    this.#response = response;
    this.#clock = clock;
    this.#closedEarly = new Promise((resolve) => {
      response.once('close', () => {
        this.#waiting?.abort();
        resolve(!response.writableEnded && !this.#cutByUs);
      });
    });
  }

  async read(): Promise<Omit<RecordedRequest, 'index'>> {
    const { method = '', url: path = '', headers } = this.#incoming;
    const bytes = await buffer(this.#incoming);
    const text = bytes.toString();
    const type = headers['content-type'] ?? '';
    const body = type.startsWith('multipart/form-data') ? await parseForm(bytes, type) : parseObject(text);
    return { method, path, headers, body, text, closedEarly: this.#closedEarly };
  }

  async send(reply: Exclude<Reply, string>, request: RecordedRequest): Promise<void> {
    if (reply.delaySeconds) await this.#wait(reply.delaySeconds);
    if ('drop' in reply) return this.cut();

    const response = this.#response;
    // Update the cache only after the delay, because an entry becomes readable when its reply begins.
    const cached = isAnswer(reply) ? this.#cache?.apply(reply, request) : undefined;
    const { status, headers, frames, ending } = planReply(cached ?? reply, request);
    response.statusCode = status;
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    response.flushHeaders();

    for (const frame of frames) {
      if (isChunk(frame) && reply.chunkDelaySeconds) await this.#wait(reply.chunkDelaySeconds);
      response.write(isChunk(frame) ? frame.chunk : frame);
    }
    if (ending === 'end') response.end();
    if (ending === 'cut') {
      this.#cutByUs = true;
      // Unlike `destroy()`, this lets the bytes already written arrive first.
      response.socket?.end();
    }
  }

  /** Whether a reply can still be started. */
  get unanswered(): boolean {
    return !this.#response.headersSent && !this.#response.destroyed;
  }

  cut(): void {
    this.#cutByUs = true;
    this.#response.destroy();
  }

  /** Rejects once the connection has closed, so that no timer outlives it. */
  async #wait(seconds: number): Promise<void> {
    this.#waiting = new AbortController();
    if (this.#response.destroyed) this.#waiting.abort();
    await this.#clock.sleep(seconds, this.#waiting.signal);
    this.#waiting = undefined;
  }
}

function parseObject(text: string): Record<string, unknown> {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : {};
  } catch {
    return {};
  }
}

function parseForm(bytes: Buffer, type: string): Promise<Record<string, unknown>> {
  return new Response(bytes, { headers: { 'content-type': type } }).formData().then(Object.fromEntries, () => ({}));
}

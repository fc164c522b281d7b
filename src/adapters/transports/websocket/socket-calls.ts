/* One WebSocket to a model. Each response on it is a separate call, whichever package carries the messages. */
import { CANCELLED } from '../../../call/ending.js';
import { guard } from '../../../core/diagnostics.js';
import { serverOf } from '../../../core/util/server.js';
import { parseJson } from '../../../core/util/text.js';
import type { JsonObject, SocketResponse, SocketSession } from '../../../wire/format.js';
import { isObject } from '../../../wire/shared/json.js';
import { socketSessionAt } from '../../../wire/socket-routes.js';
import { MAX_BODY_BYTES } from '../../fetch/limits.js';
import type { ObservedStream } from '../../fetch/observed-call.js';
import type { ModelEndpoint } from '../../fetch/plan.js';
import { providerError } from '../../fetch/reply/failures.js';
import { ModelRequest } from '../../fetch/request/request.js';
import { UnreadCall } from '../../unread/unread-call.js';
import { Origin } from '../origin.js';
import { openPassiveCall } from '../passive-call.js';
import { bypassOf, refusalIn } from '../skipped-middleware.js';

/** Gateways and exclusions are configured as HTTP URLs. */
const httpUrlOf = (href: string) => URL.parse(href.replace(/^ws/i, 'http'));

/** Undefined for a socket on a route that we do not read. */
export function watchSocket(href: string, headers: Headers): SocketCalls | undefined {
  const url = httpUrlOf(href);
  const origin = new Origin();
  const { plan } = origin;
  if (!url || plan.layers.length === 0 || plan.excludes(url)) return undefined;
  const provider = plan.providerAt(url);
  const session = socketSessionAt(url, provider !== undefined);
  return (
    session &&
    new SocketCalls(session, { url, format: session.format, provider, server: serverOf(url) }, headers, origin)
  );
}

interface OpenResponse extends SocketResponse {
  id: string | undefined;
  readonly stream: ObservedStream;
}

const CLOSED = {
  message: 'The WebSocket closed before the answer was complete',
  code: 'incomplete_stream',
  retryable: true,
};

export class SocketCalls {
  readonly #session: SocketSession;
  readonly #endpoint: ModelEndpoint;
  readonly #headers: Headers;
  /** In starting order. */
  readonly #open = new Set<OpenResponse>();
  /** The origin of the app's latest message. A response that the server starts by itself is attributed to it. */
  #origin: Origin;
  #isLeft = false;

  constructor(session: SocketSession, endpoint: ModelEndpoint, headers: Headers, origin: Origin) {
    this.#session = session;
    this.#endpoint = endpoint;
    this.#headers = headers;
    this.#origin = origin;
  }

  /**
   * Set if no message may be sent at all. The handshake then fails with this error, because an SDK sends its first
   * message when the socket opens, where an error that we throw would be an uncaught exception.
   */
  refusal(): Error | undefined {
    const { plan, scope } = this.#origin;
    return this.#session.answersUnasked ? refusalIn(plan, scope, bypassOf('WebSocket'), 'WebSocket') : undefined;
  }

  /** Called when the app sends a message. Returns the error to throw if the message must not be sent. */
  send(data: unknown): Error | undefined {
    this.#origin = new Origin();
    const { plan } = this.#origin;
    const message = jsonOf(textOf(data));
    if (!message || plan.layers.length === 0) return undefined;
    const body = this.#session.requestIn(message);
    return body ? this.#begin(body, message, this.#origin).refusal : this.refusal();
  }

  receive(data: unknown): void {
    guard('observing a WebSocket', () => {
      const text = textOf(data);
      const event = jsonOf(text);
      if (!event) return;
      const reading = this.#session.read(event, [...this.#open]);
      if (reading.isUnreadCharge) this.countUnread();
      const response = reading.response ?? (reading.begins && this.#begin(reading.begins, event, this.#now()).response);
      if (!response) return;
      response.id ??= reading.id;
      response.stream.feed(`data: ${text?.replace(/[\r\n]/g, ' ')}\n\n`);
    });
  }

  /** Called when the app closes the socket. Messages that are in transit still arrive. */
  leave(): void {
    this.#isLeft = true;
    // The global class calls the app's listener before ours, so the last event may be the one that is being handled.
    queueMicrotask(() => this.close());
  }

  close(): void {
    const ending = this.#isLeft ? CANCELLED : ({ status: 'error', error: providerError(CLOSED) } as const);
    for (const { stream } of this.#open) stream.end.end(ending);
  }

  /** Counts the socket as an unread call. Returns the error to end it with, if a middleware is required. */
  countUnread(): Error | undefined {
    const origin = this.#now();
    const { plan, scope } = origin;
    const route = plan.unreadAt(this.#endpoint.url.href, 'GET', undefined, scope);
    if (!route) return undefined;
    const call = origin.enter(() => new UnreadCall(route, plan, scope));
    if (!call.refusal) call.receiveHeaders(101, new Headers());
    return call.refusal;
  }

  #now(): Origin {
    return this.#origin.enter(() => new Origin());
  }

  #begin(body: JsonObject, message: JsonObject, origin: Origin): { response?: OpenResponse; refusal?: Error } {
    const { url } = this.#endpoint;
    const request = ModelRequest.recognise(this.#endpoint, [url, { headers: this.#headers }], JSON.stringify(body));
    if (!request || origin.plan.layers.length === 0) return {};
    const { call, refusal } = openPassiveCall(request, origin, 'WebSocket');
    if (refusal) return { refusal };
    const response = { message, id: undefined, stream: call.followStream() };
    response.stream.end.reading = true;
    this.#open.add(response);
    call.started.attempt.onEnd(() => this.#open.delete(response));
    return { response };
  }
}

function textOf(data: unknown): string | undefined {
  if (typeof data === 'string') return data;
  const bytes = data instanceof ArrayBuffer ? new Uint8Array(data) : data;
  // Binary messages may be raw audio. JSON starts with a brace.
  const isJson = bytes instanceof Uint8Array && bytes[0] === 0x7b && bytes.length <= MAX_BODY_BYTES;
  return isJson ? new TextDecoder().decode(bytes) : undefined;
}

function jsonOf(text: string | undefined): JsonObject | undefined {
  const json = text === undefined ? undefined : parseJson(text);
  return isObject(json) ? json : undefined;
}

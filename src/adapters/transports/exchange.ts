/* One HTTP request and its response, as seen at a transport below `fetch`. Nothing here changes either of them. */
import { endingOfError } from '../../call/ending.js';
import { currentScope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import type { ModelEndpoint } from '../fetch/plan.js';
import { connectionError } from '../fetch/reply/failures.js';
import { encodedFormAsJson, hasFormBody } from '../fetch/request/form.js';
import { type FetchArguments, hasTextBody, ModelRequest } from '../fetch/request/request.js';
import { isFromModelSdk } from '../unread/model-hosts.js';
import { UnreadCall } from '../unread/unread-call.js';
import { isQueuedByFetch, isSentByFetch } from './already-seen.js';
import { Origin } from './origin.js';
import { openPassiveCall, type PassiveCall } from './passive-call.js';
import { awaitFormat } from './pending-formats.js';
import { awaitRedirect, takeRedirected } from './redirects.js';
import { BodyBytes, type ReplyReader, readReply } from './reply-reader.js';
import type { Transport } from './skipped-middleware.js';

export interface RequestHead {
  readonly transport: Transport;
  /** `GET` opens a WebSocket. */
  readonly method: 'POST' | 'GET';
  readonly href: string;
  /** Called only for a request that may be a model call. */
  headers(): Headers;
  /** The transport cannot show the bodies. */
  readonly isOpaque?: boolean;
  /** Given by a transport that may show a request in the async context of another. */
  readonly isUnanswered?: () => boolean;
}

/** Undefined for a request that is not a model call, or that the fetch wrapper has already seen. It never throws. */
export function watchRequest(head: RequestHead): Exchange | undefined {
  return guard('reading a request', () => {
    const scope = currentScope();
    if (isSentByFetch(scope, head.href, head.isUnanswered)) return undefined;
    const origin = new Origin(scope);
    const url = origin.plan.mayConcern(head.href) && URL.parse(head.href);
    if (!url || (head.transport === 'undici' && isQueuedByFetch(url.href, undefined))) return undefined;
    return new Exchange({ ...head, href: url.href }, origin);
  });
}

export class Exchange {
  /** A middleware is required, so the transport must hold the request until we decide whether it may be sent. */
  readonly mustHold: boolean;
  readonly #head: RequestHead;
  readonly #origin: Origin;
  readonly #headers: Headers;
  /** Stands in for the app's own signal, which a transport does not expose. */
  #controller = new AbortController();
  #endpoint: ModelEndpoint | undefined;
  /** The steps that are waiting while the request's format loads or its form is parsed. Undefined otherwise. */
  #waiting: (() => void)[] | undefined;
  /** Set until we know what kind of request it is. */
  #body: BodyBytes | undefined = new BodyBytes();
  #passive: PassiveCall | undefined;
  #unread: UnreadCall | undefined;
  #reply: ReplyReader | undefined;

  constructor(head: RequestHead, origin: Origin) {
    this.#head = head;
    this.#origin = origin;
    this.#headers = head.headers();
    this.mustHold = origin.plan.pipeline.requiredIn(origin.scope) !== undefined;
    this.#findEndpoint();
  }

  /** Whether the transport can stop reporting this request. */
  get isIgnored(): boolean {
    return !this.#body && !this.#passive && !this.#unread;
  }

  /** Whether we know what kind of request it is, so that its body is no longer needed. */
  get isDecided(): boolean {
    return !this.#body;
  }

  /** The error to fail the request with, if it has been decided that it must not be sent. */
  get refusal(): Error | undefined {
    return (this.#passive ?? this.#unread)?.refusal;
  }

  requestChunk(chunk: Uint8Array): void {
    this.#body?.add(chunk);
  }

  requestEnd(): void {
    this.#step(() => (this.#endpoint && hasFormBody(this.#headers) ? this.#openWithForm() : this.#open(true)));
  }

  /** Call after `requestEnd`. Resolves once `refusal` is decided, which may require loading a format. */
  decided(): Promise<void> {
    return new Promise((resolve) => this.#step(resolve));
  }

  responseHead(status: number, headers: Headers): void {
    this.#step(() => {
      this.#open(false);
      this.#unread?.receiveHeaders(status, headers);
      if (!this.#passive) return;
      const call = { passive: this.#passive, controller: this.#controller };
      if (awaitRedirect(call, this.#head.href, status, headers)) this.#passive = undefined;
      else this.#reply = readReply(this.#passive, status, headers);
    });
  }

  responseChunk(chunk: Uint8Array): void {
    const bytes = this.#waiting ? Buffer.from(chunk) : chunk;
    this.#step(() => this.#reply?.chunk(bytes));
  }

  /** The app reads more slowly than the response arrives. If it never resumes, the stream counts as abandoned. */
  responsePaused(): void {
    const end = this.#reply?.stream?.end;
    if (end) end.reading = false;
  }

  responseEnd(): void {
    this.#step(() => this.#reply?.end());
  }

  /** The connection has failed. */
  fail(error: unknown): void {
    this.#step(() => this.#endEarly(error, false));
  }

  /** The app has given up on the request. A reason with the name `TimeoutError` makes that a failure. */
  cancel(reason: unknown): void {
    this.#step(() => this.#endEarly(reason, true));
  }

  #step(step: () => void): void {
    if (this.#waiting) this.#waiting.push(step);
    else guard('observing a request', step);
  }

  #findEndpoint(): void {
    const { href, method, isOpaque } = this.#head;
    const canRead = method === 'POST' && !isOpaque && (hasTextBody(this.#headers) || hasFormBody(this.#headers));
    const found = canRead ? this.#origin.plan.endpointOf(href) : undefined;
    if (found instanceof Promise) {
      this.#waiting ??= [];
      awaitFormat(found, this.#origin, (isLoaded) => (isLoaded ? this.#findEndpoint() : this.#useEndpoint(undefined)));
    } else {
      this.#useEndpoint(found);
    }
  }

  #useEndpoint(endpoint: ModelEndpoint | undefined): void {
    this.#endpoint = hasFormBody(this.#headers) && !endpoint?.format.takesForms ? undefined : endpoint;
    this.#resume(() => this.#endpoint || this.#open(false));
  }

  #openWithForm(): void {
    const bytes = this.#body?.decoded(this.#headers);
    if (!bytes) {
      this.#open(true);
      return;
    }
    this.#waiting = [];
    encodedFormAsJson(bytes, this.#headers).then((json) => this.#resume(() => this.#open(true, json)));
  }

  /** Runs `first`, and then the steps that were waiting. */
  #resume(first: () => void): void {
    const steps = this.#waiting ?? [];
    this.#waiting = undefined;
    for (const step of [first, ...steps]) this.#step(step);
  }

  /**
   * Decides what kind of request this is. Its body is incomplete if the connection failed or the response came early.
   */
  #open(isWhole: boolean, formAsJson?: string): void {
    if (!this.#body) return;
    const { href, method, transport } = this.#head;
    const { plan, scope, startedAt } = this.#origin;
    const endpoint = this.#endpoint;
    const text = formAsJson ?? (endpoint && this.#body.decoded(this.#headers)?.toString());
    this.#body = undefined;
    if (text && transport === 'undici' && isQueuedByFetch(href, text)) return;
    const redirected = endpoint && takeRedirected(href, text, scope);
    if (redirected) {
      this.#passive = redirected.passive;
      this.#controller = redirected.controller;
      return;
    }

    const unread = () => plan.unreadAt(href, method, () => this.#headers, scope);
    const args: FetchArguments = [href, { method, headers: this.#headers, signal: this.#controller.signal }];
    let request = endpoint && ModelRequest.recognise(endpoint, args, text);
    if (!request && endpoint && !isWhole && (isFromModelSdk(this.#headers) || unread())) {
      request = ModelRequest.withoutBody(endpoint, args);
    }
    if (request) {
      this.#passive = openPassiveCall(request, this.#origin, transport);
      return;
    }
    const route = unread();
    if (!route) return;
    this.#unread = this.#origin.enter(() => new UnreadCall(route, plan, scope, startedAt));
  }

  #endEarly(error: unknown, isByApp: boolean): void {
    this.#open(false);
    if (!this.#passive && !this.#unread) return;
    this.#reply?.flush();
    if (isByApp) this.#controller.abort(error);
    const { signal } = this.#controller;
    const ending = endingOfError(connectionError(error, signal), signal);
    (this.#reply?.stream?.end ?? this.#passive?.call ?? this.#unread)?.end(ending);
  }
}

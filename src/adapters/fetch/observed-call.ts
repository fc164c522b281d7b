import type { Attempt } from '../../call/call.js';
import { CANCELLED, endingOfError, StreamEnd } from '../../call/ending.js';
import { type OpenAttempt, type OpenCall, openCall } from '../../call/lifecycle.js';
import type { LLMResponse } from '../../core/model.js';
import type { Ending, RequestContext } from '../../core/types.js';
import type { Failure, Header } from '../../wire/format.js';
import type { FetchAdapter } from './adapter.js';
import { connectionError, providerError } from './reply/failures.js';
import { decodeReply, emptyResponse, INCOMPLETE_JSON } from './reply/reply.js';
import { StreamFollower } from './stream/follower.js';

/** A streamed response that we observe as the app reads it. */
export interface ObservedStream {
  readonly end: StreamEnd<LLMResponse>;
  /** Takes the next text of server-sent events. The call ends once nothing relevant can follow. */
  feed(text: string, isLast?: boolean): void;
}

/** A model call that no middleware runs on. `fetch` or a lower transport feeds the response to it. */
export class ObservedCall {
  readonly #adapter: FetchAdapter;
  readonly #open: OpenCall;
  #started: OpenAttempt | undefined;

  constructor(adapter: FetchAdapter, ctx: RequestContext) {
    this.#adapter = adapter;
    this.#open = openCall(adapter.call, ctx);
  }

  /** The attempt starts on first access. A call that is refused before it is sent has no attempt. */
  get started(): OpenAttempt {
    this.#started ??= this.#open.startAttempt();
    return this.#started;
  }

  get #attempt(): Attempt {
    return this.started.attempt;
  }

  /** Whether a response with this status and content type should be read as a stream. */
  isStream(status: number, contentType: string | null): boolean {
    const { facts, endpoint } = this.#adapter.original;
    const isOk = status >= 200 && status <= 299;
    return isOk && endpoint.format.stream !== undefined && (facts.stream || !!contentType?.includes('event-stream'));
  }

  /** `content` is from `contentOf`. It may be only the start of the body, if the app cancelled. */
  endWithBody(status: number, header: Header, content: unknown, isCancelled = false): void {
    const { response, failure } = decodeReply(this.#adapter.original.endpoint.format, status, header, content);
    if (response) this.#attempt.receiveResponse(response, failure !== undefined);
    const isCutShort = isCancelled && !response && (!failure || failure === INCOMPLETE_JSON);
    this.end(isCutShort ? CANCELLED : endingOf(failure, response ?? emptyResponse()));
  }

  followStream(): ObservedStream {
    const { call, original } = this.#adapter;
    const follower = new StreamFollower(original, call.wantsOutput, this.#attempt);
    call.readOutputWith(() => follower.response());
    const verdict = () => endingOf(follower.failure, follower.response());
    // An SDK cancels or aborts once it has the whole answer, and that is a success.
    const end = new StreamEnd<LLMResponse>(original.signal, (ending) =>
      this.end(ending.status === 'cancelled' && follower.isComplete ? verdict() : ending),
    );
    this.#open.observation.stream = end;
    const feed = (text: string, isLast = false) => {
      if (!follower.isOver) follower.feed(text);
      if (isLast) follower.finish();
      if (isLast || follower.isOver) end.end(verdict());
    };
    return { end, feed };
  }

  /** How the call ends if the connection fails with this error. After an abort, the signal decides. */
  endingOfBreak(error: unknown): Ending<never> {
    const { signal } = this.#adapter.original;
    return endingOfError(connectionError(error, signal), signal);
  }

  end(ending: Ending<unknown>): void {
    this.#open.end(ending);
  }
}

function endingOf(failure: Failure | undefined, response: LLMResponse): Ending {
  return failure ? { status: 'error', error: providerError(failure) } : { status: 'ok', response };
}

import type { Attempt } from '../../../call/call.js';
import type { LLMResponse } from '../../../core/model.js';
import { newId } from '../../../core/response.js';
import { sameJson } from '../../../wire/shared/json.js';
import type { ModelRequest } from '../request/request.js';
import { StreamFollower } from '../stream/follower.js';
import { noteRetried, providerError } from './failures.js';
import { contentOf, decodeReply, emptyResponse, syntheticHead, UNKNOWN_FORMAT, type WholeReply } from './reply.js';

/** Shared across calls, so that a response that a user's own cache returns again still has its bytes. */
const readFrom = new WeakMap<LLMResponse, WholeReply>();

/**
 * Converts one call's non-streaming HTTP responses to `LLMResponse` for the chain, and the chain's result back again.
 */
export class WholeReplies {
  readonly #request: ModelRequest;
  readonly #mayBeEdited: boolean;
  readonly #seen: { id: string | undefined; reply: WholeReply }[] = [];

  constructor(request: ModelRequest, mayBeEdited: boolean) {
    this.#request = request;
    this.#mayBeEdited = mayBeEdited;
  }

  /** Throws a `ProviderError` for a failure. Any tokens that the failure reported are still counted. */
  read(given: WholeReply, attempt?: Attempt): LLMResponse {
    const { response: decoded, failure } = this.#decodeReply(given);
    if (decoded) attempt?.receiveResponse(decoded, failure !== undefined);
    if (failure) throw noteRetried(attempt?.call, providerError(failure, { kind: 'reply', reply: given }));
    const response = decoded ?? emptyResponse();
    const reply = decoded ? given : Object.assign({ unparsed: UNKNOWN_FORMAT }, given);
    readFrom.set(response, reply);
    this.#seen.push({ id: response.id, reply });
    return response;
  }

  /** The provider's own response, unless a middleware has changed or replaced the answer. */
  write(result: unknown): WholeReply {
    const response = result as LLMResponse;
    const seen = this.#seen.findLast(({ id }) => id === response.id) ?? this.#seen.at(-1);
    const reply = readFrom.get(response) ?? seen?.reply;
    const { chat } = this.#request.endpoint.format;
    if (reply && !(this.#mayBeEdited && chat)) return reply;
    if (!chat) throw new TypeError('A middleware cannot return its own answer to a call in a read-only format');

    const before = reply && this.#decodeReply(reply).response;
    if (reply && sameJson(wireFieldsOf(response), wireFieldsOf(before ?? emptyResponse()))) return reply;
    if (reply && before && !isEventStream(reply)) {
      return { ...reply, body: JSON.stringify(chat.encodeResponse(response, this.#request, contentOf(reply.body))) };
    }
    const body = chat.encodeResponse({ ...response, id: response.id ?? newId('resp') }, this.#request);
    return { ...syntheticHead('application/json'), body: JSON.stringify(body) };
  }

  #decodeReply(reply: WholeReply): ReturnType<typeof decodeReply> {
    const { format } = this.#request.endpoint;
    const content = contentOf(reply.body);
    if (!(format.stream && typeof content === 'string' && isEventStream(reply))) {
      return decodeReply(format, reply.status, (name) => reply.headers[name], content);
    }
    const follower = new StreamFollower(this.#request, true, undefined);
    follower.feed(content);
    follower.finish();
    return follower.hasUnknownFormat ? {} : { response: follower.response(), failure: follower.failure };
  }
}

/** A server may stream even though it was not asked to. */
function isEventStream({ status, headers }: WholeReply): boolean {
  return status < 300 && Boolean(headers['content-type']?.includes('event-stream'));
}

function wireFieldsOf({ content, toolCalls, reasoning, id, model, finishReason, usage }: LLMResponse): unknown[] {
  return [content, toolCalls, reasoning, id, model, finishReason, usage];
}

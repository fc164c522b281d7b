/* Converts a fallback target's answer to the app's format. */

import type { Adapter, Route } from '../../../call/adapter.js';
import { copyContext } from '../../../call/protocol/context.js';
import { warnOnce } from '../../../core/diagnostics.js';
import { errorMessage, errorType, ProviderError } from '../../../core/errors.js';
import { isUsable } from '../../../core/finish.js';
import type { LLMResponse, StreamEvent } from '../../../core/model.js';
import { newId } from '../../../core/response.js';
import type { CallContext, NextFn, StreamNextFn } from '../../../core/types.js';
import type { ChatCodec } from '../../../wire/format.js';
import { AnswerTranslator } from '../../../wire/translate/answer.js';
import type { ChatFormat } from '../../../wire/translate/plain.js';
import type { Translation } from '../../../wire/translate/write.js';
import type { Plan } from '../plan.js';
import { syntheticHead } from '../reply/reply.js';
import type { WholeReplies } from '../reply/whole-replies.js';
import type { Fetch, ModelRequest } from '../request/request.js';
import { WRITER } from '../stream/pieces.js';
import type { StreamWriter, Upstream } from '../stream/writer.js';
import { noteItems, notingItems } from './items.js';

/** The part of the fetch adapter that this file needs. */
export interface FetchedCall extends Adapter {
  readonly original: ModelRequest;
  readonly plan: Plan;
  readonly replies: WholeReplies;
  request(ctx: CallContext): ModelRequest;
  routeTo(request: ModelRequest, fetch?: Fetch): Pick<Route, 'adapter' | 'contextOf'>;
}

/** The target's own frames are discarded. The app gets new ones, written from the events. */
const DISCARDING_WRITER = { open: (): Upstream => ({ record: ({ events }) => [...events], finish() {} }) };

export function translatorOf(
  fetched: FetchedCall,
  from: ChatFormat,
  translation: Translation,
  sent: ModelRequest,
): Route['translator'] {
  const { original } = fetched;
  const chat = original.endpoint.format.chat as ChatCodec;

  async function process(ctx: CallContext, next: NextFn<CallContext, unknown>): Promise<LLMResponse> {
    const answer = (await next(ctx).catch(rethrow)) as LLMResponse;
    const translator = new AnswerTranslator(from, translation);
    translator.event({ type: 'text', text: answer.content ?? '' });
    const [, response] = translator.end(answer, isUsable(answer));
    if (!answer.finishReason && !answer.content && answer.toolCalls.length === 0) rethrow(UNREADABLE);
    const body = chat.encodeResponse({ ...response, id: newId('resp') }, original);
    noteItems(original, body);
    return fetched.replies.read({ ...syntheticHead('application/json'), body: JSON.stringify(body) });
  }

  async function* stream(ctx: CallContext, next: StreamNextFn<CallContext, unknown>): AsyncGenerator<StreamEvent> {
    const writer = Reflect.get(ctx, WRITER) as StreamWriter;
    const translator = new AnswerTranslator(from, translation);
    let hasBegun = false;
    try {
      for await (const event of next(copyContext(ctx, { [WRITER]: DISCARDING_WRITER })) as AsyncIterable<StreamEvent>) {
        if (event.type === 'done' && !hasBegun && !event.response.finishReason) throw UNREADABLE;
        const [events, response] =
          event.type === 'done' ? translator.end(event.response, isUsable(event.response)) : [translator.event(event)];
        if (events.length === 0 && !response) continue;
        // Restart only now, because if this target fails before any output, the app must get the first provider's
        // failure.
        if (!hasBegun) writer.restart(notingItems(original, chat.createStreamEncoder(original)));
        hasBegun = true;
        yield* events;
        if (response) yield { type: 'done', response };
      }
    } catch (error) {
      rethrow(error);
    }
  }
  /** Throws a new error, because the target's own response must never reach an SDK that reads another format. */
  function rethrow(error: unknown): never {
    if (!(error instanceof ProviderError)) throw error;
    const { status, retryable, retryAfterSeconds } = error;
    // The app gets the first provider's error, so only this warning shows a wrong key or model. It omits the error's
    // message, which may quote the prompt.
    if (status && [400, 401, 403, 404].includes(status)) {
      warnOnce(
        translatorOf,
        `the fallback target ${sent.config.model} at ${sent.url.host} refused a call with ${status} (${errorType(error)}). Check its key, model and baseUrl.`,
      );
    }
    throw new ProviderError(errorMessage(error), { status, retryable, retryAfterSeconds, code: errorType(error) });
  }
  return { process, stream };
}

const UNREADABLE = new ProviderError("The fallback target's response is not in the configured format", {
  code: 'unreadable_reply',
});

import { runCall, streamCall } from '../../call/lifecycle.js';
import type { Scope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import type { RequestContext } from '../../core/types.js';
import { onAbort, untilAborted } from '../../core/util/signals.js';
import { cancelOnRelease, isFromGoogleSdk } from '../sdks/google-genai/index.js';
import { refusalIn } from '../transports/skipped-middleware.js';
import { FetchAdapter } from './adapter.js';
import { askProvider, streamFromProvider } from './attempt.js';
import { references } from './fallback/references.js';
import { observe } from './observe.js';
import type { Plan } from './plan.js';
import { type BodyFilter, bodyStream } from './reply/body-stream.js';
import { earlierFailure, failureResponse } from './reply/failure-response.js';
import { rawFailureOf } from './reply/failures.js';
import { rememberError } from './reply/original-error.js';
import type { Head } from './reply/reply.js';
import { responseOf } from './reply/reply.js';
import type { Fetch, ModelRequest } from './request/request.js';
import { preventDoubleCount } from './sdk-span.js';
import { askingForUsage, mayGetAddedUsage, withoutAddedUsage } from './stream/added-usage.js';
import { framingOf } from './stream/framing.js';
import { piecesOf } from './stream/pieces.js';

/** Sends a request that has been recognised as a model call. */
export function fetchModel(fetch: Fetch, given: ModelRequest, plan: Plan, scope: Scope): Promise<Response> {
  const request = references.resolve?.(given) ?? given;
  guard("checking an SDK's span", preventDoubleCount);
  const asking = plan.streamUsage ? askingForUsage(request) : undefined;
  const fetched = new FetchAdapter(fetch, asking ?? request, plan, { scope });
  const hidesUsage = asking || mayGetAddedUsage(request, plan, fetched.call.steps.middleware.length > 0);
  const filter: BodyFilter = hidesUsage ? (reader) => withoutAddedUsage(reader, request) : (reader) => reader;
  const answered = answer(fetched, fetched.newContext(), filter);
  return request.facts.stream && isFromGoogleSdk(request) ? answered.then(cancelOnRelease) : answered;
}

function answer(fetched: FetchAdapter, ctx: RequestContext, filter: BodyFilter): Promise<Response> {
  const { call, original } = fetched;
  const refusal = fetched.skipped.length > 0 && refusalIn(fetched.plan, call.scope, 'its body is not valid JSON');
  if (refusal) return Promise.reject(refusal);
  if (call.steps.middleware.length === 0) return observe(fetched, ctx, filter);
  const givenUp = earlierFailure(original, call);
  const answered = givenUp
    ? Promise.reject(givenUp.error)
    : (original.facts.stream ? answerStream : answerWhole)(fetched, ctx, filter);
  return answered.catch((error) => failureResponse(original, call, error));
}

async function answerWhole(fetched: FetchAdapter, ctx: RequestContext): Promise<Response> {
  const { call, original } = fetched;
  const result = await runCall(call, ctx, (_, attempt) => askProvider(attempt), { until: original.signal });
  const reply = fetched.replies.write(result);
  return responseOf(reply, reply.body, original.url);
}

async function answerStream(fetched: FetchAdapter, ctx: RequestContext, filter: BodyFilter): Promise<Response> {
  const { call } = fetched;
  const { signal, url } = fetched.original;
  // Cancelling the body has to reach a middleware that is waiting, and only a signal can do that.
  const controller = new AbortController();
  ctx.signal = controller.signal;
  const pieces = piecesOf(fetched, ctx, (given) =>
    streamCall(call, given, (_, attempt) => streamFromProvider(attempt)),
  );

  const cancel = (reason: unknown) => {
    stopListening();
    controller.abort(reason instanceof Error ? reason : undefined);
    pieces.return(undefined).catch(() => {});
  };
  const stopListening = onAbort(signal, () => queueMicrotask(() => cancel(signal?.reason)));
  const next = () =>
    untilAborted(pieces.next(), signal).catch((error) => {
      stopListening();
      throw error;
    });
  /** If the provider reported the failure inside the stream, the app has those frames, and the stream ends normally. */
  const endOrRethrow = (error: unknown) => {
    const raw = rawFailureOf(error);
    if (!raw) rememberError(error, call.scope);
    if (raw?.kind !== 'streamed') throw raw?.kind === 'thrown' ? raw.error : error;
  };
  const head = (await next()).value as Head;
  const framing = framingOf(fetched.original.endpoint.format, head.headers['content-type']);
  const read = async () => {
    const piece = await next().catch(endOrRethrow);
    if (piece && !piece.done) return framing.encode(piece.value as string);
    stopListening();
    return undefined;
  };
  return responseOf(head, bodyStream(filter({ read, cancel }), signal), url);
}

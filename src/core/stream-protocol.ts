import { isDeepStrictEqual } from 'node:util';
import { MiddlewareTermination, responseOfTermination } from './errors.js';
import { type AnyMiddleware, authorOf } from './middleware.js';
import type { LLMResponse, LLMResponseInit, StreamEvent, StreamEventInit } from './model.js';
import { OutputCollector } from './output-collector.js';
import { completeResponse, streamEventsOf } from './response.js';
import type { CallContext, StreamNextFn } from './types.js';
import { invalid } from './util/check.js';

/** Enforces the stream protocol on any model stream: it ends with exactly one `done`, which has a complete response. */
export async function* modelStream(
  open: () => AsyncIterable<unknown>,
  author?: AnyMiddleware,
  received: readonly Received[] = [],
): AsyncGenerator<StreamEvent> {
  const output = new OutputCollector();
  let started = false;
  let response: LLMResponse | undefined;
  try {
    for await (const given of open()) {
      if (response) continue;
      const event = checkEvent(given, author);
      started = true;
      if (event.type !== 'done') {
        output.add(event);
        yield event;
        continue;
      }
      response = completeResponse(reconcile(event.response, output.response(), received), author);
      // A middleware's `done` is held until its stream ends, because it may still throw and a reader may stop at
      // `done`.
      if (!author) yield { type: 'done', response };
    }
  } catch (error) {
    yield* streamEventsOf(completeResponse(responseOfTermination(started ? tooLate(error) : error), author));
    return;
  }
  if (author || !response) yield { type: 'done', response: response ?? output.response() };
}

/** One stream that a middleware got from `next`: the response in its `done`, and the sum of its events. */
interface Received {
  said: LLMResponse;
  streamed: LLMResponse;
}

/** Runs a middleware that may change a model's events. */
export function editedStream(middleware: AnyMiddleware, ctx: CallContext, next: StreamNextFn<CallContext, unknown>) {
  const received: Received[] = [];
  async function* noting(events: AsyncIterable<StreamEvent>) {
    const output = new OutputCollector();
    for await (const event of events) {
      if (event.type === 'done') received.push({ said: { ...event.response }, streamed: output.response() });
      else output.add(event);
      yield event;
    }
  }
  return modelStream(() => middleware.stream(ctx, (given) => noting(next(given) as never)), middleware, received);
}

const OUTPUT_FIELDS = ['content', 'reasoning', 'toolCalls'] as const;

/**
 * If a middleware changed the events but passed `done` on unchanged, rebuilds `done` from the events. Otherwise content
 * that the middleware removed would still reach logs, spans and the app.
 */
function reconcile(given: LLMResponseInit | undefined, streamed: LLMResponse, received: readonly Received[]) {
  const stale = OUTPUT_FIELDS.filter((field) =>
    received.some(
      (from) => from.said[field] === given?.[field] && !isDeepStrictEqual(from.streamed[field], streamed[field]),
    ),
  );
  if (stale.length === 0 && given?.content !== undefined && given.toolCalls !== undefined) return given;
  const response = { ...streamed, ...given, ...Object.fromEntries(stale.map((field) => [field, streamed[field]])) };
  const lostItsCalls = stale.includes('toolCalls') && streamed.toolCalls.length === 0;
  return lostItsCalls && response.finishReason === 'tool_calls' ? { ...response, finishReason: 'stop' } : response;
}

function checkEvent(given: unknown, author: AnyMiddleware | undefined): StreamEventInit {
  const event = given as StreamEventInit | undefined;
  if (event?.type === 'done') return event;
  if ((event?.type === 'text' || event?.type === 'reasoning') && typeof event.text === 'string') return event;
  if (
    event?.type === 'tool_call' &&
    [event.id, event.name, event.argumentsDelta].every((field) => typeof field === 'string')
  ) {
    return event;
  }
  const rule =
    "{ type: 'text' | 'reasoning', text }, { type: 'tool_call', id, name, argumentsDelta } or { type: 'done', response }";
  throw invalid(`An event from ${authorOf(author)}`, rule, given);
}

/** A tool's or an agent's stream. A termination's response becomes its only value. */
export async function* valueStream(open: () => AsyncIterable<unknown>): AsyncGenerator<unknown> {
  let started = false;
  try {
    const source = open()[Symbol.asyncIterator]();
    const next = async (value: unknown) => {
      const step = await source.next(value);
      started = true;
      return step;
    };
    const noted = { next, return: source.return?.bind(source), throw: source.throw?.bind(source) };
    return yield* { [Symbol.asyncIterator]: () => noted };
  } catch (error) {
    yield responseOfTermination(started ? tooLate(error) : error);
  }
}

/** Turns a late termination into a plain error, so that an outer middleware does not treat it as a valid one. */
function tooLate(error: unknown): unknown {
  return error instanceof MiddlewareTermination ? new Error(error.message, { cause: error }) : error;
}

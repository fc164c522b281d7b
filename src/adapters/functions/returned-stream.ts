/* An agent that returns a stream is not finished. Its run stays open until the stream ends. */
import { track, untrack } from '../../call/abandon.js';
import { backoffSecondsOf, stateOf } from '../../call/agent-state.js';
import type { Call } from '../../call/call.js';
import { CANCELLED, StreamEnd } from '../../call/ending.js';
import type { Observation } from '../../call/observation.js';
import { systemClock } from '../../core/clock.js';
import { guard } from '../../core/diagnostics.js';
import type { LLMResponse } from '../../core/model.js';
import type { RunningAgent, Subject } from '../../core/subject.js';
import type { Ending } from '../../core/types.js';
import { responseLike } from '../fetch/reply/reply.js';
import { isAiSdkStreamResult } from '../sdks/ai-sdk/index.js';

/** For a stream that we cannot observe: how long it gets to start its first call, or the next one after a tool call. */
const NEXT_CALL_SECONDS = 1;

/** `text/plain;charset=UTF-8`, with no space, is what a `Response` made from a string has. */
const STREAMED_TYPE = /^$|event-stream|ndjson|jsonl|octet-stream|^text\/plain(?!;charset=UTF-8$)/;

/** Ends the agent's run now, or, if `result` is a stream, when that ends. Returns the value for the caller. */
export function endWithStream(call: Call, signal: AbortSignal | undefined, result: unknown, run: Observation): unknown {
  const done = { status: 'ok', response: result } as const;
  const followed = guard("following an agent's stream", () => {
    const agent = run.scope.agent as RunningAgent;
    const isResponse = result instanceof Response && isStreamed(result, agent);
    if (isResponse && isPlain(result, Response)) {
      const body = observedStream(result.body as ReadableStream, run, done, signal);
      return result.url ? responseLike(result, body) : new Response(body, result);
    }
    if (isPlain(result, ReadableStream) && !result.locked) return observedStream(result, run, done, signal);
    if (!isResponse && !isStreamObject(result)) return undefined;
    followInnerCalls(call, run, done);
    return result;
  });
  if (!followed) run.end(done);
  return followed ?? result;
}

/**
 * Only a plain instance can be recreated without losing anything. Node 20's streams have an own `constructor` field.
 */
function isPlain<T extends object>(value: unknown, Class: { prototype: T }): value is T {
  return (
    value instanceof Object &&
    value.constructor === (Class as object) &&
    Object.keys(value).every((key) => key === 'constructor')
  );
}

/** A `Response` does not say whether its body is complete, so we infer that from its headers and the open calls. */
function isStreamed({ body, bodyUsed, headers }: Response, agent: RunningAgent): boolean {
  if (!body || bodyUsed || body.locked || headers.has('content-length')) return false;
  const type = headers.get('content-type') ?? '';
  return STREAMED_TYPE.test(type) || (stateOf(agent).openCalls > 0 && !/^application\/json|^text\/plain/.test(type));
}

/**
 * The AI SDK's result, or an SDK's own stream. Generators run in their reader's context, so they need `streaming:
 * true`.
 */
function isStreamObject(result: unknown): result is object {
  if (typeof result !== 'object' || result === null) return false;
  return isAiSdkStreamResult(result) || (Symbol.asyncIterator in result && !('next' in result));
}

/** The same chunks, each read inside the run and only when the app asks for it. */
function observedStream(
  source: ReadableStream,
  run: Observation,
  done: Ending<unknown>,
  signal: AbortSignal | undefined,
) {
  const reader = source.getReader();
  const end = new StreamEnd(signal, (ending) => run.end(ending));
  if (signal?.aborted) end.fail(signal.reason);
  run.stream = end;
  // The AI SDK writes a failure into the stream and then ends it normally, so remember the last call's ending.
  let last = done;
  stateOf(run.scope.agent as RunningAgent).onIdle = ({ kind }, ending) => {
    last = kind !== 'tool' && ending.status === 'error' ? ending : done;
  };
  const pull = async (controller: ReadableStreamDefaultController) => {
    end.reading = true;
    const read = await run
      .enter(() => reader.read())
      .catch((error) => {
        end.fail(error);
        throw error;
      });
    end.reading = false;
    if (!read.done) return controller.enqueue(read.value);
    end.end(last);
    controller.close();
  };
  const cancel = (reason: unknown) => {
    const cancelled = run.enter(() => reader.cancel(reason));
    end.abandon();
    return cancelled;
  };
  return new ReadableStream({ pull, cancel }, { highWaterMark: 0 });
}

/** For a stream with its own methods, which the app must get unchanged. The run ends when its last call does. */
function followInnerCalls(call: Call, run: Observation, done: Ending<unknown>): void {
  const { agent, capture } = run.scope;
  const state = stateOf(agent as RunningAgent);
  let last = { ending: done, at: systemClock.now() };
  let timer: NodeJS.Timeout | undefined;
  const end = () => {
    clearTimeout(timer);
    untrack(tracked);
    state.onIdle = undefined;
    const { ending, at } = state.openCalls > 0 ? { ending: CANCELLED, at: systemClock.now() } : last;
    // The wait for a call that never came is not part of the run.
    call.backdateEnd(at);
    run.end(ending);
  };
  const awaitNextCall = () => {
    clearTimeout(timer);
    timer = setTimeout(() => state.openCalls > 0 || end(), (backoffSecondsOf(agent) + NEXT_CALL_SECONDS) * 1000);
    timer.unref?.();
  };
  // The calls inside have their own idle timeout.
  const tracked = { idleSweeps: undefined, owner: capture, abandon: end };
  track(tracked);
  // While a call is open inside, that call shows whether the run is active. Between calls, the timer limits the wait.
  run.stream = {
    get reading() {
      return state.openCalls === 0;
    },
  };
  state.onIdle = (subject, ending) => {
    last = { ending: ending.status === 'ok' ? done : ending, at: systemClock.now() };
    if (mayBeFollowed(subject, ending)) awaitNextCall();
    else end();
  };
  awaitNextCall();
}

/** An SDK's own loop continues after a tool, and after an answer that asks for one. It may also retry a failed call. */
function mayBeFollowed(subject: Subject, ending: Ending<unknown>): boolean {
  if (subject.kind !== 'model') return subject.kind === 'tool';
  return ending.status === 'ok'
    ? (ending.response as LLMResponse).finishReason === 'tool_calls'
    : ending.status === 'error';
}

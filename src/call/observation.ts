import { type Context, trace } from '@opentelemetry/api';
import { systemClock } from '../core/clock.js';
import { guard } from '../core/diagnostics.js';
import type { OutputEvent } from '../core/model.js';
import { OutputCollector } from '../core/output-collector.js';
import type { CallContext, Ending } from '../core/types.js';
import { shared } from '../core/util/shared.js';
import { type AgentState, nextRetry, stateOf, statesOf } from './agent-state.js';
import type { Attempt, Call, Observer } from './call.js';
import { endingOfError } from './ending.js';
import { noteInnerCall } from './inner-calls.js';
import { watchStream } from './protocol/watch.js';
import { childScope, currentScope, parentContext, runInScope, type Scope } from './scope.js';

/** Takes a result that may still be streaming, ends the observation when that ends, and returns the caller's value. */
export type Finish = (result: unknown, observation: Observation) => unknown;

/** The observations of calls and middleware that have not ended. `flush` waits for them. */
export const openObservations = shared('open-observations', () => new Set<Observation>());

/** The parent of an observation. `context` defaults to the one that is active in the scope. */
interface Parent {
  readonly scope: Scope;
  readonly context?: Context;
}

/** The running observers of a call, or of one of its middleware or attempts. */
export class Observation {
  readonly scope: Scope;
  readonly context: Context;
  readonly startedAt = systemClock.now();
  /** Set once the call makes progress only while the app reads a stream. */
  stream: { readonly reading: boolean } | undefined;
  readonly #ctx: CallContext;
  readonly #call: Call;
  readonly #attempt: Attempt | undefined;
  readonly #agents: AgentState[];
  #running: NonNullable<ReturnType<Observer>>[] = [];

  constructor(
    observers: readonly Observer[],
    ctx: CallContext,
    call: Call,
    parent: Parent = { scope: currentScope() },
    attempt?: Attempt,
  ) {
    const { subject } = call;
    const around = parent.scope;
    let context = parent.context ?? parentContext(around);
    let span = around.span;
    for (const observer of observers) {
      const running = guard('observing a call', () => observer(ctx, call, context));
      if (running) this.#running.unshift(running);
      if (!running?.span) continue;
      span = running.span;
      context = trace.setSpan(context, span);
    }
    const agent = subject.kind === 'agent' ? subject.agent : around.agent;
    const inferredRun = (subject.kind === 'tool' && call.telemetry.inferredRun) || around.inferredRun;
    this.scope = childScope(around, {
      span,
      agent,
      inferredRun,
      attempt: subject.kind === 'model' ? attempt : undefined,
      tool: subject.kind === 'tool' ? call : around.tool,
    });
    this.context = context;
    this.#ctx = ctx;
    this.#call = call;
    this.#attempt = attempt;
    this.#agents = statesOf(attempt ? undefined : around.agent);
    for (const state of this.#agents) state.openCalls++;
    if (!attempt) openObservations.add(this);
  }

  enter<T>(fn: () => T): T {
    return runInScope(this.scope, this.context, fn);
  }

  /** Only the first ending counts. */
  end(ending: Ending<unknown>): void {
    const running = this.#running;
    this.#running = [];
    if (running.length > 0) {
      const { startedAt = this.startedAt, endedAt = systemClock.now() } = this.#call;
      const durationSeconds = endedAt - startedAt;
      const outcome = { durationSeconds, ...withTimeout(ending, this.#call, this.#ctx, durationSeconds) };
      for (const each of running) guard('reporting a call', () => each.end(outcome));
    }
    this.#attempt?.end(ending);
    if (this.#attempt || !openObservations.delete(this)) return;
    const { subject, scope } = this.#call;
    if (scope.tool) noteInnerCall(this.#call, this.#ctx, ending);
    for (const state of this.#agents) {
      if (subject.kind === 'model') state.retry = nextRetry(ending, state.retry);
      if (--state.openCalls === 0) state.onIdle?.(subject, ending);
    }
  }

  /** Runs `fn` inside the observation and ends with its result, unless `finish` is given to do the ending. */
  async run<Result>(fn: () => Promise<Result>, finish?: Finish): Promise<Result> {
    try {
      const response = await this.enter(fn);
      if (finish) return finish(response, this) as Result;
      this.end({ status: 'ok', response });
      return response;
    } catch (error) {
      this.end(endingOfError(error, this.#ctx.signal));
      throw error;
    }
  }
}

/**
 * An SDK enforces its timeout with a plain abort, which looks like the app's own, so we ask the adapter. An agent run
 * that times out only reports an abort, so it takes the ending of its latest model call.
 */
function withTimeout(
  ending: Ending<unknown>,
  { subject, scope, adapter }: Call,
  { signal }: CallContext,
  seconds: number,
) {
  const isCancelled = ending.status === 'cancelled';
  if (subject.kind === 'agent') return (isCancelled && stateOf(subject.agent).timeout) || ending;
  if (subject.kind !== 'model') return ending;
  const error = isCancelled && signal?.aborted ? adapter.timeoutBehind?.(signal.reason, seconds) : undefined;
  const result: Ending<unknown> = error ? { status: 'error', error } : ending;
  const timeout = result.status === 'error' && signal?.aborted ? result : undefined;
  for (const state of statesOf(scope.agent)) state.timeout = timeout;
  return result;
}

/** The observation starts at the first read, but under the parent that was active when the stream was created. */
export function observeStream<Event>(
  observers: readonly Observer[],
  ctx: CallContext,
  call: Call,
  open: () => AsyncIterable<Event>,
): AsyncGenerator<Event> {
  const around = currentScope();
  const context = parentContext(around);
  return watchStream(ctx, () => {
    const observation = runInScope(around, context, () => new Observation(observers, ctx, call, { scope: around }));
    const { kind } = call.subject;
    const collects = kind !== 'tool' && call.wantsOutput && !call.outputSoFar;
    const output = collects ? new OutputCollector() : undefined;
    if (output) call.readOutputWith(() => output.response());
    return {
      open,
      onStart: (stream) => (observation.stream = stream),
      enter: (read) => observation.enter(read),
      onEvent: output && ((event) => output.add(kind === 'model' ? (event as OutputEvent) : textOf(event))),
      onEnd: (ending) => observation.end(ending),
    };
  });
}

/** An agent may yield anything. Only strings and text events count as its output. */
function textOf(item: unknown): OutputEvent {
  const { type, text } = typeof item === 'string' ? { type: 'text', text: item } : Object(item);
  return { type: 'text', text: /^text/.test(String(type)) && typeof text === 'string' ? text : '' };
}

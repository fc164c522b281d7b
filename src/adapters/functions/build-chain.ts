import { Call } from '../../call/call.js';
import { terminated } from '../../call/chain.js';
import { runCall, streamCall } from '../../call/lifecycle.js';
import { Pipeline } from '../../call/pipeline.js';
import { type BoundContext, CALL, CallInfo } from '../../call/protocol/call-of.js';
import { checkHooks } from '../../call/protocol/hooks.js';
import { currentScope } from '../../call/scope.js';
import { checkMiddleware } from '../../core/middleware.js';
import type { LLMResponse, LLMResponseInit, StreamEvent, StreamEventInit } from '../../core/model.js';
import { completeResponse } from '../../core/response.js';
import { modelStream } from '../../core/stream-protocol.js';
import type { ModelSubject } from '../../core/subject.js';
import type { CallContext, Hooks, ModelMiddleware, RequestContext } from '../../core/types.js';
import { callable, knownOptions, optional } from '../../core/util/check.js';
import { appPricer } from '../../telemetry/cost/pricer.js';

export interface ChainOptions {
  hooks?: Hooks;
}

/** A chain's argument. `messages` defaults to `[]`, `metadata` to `{}`, and `agentName` to the running agent's. */
export type ChainRequest = Partial<RequestContext>;

const PLAIN: ModelSubject = { kind: 'model', operation: 'chat', stream: false };
const STREAMING: ModelSubject = { ...PLAIN, stream: true };

/**
 * Wraps a model call in middleware. The first in the list is outermost.
 *
 * @example
 * const chain = buildChain([new TracingMiddleware(), new RetryMiddleware()], async () => ({ content: 'Hello' }));
 * await chain({ agentName: 'Bot', messages: [{ role: 'user', content: 'Hi' }] });
 */
export function buildChain(
  middleware: readonly ModelMiddleware[],
  handler: (ctx: RequestContext) => Promise<LLMResponseInit> | LLMResponseInit,
  options: ChainOptions = {},
): (request: ChainRequest) => Promise<LLMResponse> {
  const pipeline = pipelineOf('buildChain', middleware, handler, options);
  const answer = async (ctx: CallContext) => {
    try {
      return completeResponse(await handler(ctx as RequestContext));
    } catch (error) {
      return terminated(error);
    }
  };
  return (request) => {
    const call = newCall(PLAIN, pipeline);
    return runCall(call, contextOf(call, request), answer) as Promise<LLMResponse>;
  };
}

/** The streaming version of `buildChain`. Nothing runs until the stream is read. */
export function buildStreamChain(
  middleware: readonly ModelMiddleware[],
  handler: (ctx: RequestContext) => AsyncIterable<StreamEventInit>,
  options: ChainOptions = {},
): (request: ChainRequest) => AsyncIterable<StreamEvent> {
  const pipeline = pipelineOf('buildStreamChain', middleware, handler, options);
  const answer = (ctx: CallContext) => modelStream(() => handler(ctx as RequestContext));
  return (request) => {
    const call = newCall(STREAMING, pipeline);
    return streamCall(call, contextOf(call, request), answer) as AsyncIterable<StreamEvent>;
  };
}

function pipelineOf(
  owner: string,
  given: readonly unknown[],
  handler: (ctx: never) => unknown,
  options: ChainOptions,
): Pipeline {
  const middleware = checkMiddleware(`${owner}: middleware`, given);
  callable(`${owner}: handler`, handler);
  const hooks = optional(checkHooks, `${owner}: hooks`, knownOptions(owner, options, ['hooks']).hooks);
  return new Pipeline([], middleware, hooks && [hooks]);
}

function newCall(subject: ModelSubject, pipeline: Pipeline): Call {
  const call = new Call(subject, currentScope());
  call.addTelemetry({ price: appPricer });
  return call.useSteps(pipeline.stepsFor(call, subject.stream));
}

function contextOf(call: Call, request: ChainRequest): RequestContext {
  const { agentName = call.scope.agent?.name ?? '', messages = [], metadata = {} } = request;
  // Not a spread: on Node 20, adding keys to a spread copy is slow.
  const ctx: BoundContext & RequestContext = Object.assign({ agentName, messages, metadata }, request);
  // Set these again, because the request may have them as undefined, or may be another call's context.
  ctx.agentName = agentName;
  ctx.messages = messages;
  ctx.metadata = metadata;
  ctx[CALL] = new CallInfo(call);
  return ctx;
}

import type { Attributes, Context, Span } from '@opentelemetry/api';
import { systemClock } from '../core/clock.js';
import { guard } from '../core/diagnostics.js';
import { errorType } from '../core/errors.js';
import type { AnyMiddleware } from '../core/middleware.js';
import type { LLMConfig, LLMResponse, Quota, Usage } from '../core/model.js';
import type { Subject } from '../core/subject.js';
import type { CallContext, Ending, Outcome } from '../core/types.js';
import { Lifetime } from '../core/util/lifetime.js';
import type { Server } from '../core/util/server.js';
import { type Adapter, functionAdapter } from './adapter.js';
import { statesOf } from './agent-state.js';
import type { Scope } from './scope.js';

/** Where an answer came from. */
export type Source = 'provider' | 'cache' | 'coalesced' | 'replay' | 'middleware';

/** What a provider has said of a request so far. */
export type Report = Partial<Pick<LLMResponse, 'id' | 'model' | 'finishReason' | 'usage' | 'metadata'>>;

/** A copy of the response's figures, since middleware further out may change it in place. */
export function reportOf({ id, model, finishReason, usage, metadata }: Report): Report {
  return { id, model, finishReason, usage: usage && { ...usage }, metadata: { ...metadata } };
}

/** Looks on at a call of any kind and shape. It cannot change the call, not even by throwing. */
export type Observer = (
  ctx: CallContext,
  call: Call,
  parent: Context,
) => { /** Becomes the active span. */ span?: Span; end(outcome: Outcome<unknown>): void } | undefined;

/** In US dollars. Undefined if the usage or the price is unknown. */
export type Pricer = (call: Call, config: LLMConfig | undefined, report: Report | undefined) => number | undefined;

/** A request that a model has answered. */
export interface Answer {
  readonly ctx: CallContext;
  readonly config: LLMConfig | undefined;
  /** Of a fetched request. */
  readonly body?: string;
  readonly report: Report;
  readonly startedAt: number;
  readonly endedAt: number;
}

export type CallEventListener = (name: string, attributes: Attributes, ctx: CallContext) => void;

/** Makes one attempt. It has none to report to in a chain that nobody watches. */
export type Handler<Result> = (ctx: CallContext, attempt?: Attempt) => Result;

/** Runs a plain call through middleware, and then makes an attempt. It does not throw, only rejects. */
export type Chain = (ctx: CallContext, call: Call) => Promise<unknown>;

const NONE: readonly never[] = [];

/** One pass through one chain. Middleware see it through `callOf`. A field with `declare` costs nothing until it is set. */
export class Call {
  declare readonly subject: Subject;
  declare readonly adapter: Adapter;
  /** The scope that the call was made in. */
  declare readonly scope: Scope;
  /** The attempt of an outer call that this one carries out, as when an explicit chain's handler fetches. */
  declare readonly outer: Attempt | undefined;
  declare readonly attempts: Attempt[];
  declare observers: readonly Observer[];
  declare middleware: readonly AnyMiddleware[];
  /** Of a plain call. */
  declare handler: Handler<Promise<unknown>>;
  /** Set if `middleware` is a list that many calls have, and that has been composed for them all. */
  declare chain?: Chain;
  /** Work that may make attempts after the caller has left, such as a request that other calls share. */
  declare background?: Lifetime[];
  /** Whether anyone needs `attempts`. A chain that nobody watches does not pay for them. */
  declare recordsAttempts: boolean;
  /** Whether anyone needs a stream's output in the final response. */
  declare wantsOutput?: boolean;
  /** A middleware does the retrying, so the SDK must not, and nothing may reach the app before the first output. */
  declare retries?: boolean;
  declare holdsOutput?: boolean;
  declare hasFallenBack?: boolean;
  /** The output of a model call that is cut short or fails, as far as it came. */
  declare outputSoFar?: () => LLMResponse;
  /** The `redact` option of whatever traces the call. */
  declare redact?: (text: string) => string;
  /** The call's own span. */
  declare span?: Span;
  declare price?: Pricer;
  /** What the handler has answered, where there are no `attempts` to say. */
  declare answers?: [LLMConfig | undefined, Report][];
  /** Hears of each answer that comes from a provider. */
  declare onAnswer?: (call: Call, answer: Answer) => void;
  /** Those of `beforeEnd` that have not been called. */
  declare endListeners?: (() => void)[];
  /** The context with which a store was asked. */
  declare storedContext?: CallContext;
  /** Set when a store answered. */
  declare storedSource?: Source;
  /** Where the call has been reported to, with the listeners of those that still hear its events. */
  declare destinations?: Map<object, CallEventListener | undefined>;
  /** For a call that another process made, and that we hear of late: its times, by the system clock. */
  declare times?: { readonly startedAt: number; endedAt: number };
  declare onChunk?: (attempt: Attempt, secondsSinceLast: number) => void;
  /** Set while each middleware and each attempt is to get a span. It takes a middleware by its name. */
  declare chainSpan?: (of: string | Attempt) => Observer;

  constructor(subject: Subject, scope: Scope, adapter: Adapter = functionAdapter) {
    const around = attemptIn(scope);
    this.subject = subject;
    this.adapter = adapter;
    this.scope = scope;
    this.attempts = [];
    this.observers = this.middleware = NONE;
    this.outer = around && isSameCall(around.call.subject, subject) ? around : undefined;
    this.outer?.inner.push(this);
    this.recordsAttempts = this.outer !== undefined;
  }

  /** The span or the metrics are about to end, and will hear no later event. */
  announceEnd(): void {
    while (this.endListeners?.length) guard('ending a call', this.endListeners.shift() as () => void);
  }
}

/** The attempt at a model call whose handler is running in the scope. */
export function attemptIn({ attempt }: Scope): Attempt | undefined {
  return attempt?.isOpen ? (attempt as Attempt) : undefined;
}

function isSameCall(outer: Subject, inner: Subject): boolean {
  if (outer.kind !== 'model' || inner.kind !== 'model') return false;
  return canCarryOut(outer.operation, inner.operation);
}

/** A handler that embeds or reranks on its way to an answer makes a call of its own with that. */
export function canCarryOut(outer: unknown, inner: unknown): boolean {
  return outer === inner || ![outer, inner].some((operation) => operation === 'embeddings' || operation === 'rerank');
}

/**
 * One trip through the whole chain to the handler. Tokens are counted from these, not from the response that comes
 * out of the chain: a middleware may ask twice, or replace the response, and what was spent stays spent.
 */
export class Attempt extends Lifetime {
  readonly call: Call;
  readonly ctx: CallContext;
  readonly request: {
    readonly config: LLMConfig;
    readonly text?: string;
    readonly endpoint?: { readonly server: Server };
  };
  /** The calls that the handler made to carry it out. */
  readonly inner: Call[] = [];
  readonly startedAt: number;
  firstChunkAt: number | undefined;
  /** Undefined until its end, and for one that was given up on. */
  status: Ending['status'] | undefined;
  error: unknown;
  errorType: string | undefined;
  priced: { prices: unknown; cost: { usd: number; partial: boolean } | undefined } | undefined;
  reply: { readonly status: number; readonly headers: Headers } | undefined;
  quotas: (() => Quota[]) | undefined;
  /** A function, since a stream may be cut short at any moment. */
  report: (() => Report) | undefined;
  /** The destinations that have counted it. Kept only for a call with background work, where reports can overlap. */
  countedBy: Set<object> | undefined;
  #lastChunkAt: number | undefined;
  #endedAt: number | undefined;

  constructor(call: Call, ctx: CallContext) {
    super();
    this.startedAt = call.times?.startedAt ?? systemClock.now();
    this.call = call;
    this.ctx = ctx;
    this.request = call.adapter.request(ctx);
    call.attempts.push(this);
  }

  get seconds(): number {
    return (this.#endedAt ?? systemClock.now()) - this.startedAt;
  }

  get usage(): Usage | undefined {
    return this.report?.().usage;
  }

  get costUsd(): number | undefined {
    return this.call.price?.(this.call, this.request.config, this.report?.());
  }

  /** A chunk with output has come. */
  chunk(): void {
    const { onChunk } = this.call;
    if (this.firstChunkAt !== undefined && !onChunk) return;
    const now = systemClock.now();
    if (this.#lastChunkAt !== undefined) onChunk?.(this, now - this.#lastChunkAt);
    this.firstChunkAt ??= now;
    this.#lastChunkAt = now;
  }

  received(response: Report, hasFailed = false): void {
    if (hasFailed) this.call.outputSoFar = () => response as LLMResponse;
    const report = reportOf(response);
    this.report = () => report;
  }

  override end(ending?: Ending<unknown>): void {
    if (!this.isOpen) return;
    this.status = ending?.status;
    if (ending?.status === 'error') [this.error, this.errorType] = [ending.error, errorType(ending.error)];
    const answer = ending?.status === 'ok' && this.call.subject.kind === 'model' && ending.response;
    if (answer && !this.report) this.received(answer);
    this.#endedAt = this.call.times?.endedAt ?? systemClock.now();
    if (this.inner.length === 0) this.#notify(this.#endedAt);
    super.end();
  }

  #notify(endedAt: number): void {
    const { call, ctx, request, startedAt } = this;
    const usd = call.scope.agent && this.costUsd;
    if (usd !== undefined) for (const state of statesOf(call.scope.agent)) state.spentUsd = (state.spentUsd ?? 0) + usd;
    const onAnswer = call.onAnswer ?? call.outer?.call.onAnswer;
    const report = onAnswer && this.status === 'ok' && this.report?.();
    if (report) onAnswer(call, { ctx, config: request.config, body: request.text, report, startedAt, endedAt });
  }
}

/* A call and its attempts. They refer to each other, so they share a file. Each changes only through its own methods. */
import type { Context, Span } from '@opentelemetry/api';
import { systemClock } from '../core/clock.js';
import { errorType } from '../core/errors.js';
import type { AnyMiddleware } from '../core/middleware.js';
import type { LLMConfig, LLMResponse, Quota, Usage } from '../core/model.js';
import { isSideOperation, type RunningAgent, type Subject } from '../core/subject.js';
import type { CallContext, Ending, Outcome } from '../core/types.js';
import { Lifetime } from '../core/util/lifetime.js';
import { type Adapter, functionAdapter, type HttpReply, type SentRequest } from './adapter.js';
import { statesOf } from './agent-state.js';
import { CallListeners } from './listeners.js';
import { type AnsweredRequest, estimateIn, type Report, reportOf, type StoredSource } from './report.js';
import type { Scope } from './scope.js';
import { targetOf } from './target.js';

/** Watches a call of any kind, streaming or not. It cannot change the call, even by throwing. */
export type Observer = (
  ctx: CallContext,
  call: Call,
  parent: Context,
) => { /** Becomes the active span. */ span?: Span; end(outcome: Outcome<unknown>): void } | undefined;

export interface Cost {
  usd: number;
  /** True if more than `usd` was spent, and we cannot tell how much more. */
  partial: boolean;
}

/** Undefined if the usage or the price is unknown. */
export type Pricer = (call: Call, config: LLMConfig | undefined, report: Report | undefined) => Cost | undefined;

/** The observers and middleware that a call passes through before an attempt, outermost first. */
export interface Steps {
  readonly observers: readonly Observer[];
  readonly middleware: readonly AnyMiddleware[];
}

/** What tracing and metrics attach to a call, so that the parts they cannot observe directly can report to them. */
export interface CallTelemetry {
  /** The call's own span. */
  readonly span?: Span;
  /** The trace that was active when the call began, if there was one. */
  readonly outerTraceId?: string;
  /** The inferred run that the call has joined, or is inside of. */
  readonly inferredRun?: RunningAgent;
  readonly redact?: (text: string) => string;
  readonly price?: Pricer;
  /** Called for each answer that comes from a provider. */
  readonly onAnswer?: (call: Call, answered: AnsweredRequest) => void;
  /** Called when each attempt starts, with the request as it will be sent. */
  readonly onAttempt?: (attempt: Attempt) => void;
  readonly onChunk?: (attempt: Attempt, secondsSinceLast: number) => void;
  /** Set under `chainSpans`. Returns the observer for an attempt, or for a middleware with this name. */
  readonly chainSpan?: (of: string | Attempt) => Observer;
}

const NO_STEPS: Steps = { observers: [], middleware: [] };

/** One pass through one chain. Middleware see it through `callOf`. */
export class Call {
  readonly subject: Subject;
  /** The adapter of the request that the app made. */
  readonly adapter: Adapter;
  /** The scope that the call was made in. */
  readonly scope: Scope;
  /** The outer call's attempt that this call is made for, as when an explicit chain's handler calls `fetch`. */
  readonly outer: Attempt | undefined;
  /** Set for a call that we learn of after it has begun, such as one that another process made. */
  readonly startedAt: number | undefined;
  readonly listeners = new CallListeners();
  readonly #attempts: Attempt[] = [];
  readonly #background: Lifetime[] = [];
  readonly #telemetry: CallTelemetry = {};
  #steps = NO_STEPS;
  #endedAt: number | undefined;
  #stored: { readonly source: StoredSource; readonly ctx: CallContext } | undefined;
  #outputSoFar: (() => LLMResponse) | undefined;
  #wantsOutput = false;
  #retries = false;
  #holdsOutput = false;
  #hasFallenBack = false;

  constructor(subject: Subject, scope: Scope, adapter: Adapter = functionAdapter, startedAt?: number) {
    const around = attemptIn(scope);
    this.subject = subject;
    this.adapter = adapter;
    this.scope = scope;
    this.startedAt = startedAt;
    this.outer = around && isSameCall(around.call.subject, subject) ? around : undefined;
    this.outer?.addInner(this);
  }

  get steps(): Steps {
    return this.#steps;
  }

  /** Called before the call opens, and again if a wrapped tool takes over a call that a framework opened. */
  useSteps(steps: Steps): this {
    this.#steps = steps;
    if (steps.middleware.some(({ traits }) => traits?.retries)) this.takeOverRetries();
    return this;
  }

  get telemetry(): CallTelemetry {
    return this.#telemetry;
  }

  addTelemetry(added: CallTelemetry): void {
    Object.assign(this.#telemetry, added);
  }

  /** The adapter for the request in `ctx`: the app's own request, or the one to a fallback target. */
  adapterFor(ctx: CallContext): Adapter {
    return targetOf(ctx, this)?.adapter ?? this.adapter;
  }

  get attempts(): readonly Attempt[] {
    return this.#attempts;
  }

  /** Throws if a middleware has made the request invalid. */
  addAttempt(ctx: CallContext): Attempt {
    const attempt = new Attempt(this, ctx);
    this.#attempts.push(attempt);
    this.#telemetry.onAttempt?.(attempt);
    return attempt;
  }

  /** Work that may make attempts after the caller has left, such as a request that other calls share. */
  get background(): readonly Lifetime[] {
    return this.#background;
  }

  addBackgroundWork(): Lifetime {
    const work = new Lifetime();
    this.#background.push(work);
    return work;
  }

  /** The store that answers the call, and the context that it was given. */
  get stored() {
    return this.#stored;
  }

  setStoredSource(ctx: CallContext, source: StoredSource | undefined): void {
    this.#stored = source && { source, ctx };
  }

  get hasFallenBack(): boolean {
    return this.#hasFallenBack;
  }

  /** Also marks the outer calls, because they get the fallback target's answer too. */
  fallBack(): void {
    this.#hasFallenBack = true;
    this.outer?.call.fallBack();
  }

  /** Whether a middleware does the retrying, so that the SDK must not. */
  get retries(): boolean {
    return this.#retries;
  }

  takeOverRetries(): void {
    this.#retries = true;
    this.holdOutput();
  }

  /** Whether a stream is withheld from the app until its first output, because a retry or a fallback may replace it. */
  get holdsOutput(): boolean {
    return this.#holdsOutput;
  }

  holdOutput(): void {
    this.#holdsOutput = true;
  }

  /** Whether anyone needs a stream's output in the final response. */
  get wantsOutput(): boolean {
    return this.#wantsOutput;
  }

  collectOutput(): void {
    this.#wantsOutput = true;
  }

  /** Reads the partial output of a call that was cut short or failed. */
  get outputSoFar(): (() => LLMResponse) | undefined {
    return this.#outputSoFar;
  }

  readOutputWith(read: () => LLMResponse): void {
    this.#outputSoFar = read;
  }

  /** Set for a call whose end we learned of only later. */
  get endedAt(): number | undefined {
    return this.#endedAt;
  }

  backdateEnd(endedAt: number): void {
    this.#endedAt = endedAt;
  }
}

/** The model call attempt whose handler is running in this scope, if any. */
export function attemptIn({ attempt }: Scope): Attempt | undefined {
  return attempt?.isOpen ? (attempt as Attempt) : undefined;
}

function isSameCall(outer: Subject, inner: Subject): boolean {
  if (outer.kind !== 'model' || inner.kind !== 'model') return false;
  return canDelegate(outer.operation, inner.operation);
}

/** If a handler embeds, reranks or generates an image on its way to an answer, that is a separate call. */
export function canDelegate(outer: unknown, inner: unknown): boolean {
  return outer === inner || ![outer, inner].some(isSideOperation);
}

/**
 * One trip through the whole chain to the handler. Tokens are counted from these, not from the response that comes
 * out of the chain: a middleware may ask twice, or replace the response, and what was spent stays spent.
 */
class Attempt extends Lifetime {
  readonly call: Call;
  readonly ctx: CallContext;
  /**
   * Has the host, the format and the credential. It differs from the call's adapter if this attempt is to a fallback
   * target.
   */
  readonly adapter: Adapter;
  readonly request: SentRequest;
  readonly startedAt: number;
  readonly #inner: Call[] = [];
  #reply: HttpReply | undefined;
  #quotas: (() => Quota[]) | undefined;
  #readReport: (() => Report) | undefined;
  #firstChunkAt: number | undefined;
  #lastChunkAt: number | undefined;
  #endedAt: number | undefined;
  #status: Ending['status'] | undefined;
  #error: unknown;

  constructor(call: Call, ctx: CallContext) {
    super();
    this.startedAt = call.startedAt ?? systemClock.now();
    this.call = call;
    this.ctx = ctx;
    this.adapter = call.adapterFor(ctx);
    this.request = this.adapter.request(ctx);
  }

  /** The calls that the handler made for this attempt. */
  get inner(): readonly Call[] {
    return this.#inner;
  }

  addInner(call: Call): void {
    this.#inner.push(call);
  }

  get reply(): HttpReply | undefined {
    return this.#reply;
  }

  get quotas(): (() => Quota[]) | undefined {
    return this.#quotas;
  }

  receiveHeaders(reply: HttpReply, quotas?: () => Quota[]): void {
    this.#reply = reply;
    this.#quotas = quotas;
  }

  /** What the provider has reported so far. A stream may be cut short at any moment. */
  report(): Report | undefined {
    return this.#readReport?.();
  }

  /** Whether the handler reads the provider's own frames, and so reports each chunk itself. */
  get isReporting(): boolean {
    return this.#readReport !== undefined;
  }

  receiveStream(readReport: () => Report): void {
    this.#readReport = readReport;
  }

  receiveResponse(response: Report, hasFailed = false): void {
    if (hasFailed) this.call.readOutputWith(() => response as LLMResponse);
    const report = reportOf(response);
    this.#readReport = () => report;
  }

  /** Records the result of a background job that finished at the provider after the attempt ended. */
  receiveLateReport(report: Report): void {
    this.receiveResponse(report);
    const usd = this.cost?.usd ?? 0;
    for (const state of statesOf(this.call.scope.agent)) state.spentUsd = (state.spentUsd ?? 0) + usd;
  }

  get firstChunkAt(): number | undefined {
    return this.#firstChunkAt;
  }

  /** Records the arrival of a chunk with output. */
  receiveChunk(): void {
    const { onChunk } = this.call.telemetry;
    if (this.#firstChunkAt !== undefined && !onChunk) return;
    const now = systemClock.now();
    if (this.#lastChunkAt !== undefined) onChunk?.(this, now - this.#lastChunkAt);
    this.#firstChunkAt ??= now;
    this.#lastChunkAt = now;
  }

  /** Undefined until the attempt ends, and for an abandoned attempt. */
  get status(): Ending['status'] | undefined {
    return this.#status;
  }

  get error(): unknown {
    return this.#error;
  }

  get errorType(): string | undefined {
    return this.#status === 'error' ? errorType(this.#error) : undefined;
  }

  get seconds(): number {
    return (this.#endedAt ?? systemClock.now()) - this.startedAt;
  }

  get usage(): Usage | undefined {
    return this.report()?.usage;
  }

  /** A request that failed with no output and no usage is assumed to be free. */
  get mayBeBilled(): boolean {
    return this.#status !== 'error' || this.#firstChunkAt !== undefined || this.usage !== undefined;
  }

  get cost(): Cost | undefined {
    return this.call.telemetry.price?.(this.call, this.request.config, this.report());
  }

  override end(ending?: Ending<unknown>): void {
    if (!this.isOpen) return;
    this.#status = ending?.status;
    if (ending?.status === 'error') this.#error = ending.error;
    const answer = ending?.status === 'ok' && this.call.subject.kind === 'model' && ending.response;
    if (answer && !this.#readReport) this.receiveResponse(answer);
    this.#endedAt = this.call.endedAt ?? systemClock.now();
    if (this.#inner.length === 0) this.#notify(this.#endedAt);
    super.end();
  }

  #notify(endedAt: number): void {
    const { call, ctx, request, startedAt } = this;
    const cost = call.scope.agent && this.cost;
    for (const state of call.subject.kind === 'model' ? statesOf(call.scope.agent) : []) {
      if (cost) state.spentUsd = (state.spentUsd ?? 0) + cost.usd;
      state.hasUnknownCost ||= cost?.partial ?? this.mayBeBilled;
      state.hasEstimatedCost ||= cost && estimateIn(this.report()) !== undefined;
    }
    const onAnswer = call.telemetry.onAnswer ?? call.outer?.call.telemetry.onAnswer;
    const report = onAnswer && this.#status === 'ok' && this.report();
    if (report) onAnswer(call, { ctx, config: request.config, body: request.text, report, startedAt, endedAt });
  }
}

export type { Attempt };

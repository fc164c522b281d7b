import type { Adapter, FallbackTarget, Refusal, RequestIdentity, ResultCodec, Route } from '../../call/adapter.js';
import { type Attempt, Call } from '../../call/call.js';
import { CALL, CallInfo } from '../../call/protocol/call-of.js';
import { copyContext } from '../../call/protocol/context.js';
import type { Scope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { type AnyMiddleware, runsOnAllFormats, traitsOf } from '../../core/middleware.js';
import type { LLMConfig } from '../../core/model.js';
import { activeContext, registered } from '../../core/otel.js';
import type { CallContext, RequestContext } from '../../core/types.js';
import { readQuotas } from '../../wire/quota.js';
import { timeoutBehind } from '../sdks/timeouts.js';
import { whileSending } from '../transports/already-seen.js';
import { noteModelCall } from '../unread/model-hosts.js';
import { awaitJobOf } from './background-jobs.js';
import type { Plan } from './plan.js';
import { packRawFailure, unpackRawFailure } from './reply/failures.js';
import type { WholeReply } from './reply/reply.js';
import { WholeReplies } from './reply/whole-replies.js';
import { DecodedRequest } from './request/context.js';
import { identityOf } from './request/identity.js';
import type { Fetch, FetchArguments, ModelRequest } from './request/request.js';
import { askingByDefault, hintAtMissingUsage } from './stream/added-usage.js';
import { eventsOf, piecesOf } from './stream/pieces.js';
import type { Piece } from './stream/writer.js';

/** The app's request starts a new call in its scope. A request to a fallback target belongs to the call that failed. */
type Start = { scope: Scope; startedAt?: number } | { call: Call };

/** The requests of one model call to one host, in one format. Stores get the provider's own bytes from it. */
export class FetchAdapter implements Adapter {
  /** The request before any middleware changed it. */
  readonly original: ModelRequest;
  readonly plan: Plan;
  readonly call: Call;
  /** Whether a middleware may look into the answer or change it. */
  readonly readsOutput: boolean;
  /** Undefined if a transport sends the request, and we only observe it. */
  readonly #fetch: Fetch | undefined;
  #skipped: readonly AnyMiddleware[] = [];
  readonly #decoded: DecodedRequest;
  #replies: WholeReplies | undefined;

  constructor(fetch: Fetch | undefined, request: ModelRequest, plan: Plan, start: Start) {
    // Do this even if a store will answer, so that a replay also blocks requests to this host's unread routes.
    noteModelCall(request.url);
    this.#fetch = fetch;
    this.call = 'call' in start ? start.call : this.#newCall(request, plan, start.scope, start.startedAt);
    // A fallback target's answer is translated.
    this.readsOutput = 'call' in start || this.call.steps.middleware.some(readsOutput);
    this.#decoded = new DecodedRequest(request);
    this.original = request;
    this.plan = plan;
  }

  #newCall(request: ModelRequest, plan: Plan, scope: Scope, startedAt: number | undefined): Call {
    const call = new Call(request.subject, scope, this, startedAt);
    const filter = request.endpoint.format.chat ? undefined : runsOnAllFormats;
    const { observers, middleware } = plan.pipeline.stepsFor(call, request.facts.stream, filter);
    if (this.#fetch && (middleware.length > 0 || plan.propagate)) request.snapshotArguments();
    const canRun = this.#fetch && (!middleware.some(readsOutput) || request.isJson);
    if (!canRun) this.#skipped = middleware;
    return call.useSteps({ observers, middleware: canRun ? middleware : [] });
  }

  /** The middleware that apply to the call and cannot run on it. */
  get skipped(): readonly AnyMiddleware[] {
    return this.#skipped;
  }

  /** The context that the call starts with. */
  newContext(): RequestContext {
    const { call } = this;
    const agentName = call.outer?.ctx.agentName || (call.scope.agent?.name ?? '');
    const ctx = { agentName, metadata: {}, signal: this.original.signal, [CALL]: new CallInfo(call) };
    return this.#decoded.addFieldsTo(ctx);
  }

  /** Routes the call's attempts to a different request, sent by default with the app's own `fetch`. */
  routeTo(request: ModelRequest, fetch = this.#fetch): Pick<Route, 'adapter' | 'contextOf'> {
    const adapter = new FetchAdapter(fetch, request, this.plan, { call: this.call });
    const contextOf = (ctx: CallContext) =>
      adapter.#decoded.addFieldsTo(copyContext(ctx, { signal: ctx.signal ?? this.original.signal }));
    return { adapter, contextOf };
  }

  async route(ctx: CallContext, target: FallbackTarget): Promise<Route | Refusal> {
    return (await import('./fallback/route.js')).route(this, ctx, target);
  }

  get provider(): string | undefined {
    return this.original.config.provider;
  }

  get signal(): AbortSignal | undefined {
    return this.original.signal;
  }

  timeoutBehind(reason: unknown, seconds: number): Error | undefined {
    return timeoutBehind(this.call, this.original, reason, seconds);
  }

  get http(): DecodedRequest {
    return this.#decoded;
  }

  get replies(): WholeReplies {
    this.#replies ??= new WholeReplies(this.original, this.readsOutput);
    return this.#replies;
  }

  get codec(): ResultCodec {
    return {
      pack: async (ctx, next) => this.replies.write(await next(ctx)),
      unpack: (packed) => this.replies.read(packed as WholeReply),
      packStream: (ctx, next) => piecesOf(this, ctx, next),
      unpackStream: (ctx, pieces) => eventsOf(this, ctx, () => pieces as AsyncIterable<Piece>),
      packFailure: packRawFailure,
      unpackFailure: unpackRawFailure,
    };
  }

  config(ctx: CallContext): LLMConfig {
    return this.call.steps.middleware.length > 0 ? this.#decoded.configOf(ctx) : this.original.config;
  }

  identity(ctx: CallContext): RequestIdentity {
    return identityOf(this.request(ctx));
  }

  mentionsTools(): boolean {
    return this.original.endpoint.format.chat !== undefined && TOOL_FIELD.test(this.original.text);
  }

  prompt(ctx: CallContext, turns: number) {
    return this.#decoded.promptOf(ctx, turns);
  }

  request(ctx: CallContext): ModelRequest {
    return this.call.steps.middleware.length > 0 ? this.#decoded.requestOf(ctx) : this.original;
  }

  /** Falls back to the app's signal, so that a context built from scratch by a middleware still honours an abort. */
  signalOf({ ctx }: Attempt): AbortSignal | undefined {
    return ctx.signal ?? this.original.signal;
  }

  /** The only place where a request is sent. */
  async send(attempt: Attempt): Promise<Response> {
    const request = askingByDefault(attempt.request as ModelRequest, this.plan);
    const [input, init] = request.args;
    const signal = this.signalOf(attempt);
    const headers = this.plan.propagate ? withTraceContext(request.headers) : undefined;
    const args: FetchArguments =
      headers || signal !== request.signal ? [input, { ...init, signal, ...(headers && { headers }) }] : request.args;
    const fetch = this.#fetch as Fetch;
    this.noteSent(attempt);
    if (request.facts.background) awaitJobOf(attempt);
    const response = await whileSending(request.url.href, request.text, () => fetch(...args), attempt);
    this.noteReply(attempt, response.status, response.headers);
    return response;
  }

  noteSent(attempt: Attempt): void {
    const request = attempt.request as ModelRequest;
    if (request.facts.stream)
      attempt.onEnd(() => hintAtMissingUsage(attempt, request, this.plan, this.#fetch !== undefined));
  }

  /** Keeps only the headers, so that a response that the app has dropped can be garbage-collected. */
  noteReply(attempt: Attempt, status: number, headers: Headers): void {
    attempt.receiveHeaders({ status, headers }, () => readQuotas((name) => headers.get(name) ?? undefined, Date.now()));
  }
}

/** Every format has one of these in a request with tools, with their results, or with a stored prompt that may have tools. */
const TOOL_FIELD = /"tool|"function|"call_id"|"pmpt_|"cachedContent"/;

const readsOutput = (middleware: AnyMiddleware) => traitsOf(middleware).readsOutput !== false;

function withTraceContext(given: Headers): Headers {
  const headers = new Headers(given);
  const setter = { set: (_: Headers, name: string, value: string) => headers.set(name, value) };
  guard('propagating the trace', () => registered().propagation?.inject(activeContext(), headers, setter));
  return headers;
}

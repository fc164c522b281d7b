import type { Attributes } from '@opentelemetry/api';
import type { LLMConfig, Quota, Usage } from '../../core/model.js';
import { middlewareOf, operationOf } from '../../core/subject.js';
import { traceparentOf } from '../../core/traceparent.js';
import type { CallContext } from '../../core/types.js';
import { sharedSymbol } from '../../core/util/shared.js';
import type { Adapter, FallbackTarget, Redirect, RequestIdentity, ResultCodec } from '../adapter.js';
import { stateOf } from '../agent-state.js';
import { Call } from '../call.js';
import { clientEditorsAfter } from '../client-middleware.js';
import { requestsOf } from '../ownership.js';
import { estimateIn, type StoredSource } from '../report.js';
import { appWide, currentScope } from '../scope.js';
import { currentTarget } from '../target.js';
import { redirect } from './redirect.js';

export interface HttpExchange {
  readonly url: string;
  /** The request headers. Changes are sent with the next attempt. */
  readonly headers: Headers;
  /** The status and headers of the latest attempt's response, once they have arrived. */
  readonly reply: { readonly status: number; readonly headers: Headers } | undefined;
}

/** One request that has reached the provider. */
export interface AttemptInfo {
  /** The usage that the provider has reported so far. */
  readonly usage: Usage | undefined;
  /** Reads the provider's remaining rate limits from the response headers. */
  readonly quotas: (() => Quota[]) | undefined;
  /** Set if the attempt has failed. */
  readonly errorType: string | undefined;
  onEnd(listener: () => void): void;
}

/** Lets a middleware inspect and control its call. The fields are private, so logging it shows no credential. */
export class CallInfo {
  readonly #call: Call;

  /** @internal */
  constructor(call: Call) {
    this.#call = call;
  }

  /** @internal */
  get state(): Call {
    return this.#call;
  }

  get #adapter(): Adapter {
    return currentTarget(this.#call)?.adapter ?? this.#call.adapter;
  }

  get kind(): 'model' | 'tool' | 'agent' {
    return this.#call.subject.kind;
  }

  /** `chat`, `embeddings`, `execute_tool`, `invoke_agent`… */
  get operation(): string {
    return operationOf(this.#call.subject);
  }

  /** Undefined if the call is not an HTTP request. Inside a fallback, it is the request to the current target. */
  get http(): HttpExchange | undefined {
    const { attempts } = this.#call;
    const { http } = this.#adapter;
    return (
      http && {
        url: http.url,
        get headers() {
          return http.headers;
        },
        get reply() {
          const reply = attempts.at(-1)?.reply;
          return reply && { ...reply };
        },
      }
    );
  }

  /** What the call has spent so far over all attempts, or for an agent, over its model calls. Undefined if unknown. */
  get costUsd(): number | undefined {
    const call = this.#call;
    if (call.subject.kind === 'agent') return stateOf(call.subject.agent).spentUsd;
    if (call.subject.kind === 'tool') return undefined;
    const costs = requestsOf(call.attempts).map(({ cost }) => cost?.usd);
    return costs.reduce((sum, usd) => (usd === undefined ? sum : (sum ?? 0) + usd), undefined);
  }

  /**
   * Whether `costUsd` omits something that may have been billed: an unread request, or one with no usage or no price.
   */
  get costIsPartial(): boolean {
    const { subject, attempts } = this.#call;
    if (subject.kind === 'agent') return stateOf(subject.agent).hasUnknownCost ?? false;
    return subject.kind === 'model' && requestsOf(attempts).some((each) => each.cost?.partial ?? each.mayBeBilled);
  }

  /** Whether part of `costUsd` is based on estimated tokens, as for a stream that reported none or was abandoned. */
  get costIsEstimated(): boolean {
    const { subject, attempts } = this.#call;
    if (subject.kind === 'agent') return stateOf(subject.agent).hasEstimatedCost ?? false;
    return subject.kind === 'model' && requestsOf(attempts).some((each) => estimateIn(each.report()) && each.cost);
  }

  /** The attributes from `withAttributes`, plus `gen_ai.conversation.id`. */
  get attributes(): Attributes {
    const { subject, scope } = this.#call;
    const own = subject.kind === 'agent' ? subject.agent : subject.kind === 'model' ? subject : undefined;
    const conversationId = own?.conversationId ?? scope.agent?.conversationId;
    return { ...scope.attributes, ...(conversationId && { 'gen_ai.conversation.id': conversationId }) };
  }

  /** The W3C `traceparent` of the call's span, if it has one. */
  get traceparent(): string | undefined {
    return traceparentOf(this.#call.telemetry.span);
  }

  /** Which kind of store answers the call, if any. */
  get storedSource(): StoredSource | undefined {
    return this.#call.stored?.source;
  }

  /**
   * A store calls this to say that it answers the request in `ctx`, for spans and metrics. Pass undefined to undo that.
   */
  setStoredSource(ctx: CallContext, source: StoredSource | undefined): void {
    this.#call.setStoredSource(ctx, source);
  }

  /** If an explicit chain's handler made this call, the context that the handler was given. */
  get outerContext(): CallContext | undefined {
    return this.#call.outer?.ctx;
  }

  /** Converts the call's result to plain data for a store, and back. */
  get codec(): ResultCodec {
    return this.#adapter.codec;
  }

  /** Like `ctx.config`, but without decoding the body, so `tools` and `providerData` may be missing. */
  config(ctx: CallContext): LLMConfig | undefined {
    return this.#call.adapterFor(ctx).config(ctx);
  }

  /** What distinguishes the request in `ctx` from other requests, for use in a cache key. */
  identity(ctx: CallContext): RequestIdentity {
    return this.#call.adapterFor(ctx).identity(ctx);
  }

  /**
   * The names of the running agents whose middleware run outside and inside `middleware`. Excludes agents that list it.
   */
  agentsAround(middleware: object): { outside: string[]; inside: string[] } {
    const { subject, scope, steps } = this.#call;
    const placeOf = (each: object) => (steps.middleware as readonly object[]).indexOf(each);
    const names = { outside: [] as string[], inside: [] as string[] };
    for (let agent = scope.agent; agent; agent = agent.parent) {
      const list = middlewareOf(agent, subject.kind, subject.kind === 'model' && subject.stream);
      const places = list.includes(middleware) ? [] : list.map(placeOf).filter((place) => place >= 0);
      if (places.length > 0) names[Math.max(...places) < placeOf(middleware) ? 'outside' : 'inside'].push(agent.name);
    }
    return names;
  }

  /** If an agent lists `middleware`, the names of the client's middleware that may change the request after it. */
  clientEditorsAfter(middleware: object): string[] {
    return clientEditorsAfter(this.#call, middleware);
  }

  /** Applies the `redact` option to the text. Throws if `redact` throws. */
  redact(text: string): string {
    const {
      scope,
      telemetry: { redact },
    } = this.#call;
    const rules = new Set(redact ? [redact] : [scope.capture?.options.redact, appWide.options.redact]);
    return [...rules].reduce((left, rule) => (rule ? rule(left) : left), text);
  }

  /** Tells the SDK not to retry a failure, and withholds a stream from the app until its first output. */
  takeOverRetries(): void {
    this.#call.takeOverRetries();
  }

  /** Withholds a stream from the app until its first output, so that another stream can replace it. */
  holdOutput(): void {
    this.#call.holdOutput();
  }

  /** Translates the request for a fallback target. Inner middleware then see that request and its host. */
  redirect(ctx: CallContext, target: FallbackTarget): Promise<Redirect> {
    return redirect(this.#call, ctx, target);
  }

  /** Whether the call has been sent to a fallback target. */
  get hasFallenBack(): boolean {
    return this.#call.hasFallenBack;
  }

  /** Makes a stream's `done` event include the whole output, even if no middleware reads the events. */
  collectOutput(): void {
    this.#call.collectOutput();
  }

  /**
   * Returns a function that lists the requests sent to the provider from now on, or returns undefined outside a chain.
   */
  trackAttempts(): () => readonly AttemptInfo[] | undefined {
    const { attempts, steps } = this.#call;
    const first = attempts.length;
    return () => (steps.middleware.length > 0 ? requestsOf(attempts.slice(first)) : undefined);
  }

  /**
   * Calls `listener` once, just before the call's span or metrics end. After an abort, that may be before `next`
   * settles. Returns a function that removes the listener.
   */
  beforeEnd(listener: () => void): () => void {
    return this.#call.listeners.beforeEnd(listener);
  }

  /**
   * Keeps the span and the metrics open until the returned function is called. For a request that may outlive its
   * caller.
   */
  keepOpen(): () => void {
    const work = this.#call.addBackgroundWork();
    return () => work.end();
  }
}

/** Enumerable, so that a middleware's `{ ...ctx }` keeps it. */
export const CALL: unique symbol = sharedSymbol('call-info') as never;

export type BoundContext = CallContext & { [CALL]?: CallInfo };

/**
 * The call that a context (or a copy of one) belongs to. A context from outside any chain is treated as a chat call.
 *
 * @example
 * callOf(ctx).http?.headers.set('x-tenant', tenant);
 */
export function callOf(ctx: CallContext): CallInfo {
  const info = (ctx as BoundContext | undefined)?.[CALL];
  return info ?? new CallInfo(new Call({ kind: 'model', operation: 'chat', stream: false }, currentScope()));
}

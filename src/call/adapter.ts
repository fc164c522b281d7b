import type { LLMConfig, Message, ToolDefinition } from '../core/model.js';
import type { AgentContext, CallContext, NextFn, RequestContext, StreamNextFn, ToolContext } from '../core/types.js';
import type { Server } from '../core/util/server.js';
import { copyContext } from './protocol/context.js';

/** How one kind of caller, such as `fetch` or a wrapped function, reads its requests and stores its results. */
export interface Adapter {
  readonly http?: { readonly url: string; readonly headers: Headers };
  /** The provider that owns the host in `http`. */
  readonly provider?: string;
  /** The signal that the SDK sent its request with. */
  readonly signal?: AbortSignal;
  readonly codec: ResultCodec;
  /** The current config, without decoding the body, so `tools` and `providerData` may be missing. */
  config(ctx: CallContext): LLMConfig | undefined;
  identity(ctx: CallContext): RequestIdentity;
  /** The messages and tools, read-only. Only the last `turns` turns are guaranteed to be included. */
  prompt(ctx: CallContext, turns: number): Prompt;
  /** A fast check that decodes nothing. Returns false only if the request has neither tools nor tool results. */
  mentionsTools?(): boolean;
  /** The request that an attempt sends. Throws if a middleware has made it invalid. */
  request(ctx: CallContext): SentRequest;
  route(ctx: CallContext, target: FallbackTarget): Route | Refusal | Promise<Route | Refusal>;
  /** The error to report instead of an abort, if the abort came from a timer and not from the app. */
  timeoutBehind?(reason: unknown, seconds: number): Error | undefined;
}

export interface SentRequest {
  readonly config: LLMConfig;
  /** The body of an HTTP request. */
  readonly text?: string;
  readonly endpoint?: { readonly server: Server };
}

export interface HttpReply {
  readonly status: number;
  readonly headers: Headers;
}

/** A model to fall back to. With a `format` it can be at any provider. Without one, it is at the app's own provider. */
export type FallbackTarget = { model: string } & (
  | { format?: undefined }
  | {
      format: 'openai-chat' | 'openai-responses' | 'anthropic' | 'gemini';
      /** The base URL as that provider's SDK takes it: OpenAI's ends in `/v1`, and the others do not. */
      baseUrl: string;
      apiKey: string;
      headers?: Record<string, string>;
      /** Default: the global `fetch`, never the one that the app's client uses. */
      fetch?: typeof fetch;
    }
);

/** Why the request cannot be translated for a fallback target. */
export interface Refusal {
  refusal: string;
  /** An error that makes the app's SDK resend the call in a form that can be translated. */
  resend?: Error;
}

/** How an adapter gets a call to a fallback target. */
export interface Route {
  /**
   * Removes from a middleware's config anything that must not reach the target. Returns `config` itself if nothing
   * does.
   */
  allowedConfig?(config: LLMConfig): LLMConfig;
  refusal?: undefined;
  /** The settings that are not sent to the target. */
  dropped: string[];
  /** Makes the attempts at the target. */
  adapter: Adapter;
  /** A copy of the context, with the request that the target gets. */
  contextOf(ctx: CallContext): CallContext;
  /** Converts the target's answer to the app's format, if the two formats differ. */
  translator?: {
    process(ctx: CallContext, next: NextFn<CallContext, unknown>): Promise<unknown>;
    stream(ctx: CallContext, next: StreamNextFn<CallContext, unknown>): AsyncIterable<unknown>;
  };
}

/** A middleware that sends the call to a fallback target, or the reason why the request cannot be translated for it. */
export type Redirect =
  | Refusal
  | {
      refusal?: undefined;
      /** The settings that are not sent to the target. */
      dropped: string[];
      process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result>;
      stream<Context extends CallContext, Event>(
        ctx: Context,
        next: StreamNextFn<Context, Event>,
      ): AsyncIterable<Event>;
    };

export interface Prompt {
  messages: readonly Message[];
  tools?: readonly ToolDefinition[];
  /** The fields that have no neutral name. */
  settings?: Record<string, unknown>;
  /** The provider stores part of the conversation, so the request does not have all of it. */
  isPartial?: boolean;
}

export interface RequestIdentity {
  /** The request's content. It holds no credential. */
  request: unknown;
  /** The scheme, host and port of an HTTP call. */
  origin?: string;
  /** Everything else that distinguishes one caller's request from another's. It may be secret. */
  credential?: unknown;
  /** Non-secret details that `request` loses: integers that are too long for a JavaScript number. */
  exact?: unknown;
  /** The answer depends on state at the provider. */
  stateful?: boolean;
}

/**
 * Converts a call's result to plain data for a store, and back. For an HTTP call, that data is the provider's own text.
 */
export interface ResultCodec {
  /** Runs `next`, and returns its result in storable form. */
  pack<Context extends CallContext>(ctx: Context, next: NextFn<Context, unknown>): Promise<unknown>;
  unpack(packed: unknown): unknown;
  /** Runs `next`, and yields its stream as storable pieces. It throws unless the stream succeeds completely. */
  packStream<Context extends CallContext>(ctx: Context, next: StreamNextFn<Context, unknown>): AsyncIterable<unknown>;
  /** Rebuilds the stream from its pieces, which may still be arriving. */
  unpackStream(ctx: CallContext, pieces: AsyncIterable<unknown>): AsyncIterable<unknown>;
  /** What the app would have received instead of this error (such as the provider's response), in storable form. */
  packFailure?(error: unknown): unknown;
  /** Attaches the result of `packFailure` to a restored copy of the error. */
  unpackFailure?(copy: Error, packed: unknown): void;
}

/** The adapter for function calls. The context is the request, and the result is stored unchanged. */
export const functionAdapter: Adapter = {
  config: (ctx) => (ctx as RequestContext).config,
  prompt(ctx) {
    const { messages, config } = ctx as RequestContext;
    return { messages, tools: config?.tools, settings: config?.providerData };
  },
  // A copy, because a middleware may change the context's config before it retries.
  request: (ctx) => ({ config: { ...(ctx as RequestContext).config } }),
  identity(ctx) {
    const { agentName, messages, config, toolName, args } = ctx as RequestContext & ToolContext & AgentContext;
    return { request: args ? { agentName, toolName, args } : { agentName, messages, config } };
  },
  route(ctx, { format, model }) {
    if (format) return { refusal: 'no_request' };
    const config = { ...(ctx as RequestContext).config, model };
    return { dropped: [], adapter: functionAdapter, contextOf: (given) => copyContext(given, { config }) };
  },
  codec: {
    pack: (ctx, next) => next(ctx),
    unpack: (packed) => packed,
    packStream: (ctx, next) => next(ctx),
    unpackStream: (_ctx, pieces) => pieces,
  },
};

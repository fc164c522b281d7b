import type { LLMConfig, Message, ToolDefinition } from '../core/model.js';
import type { AgentContext, CallContext, NextFn, RequestContext, StreamNextFn, ToolContext } from '../core/types.js';

/** How one way in, such as `fetch`, reads its requests and stores its results. */
export interface Adapter {
  readonly http?: { readonly url: string; readonly headers: Headers };
  /** Whose host `http` is. */
  readonly provider?: string;
  /** How long the SDK says that it waits for a reply, in whole seconds. */
  readonly timeoutSeconds?: number;
  /** The stack of the abort's reason, as it was at the abort: fetch overwrites it. */
  readonly abortStack?: string;
  readonly codec: ResultCodec;
  redirect?(ctx: CallContext, standby: Standby): Promise<Redirect>;
  /** The config as it stands, at no cost of decoding: `tools` and `providerData` may be missing. */
  config(ctx: CallContext): LLMConfig | undefined;
  identity(ctx: CallContext): RequestIdentity;
  /** The messages and tools, only to be read. Of the turns, any but the last `turns` may be left out. */
  prompt(ctx: CallContext, turns: number): Prompt;
  /** The request that an attempt sends. Throws if a middleware has left one that cannot be sent. */
  request(ctx: CallContext): { readonly config: LLMConfig };
}

/** Another model to ask. With a `format` it may be any provider's, and without one it is the app's own provider's. */
export type Standby = { model: string } & (
  | { format?: undefined }
  | {
      format: 'openai-chat' | 'openai-responses' | 'anthropic' | 'gemini';
      /** As that provider's SDK takes it: OpenAI's ends in `/v1`, and the others' do not. */
      baseUrl: string;
      apiKey: string;
      headers?: Record<string, string>;
      /** Default: the global one, and never that of the app's client. */
      fetch?: typeof fetch;
    }
);

/** A middleware that sends the call to a standby, or why the request cannot be carried over to it. */
export type Redirect =
  | {
      refusal: string;
      /** An error that makes the app's SDK send the call again, in a form that can be carried over. */
      resend?: Error;
    }
  | {
      refusal?: undefined;
      /** The settings that the standby does not get. */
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
  /** The provider has more of the conversation than the request does. */
  isPartial?: boolean;
}

export interface RequestIdentity {
  /** What is asked. It holds no credential. */
  request: unknown;
  /** Scheme, host and port of a fetched call. */
  origin?: string;
  /** All else that tells one caller's request from another's. It may be secret. */
  credential?: unknown;
  /** What the request has beyond `request`, and is no credential: numbers too long for JavaScript. */
  exact?: unknown;
  /** The answer depends on state at the provider. */
  stateful?: boolean;
}

/** Turns a call's result into plain data for a store, and back. For a fetched call that is the provider's own text. */
export interface ResultCodec {
  /** Runs `next`, and gives its result in the form to store. */
  pack<Context extends CallContext>(ctx: Context, next: NextFn<Context, unknown>): Promise<unknown>;
  unpack(packed: unknown): unknown;
  /** Runs `next`, and gives its stream as pieces to store. It ends without a throw only on a complete success. */
  packStream<Context extends CallContext>(ctx: Context, next: StreamNextFn<Context, unknown>): AsyncIterable<unknown>;
  /** The stream that the pieces came from. They may still be coming. */
  unpackStream(ctx: CallContext, pieces: AsyncIterable<unknown>): AsyncIterable<unknown>;
  /** What the app would have met in place of this error, such as the provider's reply, in the form to store. */
  packFailure?(error: unknown): unknown;
  /** Makes a copy of that error stand for the same again. */
  unpackFailure?(copy: Error, packed: unknown): void;
}

/** For a call to a function, whose context is its request and whose result is its own stored form. */
export const functionAdapter: Adapter = {
  config: (ctx) => (ctx as RequestContext).config,
  prompt(ctx) {
    const { messages, config } = ctx as RequestContext;
    return { messages, tools: config?.tools, settings: config?.providerData };
  },
  // A copy, since a middleware may change the context's own before it tries again.
  request: (ctx) => ({ config: { ...(ctx as RequestContext).config } }),
  identity(ctx) {
    const { agentName, messages, config, toolName, args } = ctx as RequestContext & ToolContext & AgentContext;
    return { request: args ? { agentName, toolName, args } : { agentName, messages, config } };
  },
  codec: {
    pack: (ctx, next) => next(ctx),
    unpack: (packed) => packed,
    packStream: (ctx, next) => next(ctx),
    unpackStream: (_ctx, pieces) => pieces,
  },
};

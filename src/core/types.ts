import type { LLMConfig, LLMResponse, LLMResponseInit, Message, StreamEvent, StreamEventInit } from './model.js';

/** What the contexts of model calls, tool calls and agent runs have in common. */
export interface CallContext {
  /** The running agent's name; empty outside of any agent. */
  agentName: string;
  /** Shared by the whole chain. Middleware can store its own data here. */
  metadata: Record<string, unknown>;
  signal?: AbortSignal;
}

export interface RequestContext extends CallContext {
  messages: Message[];
  config?: LLMConfig;
}

export interface ToolContext extends CallContext {
  toolName: string;
  /** The arguments that the tool's function gets. */
  args: unknown[];
}

export interface AgentContext extends CallContext {
  /** The arguments that the agent's function gets. */
  args: unknown[];
}

/** Runs the rest of the chain. */
export type NextFn<Context = RequestContext, Result = LLMResponse> = (ctx: Context) => Promise<Result>;

export type StreamNextFn<Context = RequestContext, Event = StreamEvent> = (ctx: Context) => AsyncIterable<Event>;

/** What a middleware may return in place of a `T`. For a model call, fields with defaults can be omitted. */
export type Given<T> = T extends LLMResponse ? LLMResponseInit : T extends StreamEvent ? StreamEventInit : T;

/** Flags that tell the chain how to run a middleware. */
export interface Traits {
  /**
   * Makes `allFormats` and `readsOutput` apply only to this class's own methods. A subclass that overrides `process` or
   * `stream`, or a wrapper that copies the traits, loses those two traits.
   */
  readonly declaredBy?: { readonly prototype: object };
  /** It also runs on calls that have no messages to edit: embeddings, legacy completions and read-only formats. */
  readonly allFormats?: boolean;
  /**
   * If both a client and an agent list it, it runs once: in the client's position, or with `retries` in the agent's.
   */
  readonly runsOnce?: boolean;
  /** Like `takeOverRetries()`, but also applies if the call is answered before it reaches this middleware. */
  readonly retries?: boolean;
  /** If a model request cannot pass through this middleware (say, it uses `node:http`), it fails without being sent. */
  readonly required?: boolean;
  /** `false` means that `chainSpans` creates no span for this middleware. */
  readonly span?: boolean;
  /** `false` promises that it neither reads nor changes responses and events, so they need not be decoded. */
  readonly readsOutput?: boolean;
  /** @internal `true` marks an `ObservingMiddleware`. `'telemetry'` marks the tracing and metrics middleware. */
  readonly observes?: true | 'telemetry';
}

export interface Middleware<Context = RequestContext, Result = LLMResponse> {
  /** Shown in warnings and under `chainSpans`. Default: the class name. */
  readonly name?: string;
  readonly traits?: Traits;
  /** Set to `false` if streaming calls are meant to skip this middleware. That silences the warning. */
  readonly streaming?: boolean;
  process(ctx: Context, next: NextFn<Context, Result>): Promise<Given<Result>> | Given<Result>;
}

export interface StreamMiddleware<Context = RequestContext, Event = StreamEvent> {
  readonly name?: string;
  readonly traits?: Traits;
  stream(ctx: Context, next: StreamNextFn<Context, Event>): AsyncIterable<Given<Event>>;
}

export type ModelMiddleware = Middleware | StreamMiddleware;
export type ToolMiddleware = Middleware<ToolContext, unknown> | StreamMiddleware<ToolContext, unknown>;
export type AgentMiddleware = Middleware<AgentContext, unknown> | StreamMiddleware<AgentContext, unknown>;

/** How a call ended. `cancelled` means that the caller aborted, used `break`, or left the stream unread. */
export type Ending<Result = LLMResponse> =
  { status: 'ok'; response: Result } | { status: 'error'; error: unknown } | { status: 'cancelled' };

export type Outcome<Result = LLMResponse> = Ending<Result> & { durationSeconds: number };

/**
 * Each hook fires once per model call, outside all middleware. It gets copies, is not awaited, and cannot fail the
 * call.
 */
export interface Hooks {
  onLlmStart?(ctx: RequestContext): unknown;
  onLlmEnd?(ctx: RequestContext, outcome: Outcome): unknown;
}

/** The context passed to option callbacks. Which fields are present depends on the kind of call. */
export type AnyContext = RequestContext & Partial<ToolContext & AgentContext>;

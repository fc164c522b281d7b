import type { AgentMiddleware, Hooks, ModelMiddleware, ToolMiddleware } from './types.js';
import type { Server } from './util/server.js';

/** What is being called: a model, a tool or an agent. */
export type Subject = ModelSubject | ToolSubject | { readonly kind: 'agent'; readonly agent: RunningAgent };

export interface ModelSubject {
  readonly kind: 'model';
  readonly operation: string;
  readonly stream: boolean;
  readonly server?: Server;
  /** How often the SDK has sent this request before. */
  readonly resendCount?: number;
  readonly conversationId?: string;
  readonly encodingFormats?: string[];
  /** The request has its system prompt in a separate field, not among the messages. */
  readonly separateInstructions?: boolean;
}

export interface ToolSubject {
  readonly kind: 'tool';
  readonly name: string;
  readonly description?: string;
  readonly callId?: string;
}

const SIDE_OPERATIONS = new Set<unknown>([
  'embeddings',
  'rerank',
  'generate_image',
  'speech',
  'transcription',
  'compact',
  'decision',
]);

/** Whether the operation is one that does not count as a turn of a conversation. */
export const isSideOperation = (operation: unknown): boolean => SIDE_OPERATIONS.has(operation);

/** The call's `gen_ai.operation.name`. */
export function operationOf(subject: Subject): string {
  return subject.kind === 'model' ? subject.operation : subject.kind === 'tool' ? 'execute_tool' : 'invoke_agent';
}

/** An agent's middleware, grouped by the calls that it wraps. */
export interface ScopedMiddleware {
  /** Every model call inside the agent. */
  llms?: readonly ModelMiddleware[];
  /** Streaming model calls. Default: `llms`. */
  streamLlms?: readonly ModelMiddleware[];
  /** Every call of a wrapped tool inside the agent. */
  tools?: readonly ToolMiddleware[];
  /** The agent's own run. */
  agents?: readonly AgentMiddleware[];
}

/** One run of an agent. */
export interface RunningAgent {
  readonly name: string;
  readonly description?: string;
  readonly conversationId?: string;
  readonly middleware?: ScopedMiddleware;
  readonly hooks?: Hooks;
  /** The agent belongs to a framework whose bridge opens a span for each tool. */
  readonly reportsTools?: boolean;
  /** Exceptions to `reportsTools`: tools that the framework offers to the model but the app runs itself. */
  readonly toolsOfApp?: readonly string[];
  /** The agent whose run this one is part of. */
  readonly parent?: RunningAgent;
}

/** Collects what `pick` returns for the agent and its ancestors, outermost first and without duplicates. */
export function gather<T>(agent: RunningAgent | undefined, pick: (agent: RunningAgent) => T | T[] | undefined): T[] {
  return agent ? [...new Set(gather(agent.parent, pick).concat(pick(agent) ?? []))] : [];
}

/** The middleware that the agent adds to a model call or a tool call inside it. */
export function middlewareOf(
  { middleware = {} }: RunningAgent,
  kind: Subject['kind'],
  stream: boolean,
): readonly object[] {
  return (kind === 'tool' ? middleware.tools : (stream && middleware.streamLlms) || middleware.llms) ?? [];
}

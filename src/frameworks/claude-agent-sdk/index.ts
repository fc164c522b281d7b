/*
 * The Claude Agent SDK runs Claude Code in a separate process, so we cannot see its requests. We read its messages
 * instead.
 */
import { installedLayers } from '../../adapters/config/layers.js';
import type { Layer } from '../../adapters/config/options.js';
import { currentScope } from '../../call/scope.js';
import { guard, warnOnce } from '../../core/diagnostics.js';
import { gather } from '../../core/subject.js';
import { callable, knownOptions, nonBlank, optional } from '../../core/util/check.js';
import type { SdkMessage } from './messages.js';
import { followOwnTools } from './own-tools.js';
import { type Query, readAhead } from './read-ahead.js';
import { Session, type SessionOptions } from './session.js';
import { tracedQuery } from './unattached.js';

export interface ClaudeAgentOptions {
  /** The agent's name. Default: the query's `agent` option, or else `Claude Agent`. */
  name?: string;
}

interface Given {
  prompt?: unknown;
  options?: {
    agent?: string;
    resume?: string;
    continue?: boolean;
    abortController?: AbortController;
    mcpServers?: Record<string, object | undefined>;
    includePartialMessages?: boolean;
    forwardSubagentText?: boolean;
  };
}

/** What `startup` and `prewarm` return: a process that is waiting for its prompt. */
interface Waiting {
  query?(prompt: unknown): Query;
  claim?(parameters: Given): Query;
}

type Traced = Pick<SessionOptions, 'name' | 'tools'>;

const OWNER = 'instrumentClaudeAgent';
const WHAT = 'following the Claude Agent SDK';
const NO_MIDDLEWARE =
  "the Claude Agent SDK's model calls are traced and measured, but middleware and replay do not apply to them: " +
  'Claude Code sends them from a separate process.';
const UNSUPPORTED_WARNING = `${OWNER} was given a function that does not return a Claude Agent SDK query, so its runs are not traced`;

/** Claude Code needs these options to report every model call, and the main agent's output tokens. */
const ALL_MESSAGES = { includePartialMessages: true, forwardSubagentText: true };

const wrappers = new WeakSet<object>();

/**
 * Traces the runs of the Claude Agent SDK's `query`, `startup` or `prewarm`, with their model calls, tools and
 * subagents. Returns a function to call instead of the original.
 *
 * @example
 * const query = instrumentClaudeAgent(sdk.query, { name: 'Reviewer' });
 */
export function instrumentClaudeAgent<Start extends (parameters: never) => object>(
  start: Start,
  options: ClaudeAgentOptions = {},
): Start {
  callable(`${OWNER}: the first argument`, start);
  const name = optional(nonBlank, `${OWNER}: name`, knownOptions(OWNER, options, ['name']).name);
  if (wrappers.has(start)) return start;

  const wrapper = (given: Given = {}) => {
    guard(WHAT, () => followOwnTools(given.options?.mcpServers));
    const parameters = { ...given, options: { ...given.options, ...ALL_MESSAGES } };
    const traced: Traced = { name, tools: new Map() };
    const begin = () => tracedQuery.run(traced.tools, () => start(parameters as never));
    if ('prompt' in given) return trace(traced, given, begin as () => Query);
    const started = begin();
    if (started instanceof Promise) return started.then((waiting) => traceLater(traced, given, waiting));
    warnOnce(wrappers, UNSUPPORTED_WARNING);
    return started;
  };
  wrappers.add(wrapper);
  return wrapper as unknown as Start;
}

function traceLater(traced: Traced, { options }: Given, waiting: Waiting): Waiting {
  const { query, claim } = waiting;
  if (query) waiting.query = (prompt) => trace(traced, { prompt, options }, () => query.call(waiting, prompt));
  if (claim) {
    waiting.claim = (given) =>
      trace(traced, { ...given, options: { ...options, ...given.options } }, () => claim.call(waiting, given));
  }
  return waiting;
}

function trace({ name, tools }: Traced, { prompt, options = {} }: Given, begin: () => Query): Query {
  const session = guard(WHAT, () => {
    if (hasMiddleware()) warnOnce(wrappers, NO_MIDDLEWARE);
    return new Session({
      name: name ?? options.agent,
      hasOnePrompt: typeof prompt === 'string',
      isResumed: Boolean(options.resume || options.continue),
      signal: options.abortController?.signal,
      tools,
    });
  });
  let query: Query;
  try {
    // The SDK calls the app's hooks and tools from the context that it was started in.
    query = session?.run ? session.run.observation.enter(begin) : begin();
  } catch (error) {
    session?.fail(error);
    throw error;
  }
  if (!session || typeof query?.next !== 'function' || typeof query.return !== 'function') {
    warnOnce(wrappers, UNSUPPORTED_WARNING);
    session?.close();
    return query;
  }
  const isHidden = (message: SdkMessage) =>
    (!options.includePartialMessages && isPartial(message)) ||
    (!options.forwardSubagentText && session.isForwardedText(message));
  // If the app wraps the SDK's generator in its own, the process starts only at the first read.
  tracedQuery.run(tools, readAhead, query, session, isHidden);
  return query;
}

function isPartial({ type, subtype, status }: SdkMessage): boolean {
  return type === 'stream_event' || (subtype === 'status' && status === 'requesting');
}

function hasMiddleware(): boolean {
  const { agent, capture } = currentScope();
  const layers = capture ? [...installedLayers(), capture.layer as Layer] : installedLayers();
  const ofAgents = gather(agent, ({ middleware }) => [...(middleware?.llms ?? []), ...(middleware?.streamLlms ?? [])]);
  return ofAgents.length > 0 || layers.some(({ middleware }) => middleware.length > 0);
}

/* What is known so far about an agent's run, from the calls inside it. Spans and metrics keep their own counts. */
import { systemClock } from '../core/clock.js';
import { ProviderError } from '../core/errors.js';
import type { RunningAgent, Subject } from '../core/subject.js';
import type { Ending } from '../core/types.js';
import { shared } from '../core/util/shared.js';

export interface AgentState {
  openCalls: number;
  spentUsd?: number;
  /** A request inside it may have been billed, and is not in `spentUsd`. */
  hasUnknownCost?: boolean;
  /** Part of `spentUsd` is based on estimated tokens. */
  hasEstimatedCost?: boolean;
  /** The ending of the latest model call, if a timeout aborted it. */
  timeout?: Ending<unknown>;
  /** Consecutive failures that an SDK may retry, and the latest time at which its next retry is expected. */
  retry?: { failures: number; dueAt: number };
  /** Called when the last open call ends. */
  onIdle?(subject: Subject, ending: Ending<unknown>): void;
}

const states = shared('agent-states', () => new WeakMap<RunningAgent, AgentState>());

export function stateOf(agent: RunningAgent): AgentState {
  const state = states.get(agent) ?? { openCalls: 0 };
  states.set(agent, state);
  return state;
}

/** The states of the agent and its ancestors, innermost first. */
export function statesOf(agent: RunningAgent | undefined): AgentState[] {
  return agent ? [stateOf(agent), ...statesOf(agent.parent)] : [];
}

/** The SDKs double their backoff up to this limit, and honour a `Retry-After` of up to a minute. */
const LONGEST_BACKOFF_SECONDS = 8;
const LONGEST_RETRY_AFTER_SECONDS = 60;

export function nextRetry(ending: Ending<unknown>, earlier: AgentState['retry']): AgentState['retry'] {
  const error = ending.status === 'error' && ending.error;
  if (!(error instanceof ProviderError && error.retryable)) return undefined;
  const failures = (earlier?.failures ?? 0) + 1;
  const backoff = Math.min(2 ** failures, LONGEST_BACKOFF_SECONDS);
  const asked = Math.min(error.retryAfterSeconds ?? 0, LONGEST_RETRY_AFTER_SECONDS);
  return { failures, dueAt: systemClock.now() + Math.max(backoff, asked) };
}

/** How much longer an SDK inside the agent may wait before it retries a failed call. */
export function backoffSecondsOf(agent: RunningAgent | undefined): number {
  const retry = agent && stateOf(agent).retry;
  return retry ? Math.max(0, retry.dueAt - systemClock.now()) : 0;
}

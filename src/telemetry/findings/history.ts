/* The recent requests that a new one is compared with. */

import { LRUCache } from 'lru-cache';
import type { Call } from '../../call/call.js';
import type { Usage } from '../../core/model.js';
import type { RunningAgent } from '../../core/subject.js';
import { OWNER_ATTRIBUTES } from '../owners.js';
import type { Outline } from './outline.js';
import type { SystemFingerprint } from './system-print.js';

/** A request that was answered. */
export interface SentRequest {
  provider: string | undefined;
  model: string;
  outline: Outline;
  system: SystemFingerprint;
  usage: Usage;
  startedAt: number;
  endedAt: number;
  /** How many leading tokens would already be cached if the request had a cache marker. */
  cacheable?: number;
}

/** The latest request of each thread, and the hashes of earlier ones. */
export class History {
  /** The latest first. */
  threads: SentRequest[] = [];
  readonly paid = new Set<string>();
  readonly #maxThreads: number;

  constructor(maxThreads: number) {
    this.#maxThreads = maxThreads;
  }

  /** Measured in sections, which take about 50 bytes each. */
  get size(): number {
    return this.threads.reduce((sum, sent) => sum + sectionsIn(sent), this.paid.size + 10);
  }

  addThread(sent: SentRequest, continued: SentRequest | undefined): void {
    this.threads = [sent, ...this.threads.filter((each) => each !== continued)].slice(0, this.#maxThreads);
  }

  addPaid(requestKey: string): void {
    this.paid.add(requestKey);
    if (this.paid.size > this.#maxThreads * 16) this.paid.delete(this.paid.values().next().value as string);
  }
}

const sectionsIn = ({ outline }: SentRequest) => 40 + outline.tools.length + outline.messages.length;

const MAX_THREADS_PER_RUN = 16;
const MAX_THREADS_PER_PROCESS = 64;
/** About 20 MB. */
const MAX_SECTIONS = 400_000;

const newHistories = () =>
  new LRUCache<string, History>({ maxSize: MAX_SECTIONS, sizeCalculation: ({ size }) => size });
const ofProcess = newHistories();
/** Each capture has its own histories, so that tests do not see each other's calls. */
const ofCaptures = new WeakMap<object, LRUCache<string, History>>();
const ofRuns = new WeakMap<object, Map<string, History>>();

/** The outermost agent. A framework may start a run for each step of the app's own loop, so inner runs do not count. */
export function runOf(agent: RunningAgent): RunningAgent {
  return agent.parent ? runOf(agent.parent) : agent;
}

/**
 * Calls `use` with the history of the call's conversation, else of its run, else of the process. With a run's history
 * it also passes the process's, because a server starts a run per request and those runs share a prompt.
 */
export function withHistory<Result>(
  { scope, subject, telemetry }: Call,
  agentName: string,
  use: (history: History, ofOtherRuns?: History) => Result,
): Result {
  const { capture, attributes } = scope;
  const conversationId =
    (subject.kind === 'model' && subject.conversationId) ||
    scope.agent?.conversationId ||
    attributes?.['gen_ai.conversation.id'];
  const all = capture ? (ofCaptures.get(capture) ?? newHistories()) : ofProcess;
  if (capture) ofCaptures.set(capture, all);
  const key = JSON.stringify([agentName, conversationId, ...OWNER_ATTRIBUTES.map((name) => attributes?.[name])]);
  const history = all.get(key) ?? new History(conversationId ? MAX_THREADS_PER_RUN : MAX_THREADS_PER_PROCESS);
  const agent = conversationId ? undefined : (scope.agent ?? telemetry.inferredRun);
  const result = agent ? use(historyOfRun(runOf(agent), agentName), history) : use(history);
  // Reinsert it, because the LRU cache measures an entry only on insertion.
  all.delete(key);
  all.set(key, history);
  return result;
}

function historyOfRun(run: RunningAgent, agentName: string): History {
  const byAgent = ofRuns.get(run) ?? new Map<string, History>();
  const history = byAgent.get(agentName) ?? new History(MAX_THREADS_PER_RUN);
  ofRuns.set(run, byAgent.set(agentName, history));
  return history;
}

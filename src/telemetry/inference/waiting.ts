/* The conversations that wait for their next request: for the results of tools, or for a failed call to be sent again. */
import { type Abandonable, track, untrack } from '../../call/abandon.js';
import type { Ending } from '../../core/types.js';
import { shared } from '../../core/util/shared.js';
import type { InferredRun } from './run.js';
import type { RequestedTool, ToolPlace } from './tool-spans.js';

/** Beyond this many, the longest-waiting one is ended. Each takes about 3 KB, plus 4 bytes per message. */
const MAX_WAITING = 5000;

/** What is kept of the request that was answered or has failed. */
export interface SentTurn {
  readonly hashes: Uint32Array;
  readonly speaker: number;
  readonly previousResponseId: string | undefined;
  readonly conversationId: string | undefined;
  /** The app's active trace. On a server, that identifies one user's request. */
  readonly traceId: string | undefined;
}

export interface WaitingFor {
  /** Undefined where only tools are inferred, as inside `wrapAgent`. */
  readonly run: InferredRun | undefined;
  readonly place: ToolPlace;
  readonly sent: SentTurn;
  readonly tools: readonly RequestedTool[];
  /** The keys under which a later request or tool call can find it. */
  readonly keys: readonly unknown[];
  /** How the run ends if nothing more comes. */
  readonly ending: Ending<unknown>;
  /** How many calls in a row have failed. */
  readonly failures: number;
}

const state = shared('waiting-runs', () => ({ all: new Set<Waiting>(), byKey: new Map<unknown, Set<Waiting>>() }));

export const everyWaiting = (): Waiting[] => [...state.all];
export const isAnyWaiting = (): boolean => state.all.size > 0;
export const waitingUnder = (key: unknown): Waiting[] => [...(state.byKey.get(key) ?? [])];

export class Waiting implements Abandonable {
  readonly of: WaitingFor;
  readonly owner: object | undefined;
  #idleSweeps = 0;
  #runningTools = 0;

  constructor(of: WaitingFor) {
    this.of = of;
    this.owner = of.place.scope.capture;
    state.all.add(this);
    for (const key of of.keys) state.byKey.set(key, (state.byKey.get(key) ?? new Set<Waiting>()).add(this));
    track(this);
    if (state.all.size > MAX_WAITING) state.all.values().next().value?.abandon();
  }

  /** A run is not idle while one of its tools with a real span is running. */
  get idleSweeps(): number | undefined {
    return this.#runningTools > 0 ? undefined : this.#idleSweeps;
  }

  set idleSweeps(count: number) {
    this.#idleSweeps = count;
  }

  /** Returns the function to call at the tool's end. */
  startTool(): () => void {
    this.#runningTools++;
    this.of.run?.noteActivity();
    return () => {
      this.#runningTools--;
      this.#idleSweeps = 0;
      this.of.run?.noteActivity();
    };
  }

  /** Returns false if it had stopped waiting already. */
  stop(): boolean {
    if (!state.all.delete(this)) return false;
    untrack(this);
    for (const key of this.of.keys) {
      const others = state.byKey.get(key);
      if (others?.delete(this) && others.size === 0) state.byKey.delete(key);
    }
    return true;
  }

  abandon(): void {
    if (!this.stop()) return;
    const { run, place, tools, ending } = this.of;
    for (const tool of tools) tool.draw(place, undefined, place.startedAt);
    run?.end(ending);
  }
}

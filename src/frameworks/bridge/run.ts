import { bridgedTools } from '../../adapters/bridges.js';
import { type Abandonable, track, untrack } from '../../call/abandon.js';
import { Call, type Observer } from '../../call/call.js';
import { CANCELLED, endingOfError, failure } from '../../call/ending.js';
import { type OpenCall, openCall } from '../../call/lifecycle.js';
import type { Observation } from '../../call/observation.js';
import { currentScope, type Scope } from '../../call/scope.js';
import type { Subject } from '../../core/subject.js';
import type { Ending, ToolContext } from '../../core/types.js';
import { Lifetime } from '../../core/util/lifetime.js';
import { onAbort } from '../../core/util/signals.js';
import { hasOpenCalls } from '../../telemetry/spans/agent-totals.js';

export const DONE = { status: 'ok', response: undefined } as const;

export const toolFailure = (text: string) => failure('tool_error', text);

export interface RunOptions {
  /** The run that this one is part of. */
  parent?: Run | undefined;
  toolArguments?: unknown;
}

/** An agent, tool or step that a framework has started. The framework may never report its end. */
export class Run extends Lifetime implements Abandonable {
  readonly observation: Observation;
  readonly call: Call;
  readonly ctx: ToolContext;
  readonly owner: object | undefined;
  readonly #open: OpenCall;
  readonly #parent: Run | undefined;
  readonly #children = new Set<Run>();
  #idleSweeps = 0;

  constructor(observers: readonly Observer[], subject: Subject, around: Scope, options: RunOptions = {}) {
    super();
    const agent = subject.kind === 'agent' ? subject.agent : around.agent;
    const toolName = subject.kind === 'tool' ? subject.name : '';
    this.ctx = { agentName: agent?.name ?? '', metadata: {}, toolName, args: [options.toolArguments] };
    this.call = new Call(subject, around).useSteps({ observers, middleware: [] });
    this.#open = openCall(this.call, this.ctx);
    this.observation = this.#open.observation;
    // We cannot see reads of a framework's stream, so only the calls inside the run show that it is still active.
    if (subject.kind === 'agent') this.observation.stream = { reading: false };
    this.owner = around.capture;
    this.#parent = options.parent;
    if (this.#parent) this.#parent.#children.add(this);
    bridgedTools.set(this.observation.scope, this.call);
    track(this);
  }

  get hasOpenChildren(): boolean {
    return this.#children.size > 0;
  }

  /**
   * Only an agent can be abandoned, when nobody reads its stream. It is not idle while it waits for a child or a model.
   */
  get idleSweeps(): number | undefined {
    const { subject } = this.call;
    if (subject.kind === 'agent' && !this.hasOpenChildren && !hasOpenCalls(subject.agent)) return this.#idleSweeps;
    this.#idleSweeps = 0;
    return undefined;
  }

  set idleSweeps(count: number) {
    this.#idleSweeps = count;
  }

  endOnAbort(signal: AbortSignal): void {
    if (this.ctx.signal) return;
    this.ctx.signal = signal;
    this.onEnd(onAbort(signal, () => this.fail(signal.reason)));
  }

  /**
   * Only the first ending counts. If the run did not succeed, its children end too, since the framework won't report
   * them.
   */
  override end(ending: Ending<unknown> = DONE): void {
    if (!this.isOpen) return;
    super.end();
    if (ending.status !== 'ok') for (const child of this.#children) child.abandon();
    untrack(this);
    if (this.#parent) {
      this.#parent.#children.delete(this);
      this.#parent.#idleSweeps = 0;
    }
    // Unless `wrapTool` took over the call, the function ran exactly once with no middleware, so record one attempt.
    if (bridgedTools.delete(this.observation.scope)) this.#open.startAttempt();
    this.#open.end(ending);
  }

  fail(error: unknown): void {
    this.end(endingOfError(error, this.ctx.signal));
  }

  abandon(): void {
    this.end(CANCELLED);
  }
}

/**
 * The inner of the run's scope and the current scope. The newer is the inner, since the app may enter one inside the
 * run.
 */
export function scopeIn(run: Run | undefined): Scope {
  const current = currentScope();
  return run && run.observation.scope.serial > current.serial ? run.observation.scope : current;
}

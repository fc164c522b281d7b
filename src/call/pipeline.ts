import { type AnyMiddleware, forShape, joinMiddleware } from '../core/middleware.js';
import { gather, middlewareOf } from '../core/subject.js';
import type { Hooks } from '../core/types.js';
import { shared } from '../core/util/shared.js';
import { attemptIn, type Call, type Observer, type Steps } from './call.js';
import { noteClientMiddleware } from './client-middleware.js';
import { hooksObserver } from './protocol/hooks.js';
import type { Scope } from './scope.js';

type Filter = (each: AnyMiddleware) => boolean;

/** Its fields are set while a whole run is recorded or replayed. */
interface WholeRun {
  /** The innermost middleware of every model call and tool call. */
  middleware?: AnyMiddleware;
  /** Called with the reason when a request that may be billed cannot pass through that middleware. */
  onBypass?(cause: string, scope: Scope): void;
}

export const wholeRun = shared('whole-run', (): WholeRun => ({}));

/** What a client, a chain or a wrapped function puts around each of its calls. */
export class Pipeline {
  /** Includes the observers for the hooks. */
  readonly #observers: readonly Observer[];
  readonly #middleware: readonly AnyMiddleware[];
  readonly #hooks: readonly Hooks[];

  constructor(observers: readonly Observer[], middleware: readonly AnyMiddleware[], hooks: readonly Hooks[] = []) {
    this.#observers = [...observers, ...hooks.map(hooksObserver)];
    this.#middleware = middleware;
    this.#hooks = hooks;
  }

  /**
   * Tracing and metrics come first, then the running agents' middleware (outermost agent first), and then the
   * pipeline's own. So a client's cache, breaker or fallback sees the request that is really sent. A call that is made
   * for an outer call skips the agents' middleware, because that already ran on the outer call.
   */
  stepsFor(call: Call, stream: boolean, filter?: Filter): Steps {
    const steps = this.#listedSteps(call, stream, filter);
    const last = call.subject.kind === 'agent' || call.outer ? undefined : wholeRun.middleware;
    return last ? { ...steps, middleware: [...steps.middleware, last] } : steps;
  }

  #listedSteps(call: Call, stream: boolean, filter: Filter | undefined): Steps {
    const applicable = (list: readonly AnyMiddleware[]) => forShape(filter ? list.filter(filter) : list, stream);
    const own = applicable(this.#middleware);
    const { kind } = call.subject;
    const agent = kind === 'agent' || call.outer ? undefined : call.scope.agent;
    if (!agent) return { observers: this.#observers, middleware: own };

    const listed = applicable(gather(agent, (each) => middlewareOf(each, kind, stream) as AnyMiddleware[]));
    const ofAgents = listed.filter((each) => !(own.includes(each) && prefersClientPosition(each)));
    if (ofAgents.length > 0) noteClientMiddleware(call, own);
    const hooks = kind === 'model' ? gather(agent, (each) => each.hooks) : [];
    const split = telemetryCountOf(own);
    return {
      observers: [...this.#observers, ...hooks.filter((each) => !this.#hooks.includes(each)).map(hooksObserver)],
      middleware: [own.slice(0, split), ofAgents, own.slice(split)].reduce(joinMiddleware),
    };
  }

  /** A middleware that every model call in the scope must pass through, if there is one. */
  requiredIn(scope: Scope): AnyMiddleware | undefined {
    const agent = attemptIn(scope) ? undefined : scope.agent;
    const ofAgents = gather(agent, (each) => [false, true].flatMap((stream) => middlewareOf(each, 'model', stream)));
    return [...(ofAgents as AnyMiddleware[]), ...this.#middleware, wholeRun.middleware].find(
      (each) => each?.traits?.required,
    );
  }
}

/**
 * Decides where a middleware runs if both an agent and the client list it. In the client's position, a cache, breaker
 * or limiter sees the credential and the model that are really sent. A retry stays in the agent's position, so that it
 * sees the errors of that agent's middleware.
 */
function prefersClientPosition({ traits }: AnyMiddleware): boolean {
  return Boolean(traits?.runsOnce && !traits.retries);
}

/** An explicit chain has its tracing and metrics at the start of its list, perhaps after a logger. */
function telemetryCountOf(middleware: readonly AnyMiddleware[]): number {
  const firstOther = middleware.findIndex(({ traits }) => !traits?.observes);
  const observing = firstOther < 0 ? middleware : middleware.slice(0, firstOther);
  return observing.findLastIndex(({ traits }) => traits?.observes === 'telemetry') + 1;
}

import type { Context } from '@opentelemetry/api';
import type { Attempt } from '../../call/call.js';
import { currentScope, parentContext, runInScope, type Scope } from '../../call/scope.js';
import { systemClock } from '../../core/clock.js';
import type { Plan } from '../fetch/plan.js';
import { planner } from '../fetch/wrapper.js';

const planIn = planner({ layers: [], global: true });

/** Where and when the app began a request. The call opens later, once its body is known, and in another async context. */
export class Origin {
  readonly scope: Scope;
  readonly plan: Plan;
  readonly startedAt = systemClock.now();
  readonly #context: Context;

  constructor(given: Scope = currentScope()) {
    // A connection's callbacks run in the async context of the call that opened it, which is unrelated to this request.
    const attempt = given.attempt as Attempt | undefined;
    this.scope = attempt?.adapter.http ? attempt.call.scope : given;
    this.plan = planIn(this.scope);
    this.#context = parentContext(this.scope);
  }

  enter<T>(fn: () => T): T {
    return runInScope(this.scope, this.#context, fn);
  }
}

/*
 * Some frameworks only call a listener, with no function to wrap. A context that the listener enters stays active for
 * the rest of the calling async function, which is where the framework then does the work.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { addScopeFinder } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { enterContext } from '../../core/otel-internals/enter-context.js';
import type { Run } from './run.js';

/** Holds the innermost run. It can be entered before that run begins. */
export interface RunHolder {
  run: Run | undefined;
}

let holders: AsyncLocalStorage<RunHolder> | undefined;

export function currentHolder(): RunHolder | undefined {
  return holders?.getStore();
}

export function enterHolder(run: Run | undefined): RunHolder {
  if (!holders) {
    holders = new AsyncLocalStorage();
    addScopeFinder(() => {
      const found = currentHolder()?.run;
      return found?.isOpen ? found.observation.scope : undefined;
    });
  }
  const holder = { run };
  holders.enterWith(holder);
  return holder;
}

/** Makes the run the parent of other libraries' spans too. */
export function activateSpan(run: Run): void {
  // workerd has no `enterWith`, and throws.
  guard("entering a framework's context", () => enterContext(run.observation.context));
}

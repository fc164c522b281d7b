/* State that the framework bridges share with the other adapters. */
import type { Call, Observer } from '../call/call.js';
import type { Scope } from '../call/scope.js';
import type { Subject } from '../core/subject.js';
import type { CallContext } from '../core/types.js';
import { shared } from '../core/util/shared.js';

/** The tool calls that a bridge has opened, by the scope that the tool's function runs in. */
export const bridgedTools = shared('bridged-tools', () => new WeakMap<Scope, Call>());

/** When a framework calls a function that `wrapTool` has wrapped under the same name, that is one call, not two. */
export function takeBridgedCall(scope: Scope, subject: Subject): Call | undefined {
  const call = bridgedTools.get(scope);
  if (call?.subject.kind !== 'tool' || subject.kind !== 'tool' || call.subject.name !== subject.name) return undefined;
  bridgedTools.delete(scope);
  return call;
}

/** While the bridges are installed, they check each `fetch` call that is not part of an agent. */
export const frameworkCheck = shared('framework-check', () => ({
  check: undefined as ((ctx: CallContext, call: Call) => void) | undefined,
}));

export const frameworkObserver: Observer = (ctx, call) => {
  if (!call.scope.agent && !call.outer) frameworkCheck.check?.(ctx, call);
  return undefined;
};

/* An agent's middleware runs before the client's, so it cannot see what the client's does to the request. */
import { type AnyMiddleware, nameOf, traitsOf } from '../core/middleware.js';
import type { Call } from './call.js';

/** Tracked only for calls that also have agent middleware. `latest` is the middleware that the call entered last. */
const chains = new WeakMap<Call, { readonly ofClient: readonly AnyMiddleware[]; latest?: AnyMiddleware }>();

export function noteClientMiddleware(call: Call, ofClient: readonly AnyMiddleware[]): void {
  chains.set(call, { ofClient });
}

export function noteEntered(call: Call, middleware: AnyMiddleware): void {
  const chain = chains.get(call);
  if (chain) chain.latest = middleware;
}

/** If `middleware` is an agent's, the names of the client's middleware that may change the request after it. */
export function clientEditorsAfter(call: Call, middleware: object): string[] {
  const chain = chains.get(call);
  if (!chain) return [];
  // A middleware that is in no list has the position of the one that delegated to it.
  const listed = call.steps.middleware.find((each) => each === middleware) ?? chain.latest;
  return listed && chain.ofClient.includes(listed) ? [] : chain.ofClient.filter(mayEditRequest).map(nameOf);
}

/** The built-ins do not change the request. We recognise them by these traits, which an overriding subclass loses. */
function mayEditRequest(middleware: AnyMiddleware): boolean {
  const { declaredBy, runsOnce, readsOutput } = traitsOf(middleware);
  return !(declaredBy && runsOnce && readsOutput === false);
}

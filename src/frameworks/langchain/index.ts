/*
 * LangChain executes every run through one AsyncLocalStorage, stored under a global symbol. We wrap its `run` method to
 * offer our handler as a configure hook, and to enter our scope for the run.
 */

import { parentContext, runInScope } from '../../call/scope.js';
import { guard, warnOnce } from '../../core/diagnostics.js';
import { replaceMethod } from '../bridge/replace-method.js';
import { scopeIn } from '../bridge/run.js';
import { whenSet } from '../bridge/when-set.js';
import { type ChainRun, chainRuns, handler } from './handler.js';
import { StandIn } from './stand-in.js';
import { CONFIG, STORAGE, type Storage, type Store, VARIABLES, type Variables } from './storage.js';

const UNSUPPORTED_WARNING =
  'this version of LangChain did not accept the spanchain callback handler, so its model calls are traced without the spans ' +
  'of graphs and tools. Pass { callbacks: [langChainHandler()] } when you invoke the graph.';

const HANDLER = Symbol('spanchain');
const HOOK = { contextVar: HANDLER, inheritable: true };

/**
 * LangChain's `registerConfigureHook` applies only in the calling async context, and would need an import. The hooks
 * are in a context variable with a private symbol, so we recognise that symbol by its description.
 */
const withHook: ProxyHandler<Variables> = {
  get(variables, key) {
    if (key === HANDLER) return handler;
    const isHooks = typeof key === 'symbol' && key.description === 'lc:configure_hooks';
    return isHooks ? [...((variables[key] as unknown[] | undefined) ?? []), HOOK] : variables[key];
  },
};

function offerHandler(store: Store = {}): Store {
  if (!store[VARIABLES]?.[HANDLER]) store[VARIABLES] = new Proxy(store[VARIABLES] ?? {}, withHook);
  return store;
}

function chainRunOf(store: Store | undefined): ChainRun | undefined {
  const { callbacks, metadata, configurable } = store?.extra?.[CONFIG] ?? {};
  const chainRun = chainRuns.get(callbacks?.getParentRunId?.() ?? '');
  const hasOurHandler = Array.isArray(callbacks) || callbacks?.handlers?.some(({ name }) => name === handler.name);
  if (metadata?.langgraph_node && !hasOurHandler) warnOnce(handler, UNSUPPORTED_WARNING);

  // A graph whose stream is cancelled calls no handler, but aborts this signal.
  const signal = configurable?.__pregel_abort_signals?.externalAbortSignal;
  let outermost: ChainRun | undefined;
  for (let each = chainRun; each; each = each.parent) if (each.isGraph && each.isOwn) outermost = each;
  if (signal) outermost?.run.endOnAbort(signal);
  return chainRun;
}

function wrapRun(storage: Storage): (() => void) | undefined {
  const { run } = storage;
  if (typeof run !== 'function') {
    warnOnce(handler, UNSUPPORTED_WARNING);
    return undefined;
  }
  return replaceMethod(storage, 'run', (given, callback, ...args) => {
    const store = guard('following LangChain', () => offerHandler(given)) ?? given;
    const chainRun = guard('following LangChain', () => chainRunOf(store));
    const proceed = () => run.call(storage, store, callback, ...args);
    if (!chainRun) return proceed();
    const scope = scopeIn(chainRun.run);
    return runInScope(scope, parentContext(scope), proceed);
  });
}

export function bridgeLangChain(): () => void {
  const standIn = new StandIn();
  wrapRun(standIn);
  const undo = whenSet<Storage>(STORAGE, wrapRun, () => standIn.read());
  return () => {
    standIn.installRealStorage();
    undo();
  };
}

/**
 * A LangChain callback handler, for tools that the app calls outside of any graph.
 *
 * @example
 * await weather.invoke(toolCall, { callbacks: [langChainHandler()] });
 */
export function langChainHandler(): object {
  return handler;
}

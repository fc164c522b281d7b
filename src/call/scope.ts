import { AsyncLocalStorage } from 'node:async_hooks';
import { type Attributes, type Context, type Span, type Tracer, trace } from '@opentelemetry/api';
import { guard } from '../core/diagnostics.js';
import { activeContext, registered, withContext } from '../core/otel.js';
import type { RunningAgent } from '../core/subject.js';
import type { Lifetime } from '../core/util/lifetime.js';
import { shared } from '../core/util/shared.js';

/** What is running around the current code. It is separate from OTel's context, so that it works without an SDK. */
export interface Scope {
  /** Increases with each new scope. If two scopes both claim the current code, the newer one is the inner. */
  readonly serial: number;
  /** Our innermost span. */
  readonly span: Span | undefined;
  /** The span that was active when the scope was made. */
  readonly outerSpan: Span | undefined;
  readonly agent: RunningAgent | undefined;
  /**
   * The inferred run that the running tool has joined. It has totals, but calls do not get its name or any middleware.
   */
  readonly inferredRun: RunningAgent | undefined;
  /** From `withAttributes`. */
  readonly attributes: Attributes | undefined;
  /** Set only inside a model call's handler. A model call that starts here is made for that attempt. */
  readonly attempt: Lifetime | undefined;
  /** The `Call` of the innermost tool that is running. */
  readonly tool: object | undefined;
  readonly capture: Capture | undefined;
}

/** Where a test sends all telemetry, instead of the app's tracer and recorders. */
export interface Capture {
  /** Collects each model call's prompt by span id, so that the span need not hold content. */
  readonly prompts?: Map<string, CapturedPromptPart[]>;
  readonly tracer: Tracer;
  /** A `MetricsRecorder`. */
  readonly recorder: object;
  /** The test's `TelemetryOptions`, which override the app's. */
  readonly options: Redacting;
  /** A `Layer` that every fetch wrapper adds, innermost, for calls under the capture. */
  readonly layer: object;
}

interface Redacting {
  readonly redact?: (text: string) => string;
}

/**
 * The telemetry options of `instrument`. They are the defaults for agents, tools and explicit chains, so that one
 * `redact` covers them all.
 */
export const appWide = shared('telemetry-options', () => ({ options: {} as Redacting }));

const state = shared('scope', () => ({
  storage: new AsyncLocalStorage<Scope>(),
  serial: 0,
  finders: [] as (() => Scope | undefined)[],
}));

const OUTERMOST: Scope = {
  serial: 0,
  span: undefined,
  outerSpan: undefined,
  agent: undefined,
  inferredRun: undefined,
  attributes: undefined,
  attempt: undefined,
  tool: undefined,
  capture: undefined,
};

export function currentScope(): Scope {
  let scope = state.storage.getStore() ?? OUTERMOST;
  for (const find of state.finders) {
    const found = guard('finding the framework scope', find);
    if (found && found.serial > scope.serial) scope = found;
  }
  return scope;
}

/** For a framework that only supports listeners: `find` returns the framework scope that the current code runs in. */
export function addScopeFinder(find: () => Scope | undefined): () => void {
  state.finders.push(find);
  return () => {
    state.finders = state.finders.filter((finder) => finder !== find);
  };
}

export function childScope(parent: Scope, changes: Partial<Omit<Scope, 'serial' | 'outerSpan'>>): Scope {
  const { span, agent, inferredRun, attributes, attempt, tool, capture } = parent;
  const outerSpan = trace.getSpan(activeContext());
  // On Node 20, an object literal that begins with a spread is many times slower.
  return {
    serial: ++state.serial,
    span,
    outerSpan,
    agent,
    inferredRun,
    attributes,
    attempt,
    tool,
    capture,
    ...changes,
  };
}

/** Runs `fn` in the scope, with `context` as OTel's active one. */
export function runInScope<T>(scope: Scope, context: Context, fn: () => T): T {
  return state.storage.run(scope, withContext<T>, context, fn);
}

/**
 * The parent context for a span that starts now. That is OTel's active context, unless our span never became active
 * (with no context manager, or under a framework that we cannot wrap). Then our span is set as the parent.
 */
export function parentContext(scope: Scope): Context {
  const active = activeContext();
  if (!scope.span) return active;
  const entered = registered().context && state.storage.getStore() === scope;
  return entered || trace.getSpan(active) !== scope.outerSpan ? active : trace.setSpan(active, scope.span);
}

export interface CapturedPromptPart {
  kind: 'model' | 'setting' | 'system' | 'tool';
  name: string;
  text: string;
}

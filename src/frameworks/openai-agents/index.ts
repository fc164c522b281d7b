/*
 * Follows the OpenAI Agents SDK's spans at its trace provider. That works even if the app replaces the SDK's trace
 * processors, or turns the SDK's own tracing off.
 */

import { AsyncLocalStorage } from 'node:async_hooks';
import { trace } from '@opentelemetry/api';
import { CANCELLED, failure } from '../../call/ending.js';
import { addScopeFinder, childScope, parentContext, type Scope } from '../../call/scope.js';
import { guard, warnOnce } from '../../core/diagnostics.js';
import type { CallContext, Ending } from '../../core/types.js';
import { ATTRIBUTE, OPERATION } from '../../telemetry/names.js';
import { parseArguments } from '../../wire/shared/tool-arguments.js';
import { activateSpan } from '../bridge/enter-context.js';
import { openAgent, openGroup, openTool } from '../bridge/open.js';
import { replaceMethod } from '../bridge/replace-method.js';
import { type Run, scopeIn, toolFailure } from '../bridge/run.js';
import { whenSet } from '../bridge/when-set.js';

/** The SDK copies its spans, but all copies share this object. */
interface SpanData {
  type: string;
  name?: string;
  input?: string;
  output?: unknown;
  tools?: string[];
}

interface SdkError {
  message?: string;
  data?: { error?: unknown };
}

interface SdkSpan {
  spanId: string;
  spanData: SpanData;
  start(): void;
  end(): void;
  setError(error: SdkError): void;
}

interface Provider {
  createSpan(options: unknown, parent?: Partial<SdkSpan>): SdkSpan;
  getCurrentSpan(): SdkSpan | null;
  getCurrentTrace(): { groupId?: string | null } | null;
}

const NO_PROVIDER_WARNING =
  "this version of the OpenAI Agents SDK has no trace provider that spanchain recognises, so its model calls are traced without their agents' and tools' spans";
const TRACING_DISABLED_WARNING =
  'an OpenAI Agents Runner with tracingDisabled does not report its tools, so they get no spans. ' +
  'To stop sending traces to OpenAI, call setTracingDisabled(true) or setTraceProcessors([]) instead.';

/** Our innermost run for each of the SDK's spans. */
const runs = new WeakMap<SpanData, Run | undefined>();
/** The scope of the latest agent in each of the SDK's traces. */
const lastAgents = new WeakMap<object, Scope>();

/** With its tracing off, the SDK gives no parent to a run that a tool starts, so the tool is remembered here. */
const runningTool = new AsyncLocalStorage<Run>();

export function bridgeOpenAiAgents(): () => void {
  return whenSet<Provider>(Symbol.for('openai.agents.core.traceProvider'), (provider) => {
    const { createSpan, getCurrentSpan, getCurrentTrace } = provider;
    if ([createSpan, getCurrentSpan, getCurrentTrace].some((method) => typeof method !== 'function')) {
      warnOnce(provider, NO_PROVIDER_WARNING);
      return undefined;
    }
    const restore = replaceMethod(provider, 'createSpan', (options, parent) => {
      const span = createSpan.call(provider, options, parent);
      guard('following the OpenAI Agents SDK', () =>
        follow(provider, span, parent?.spanData ?? provider.getCurrentSpan()?.spanData),
      );
      return span;
    });
    const removeFinder = addScopeFinder(() => {
      const data = provider.getCurrentSpan()?.spanData;
      const run = data && runs.get(data);
      return run?.isOpen ? run.observation.scope : undefined;
    });
    return () => {
      restore();
      removeFinder();
    };
  });
}

function follow(provider: Provider, span: SdkSpan, parentData: SpanData | undefined): void {
  const data = span.spanData;
  const parent = parentData ? runs.get(parentData) : runningTool.getStore();
  if (!runs.has(data)) runs.set(data, parent);
  if (data.type !== 'task' && data.type !== 'agent' && data.type !== 'function') return;

  let run: Run | undefined;
  let error: SdkError | undefined;
  listen(span, 'start', () => {
    run ??= open(provider, data, parent?.isOpen ? parent : undefined);
    if (run) runs.set(data, run);
  });
  listen(span, 'setError', (given) => {
    error = given;
  });
  listen(span, 'end', () => {
    if (run && data.input) run.ctx.args = [parseArguments(data.input)];
    run?.end(run.ctx.signal?.aborted && !error ? CANCELLED : endingOf(data, error));
    if (span.spanId === 'no-op' && parentData?.type !== 'task' && data.tools?.length)
      warnOnce(provider, TRACING_DISABLED_WARNING);
  });
}

function listen(span: SdkSpan, method: 'start' | 'end' | 'setError', listener: (error?: SdkError) => void): void {
  const original: (this: SdkSpan, error: SdkError) => void = span[method];
  const value = (error: SdkError) => {
    guard('following the OpenAI Agents SDK', () => listener(error));
    original.call(span, error);
  };
  Object.defineProperty(span, method, { value, writable: true, configurable: true });
}

function open(provider: Provider, { type, name = '' }: SpanData, parent: Run | undefined): Run | undefined {
  let around = scopeIn(parent);
  if (type === 'function') {
    const run = openTool({ name }, { parent }, around);
    activateSpan(run);
    guard("entering a tool's context", () => runningTool.enterWith(run));
    return run;
  }
  // Agents that hand off run one after another. Without a span around them, each would start its own trace.
  if (type === 'task') {
    const attributes = { [ATTRIBUTE.operation]: OPERATION.workflow, [ATTRIBUTE.workflow]: name };
    return around.span ? undefined : openGroup(`${OPERATION.workflow} ${name}`, attributes, parent, around);
  }
  const sdkTrace = provider.getCurrentTrace() ?? {};
  if (!trace.getSpan(parentContext(around))) around = childScope(around, { span: lastAgents.get(sdkTrace)?.span });
  // The SDK ends an aborted or abandoned streamed run normally. Only its last request's signal shows the difference.
  const onLlmStart = ({ signal }: CallContext) => {
    if (!run || run.hasOpenChildren) return;
    run.ctx.signal = signal;
    if (parent) parent.ctx.signal = signal;
  };
  const agent = { name, defaultName: 'Agent', conversationId: sdkTrace.groupId ?? undefined, hooks: { onLlmStart } };
  const run: Run | undefined = openAgent(agent, parent, around);
  if (run) lastAgents.set(sdkTrace, run.observation.scope);
  return run;
}

/** The SDK does not keep the error object, only sometimes its text: "Name: message". */
function endingOf(data: SpanData, error: SdkError | undefined): Ending<unknown> {
  if (!error) return { status: 'ok', response: data.output || undefined };
  const text = String(error.data?.error ?? error.message);
  if (/^AbortError\b|^Error: Request was aborted/.test(text)) return CANCELLED;
  if (data.type === 'function') return toolFailure(text);
  return failure(/^\w+(Error|Triggered)(?=:)/.exec(text)?.[0] ?? '_OTHER', text);
}

/* AI SDK 6 events have no call id, and none reports a failure. The SDK ignores errors that listeners throw. */
import { warnOnce } from '../../core/diagnostics.js';
import type { ProviderError } from '../../core/errors.js';
import type { LLMResponse } from '../../core/model.js';
import type { Outcome } from '../../core/types.js';
import { activateSpan, currentHolder, enterHolder, type RunHolder } from '../bridge/enter-context.js';
import { openAgent, openTool } from '../bridge/open.js';
import { DONE, type Run } from '../bridge/run.js';
import { agentOf, type ContentPart, failInvalidCalls, type StartEvent, type ToolCall, toolOf } from './events.js';

interface StepEvent extends StartEvent {
  /** Only version 7 has it, which also calls `onStepStart`. */
  callId?: string;
  stepNumber: number;
  /** The same object for a step and its tool calls. */
  model: object;
  abortSignal?: AbortSignal;
}

interface ToolEvent {
  model: object;
  toolCall: ToolCall;
  success?: boolean;
  output?: unknown;
  error?: unknown;
}

interface FinishEvent {
  model: object;
  functionId?: string;
  text: string;
  response: { id?: string };
}

const DEFAULT_MAX_RETRIES = 2;
const UNSUPPORTED_WARNING =
  'AI SDK 6 calls experimental_onToolCallStart before its integrations, so model calls inside tools are traced ' +
  'under their agent and not under their tool';

class Generation {
  readonly run: Run | undefined;
  readonly first: StepEvent;
  /** The answer of the latest step, once it has arrived. */
  answer: LLMResponse | undefined;
  #failures = 0;

  constructor(first: StepEvent, maxRetries: number) {
    this.first = first;
    const agent = agentOf(first);
    const hooks = { onLlmEnd: (_ctx: unknown, outcome: Outcome) => this.#modelCallEnded(outcome, maxRetries) };
    this.run = agent && openAgent({ ...agent, hooks });
  }

  /** Ends the run when one of its own model calls fails and the SDK will not retry it. */
  #modelCallEnded(outcome: Outcome, maxRetries: number): void {
    if (this.run?.hasOpenChildren) return;
    if (outcome.status === 'ok') {
      this.#failures = 0;
      this.answer = outcome.response;
      return;
    }
    const mayRetry = outcome.status === 'error' && (outcome.error as ProviderError | undefined)?.retryable !== false;
    if (!mayRetry || ++this.#failures > maxRetries) this.run?.end(outcome);
  }
}

/** Holders entered for calls whose first step has not started yet, with each call's `maxRetries`. */
const waiting = new WeakMap<RunHolder, number | undefined>();
const generations = new WeakMap<object, Generation>();
const unfinished = new Set<Generation>();
const tools = new WeakMap<ToolCall, Run>();

const handledEvents = new WeakSet<object>();

/** An event arrives twice if a call lists our integration in addition to the global one. */
function isNew(event: object): boolean {
  return !handledEvents.has(event) && Boolean(handledEvents.add(event));
}

/** If an app callback runs before our listener, the context that we enter is lost. So we enter it at two events. */
function begin(event: StepEvent): Generation {
  const current = currentHolder();
  const holder = current && waiting.has(current) ? current : enterHolder(current?.run);
  const generation = new Generation(event, waiting.get(holder) ?? DEFAULT_MAX_RETRIES);
  waiting.delete(holder);
  generations.set(holder, generation);
  const { run } = generation;
  if (!run) return generation;
  holder.run = run;
  activateSpan(run);
  unfinished.add(generation);
  run.onEnd(() => unfinished.delete(generation));
  if (event.abortSignal) run.endOnAbort(event.abortSignal);
  return generation;
}

/** A stream finishes in its reader's async context, so only its last answer identifies it. */
function streamOf({ functionId, text, response }: FinishEvent): Generation | undefined {
  const candidates = [...unfinished].filter(({ first, answer }) => answer && first.functionId === functionId);
  return (
    candidates.find(({ answer }) => answer?.id === response.id) ??
    candidates.find(({ answer }) => text !== '' && answer?.content === text)
  );
}

export const listeners = {
  onStart(event: StartEvent): void {
    if (isNew(event)) waiting.set(enterHolder(currentHolder()?.run), event.maxRetries);
  },

  onStepStart(event: StepEvent): void {
    if (event.callId || !isNew(event)) return;
    const holder = currentHolder();
    const generation = event.stepNumber === 0 ? begin(event) : holder && generations.get(holder);
    if (!generation) return;
    generation.answer = undefined;
    generations.set(event.model, generation);
  },

  onToolCallStart({ model, toolCall }: ToolEvent): void {
    if (tools.has(toolCall)) return;
    const generation = generations.get(model);
    const options = { parent: generation?.run, toolArguments: toolCall.input };
    const run = openTool(toolOf(toolCall, generation?.first.tools), options, generation?.run?.observation.scope);
    tools.set(toolCall, run);
    enterHolder(run);
    activateSpan(run);
  },

  onToolCallFinish({ toolCall, success, output, error }: ToolEvent): void {
    const run = tools.get(toolCall);
    if (currentHolder()?.run !== run) warnOnce(listeners, UNSUPPORTED_WARNING);
    if (success) run?.end({ status: 'ok', response: output });
    else run?.fail(error);
  },

  onStepFinish(event: FinishEvent & { callId?: string; content?: ContentPart[] }): void {
    if (event.callId || !event.content?.some(({ invalid }) => invalid) || !isNew(event)) return;
    const generation = generations.get(event.model) ?? streamOf(event);
    failInvalidCalls(event.content, generation?.first.tools, generation?.run);
  },

  onFinish(event: FinishEvent): void {
    if (isNew(event)) (generations.get(event.model) ?? streamOf(event))?.run?.end(DONE);
  },
};

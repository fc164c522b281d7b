import { CANCELLED, endingOfError } from '../../call/ending.js';
import { currentScope } from '../../call/scope.js';
import { guard, warnOnce } from '../../core/diagnostics.js';
import { shared } from '../../core/util/shared.js';
import { openAgent, openTool } from '../bridge/open.js';
import { DONE, type Run } from '../bridge/run.js';
import { agentOf, type ContentPart, failInvalidCalls, type StartEvent, type ToolCall, toolOf } from './events.js';
import { listeners as version6 } from './version-6.js';

interface CallEvent {
  callId: string;
}

interface Execution extends CallEvent {
  execute(): PromiseLike<unknown>;
}

interface Generation {
  run: Run;
  tools: StartEvent['tools'];
  wasEntered: boolean;
}

const generations = new Map<string, Generation>();
/** By call id and tool call id. */
const tools = new Map<string, Run>();

const UNSUPPORTED_WARNING =
  'this version of the AI SDK does not call executeLanguageModelCall(), so its model calls are traced ' +
  "outside of their agent's span and without its name";

function start(event: StartEvent & CallEvent): void {
  if (event.operationId !== 'ai.generateText' && event.operationId !== 'ai.streamText') return;
  // An agent that returned this stream must stay open while the SDK waits to retry. This run keeps it open, with no
  // span.
  const isReturned = event.operationId === 'ai.streamText' && currentScope().agent;
  const agent = agentOf(event) ?? (isReturned && { name: undefined, defaultName: 'ai-sdk' });
  const run = agent && openAgent(agent);
  if (!run) return;
  generations.set(event.callId, { run, tools: event.tools, wasEntered: false });
  run.onEnd(() => generations.delete(event.callId));
}

export const hasUnenteredRun = () => [...generations.values()].some(({ wasEntered }) => !wasEntered);

const runOf = ({ callId }: CallEvent) => generations.get(callId)?.run;

/** Version 7 wraps execution and gives each call an id. Version 6 reads the same global, but only calls listeners. */
const integration = {
  ...version6,

  onStart: (event: StartEvent & Partial<CallEvent>) =>
    guard('following the AI SDK', () =>
      event.callId ? start(event as StartEvent & CallEvent) : version6.onStart(event),
    ),

  executeLanguageModelCall({ callId, execute }: Execution) {
    const generation = generations.get(callId);
    if (!generation) return execute();
    generation.wasEntered = true;
    generation.run.idleSweeps = 0;
    return generation.run.observation.enter(execute);
  },

  onLanguageModelCallEnd({ callId, content }: CallEvent & { content?: ContentPart[] }) {
    const generation = generations.get(callId);
    guard('following the AI SDK', () => failInvalidCalls(content, generation?.tools, generation?.run));
  },

  async executeTool({ callId, toolCall, execute }: Execution & { toolCall: ToolCall }) {
    const run = guard('following the AI SDK', () => {
      const generation = generations.get(callId);
      const options = { parent: generation?.run, toolArguments: toolCall.input };
      const open = () => openTool(toolOf(toolCall, generation?.tools), options);
      return generation ? generation.run.observation.enter(open) : open();
    });
    if (!run) return execute();
    const key = `${callId} ${toolCall.toolCallId}`;
    tools.set(key, run);
    run.onEnd(() => tools.delete(key));
    try {
      return await run.observation.enter(execute);
    } catch (error) {
      run.fail(error);
      throw error;
    }
  },

  /** Only this event has the tool's result. */
  onToolExecutionEnd(event: CallEvent & { toolCall: ToolCall; toolOutput?: { output?: unknown } }) {
    tools
      .get(`${event.callId} ${event.toolCall.toolCallId}`)
      ?.end({ status: 'ok', response: event.toolOutput?.output });
  },

  onEnd(event: CallEvent & { finishReason?: string }) {
    const generation = generations.get(event.callId);
    if (generation && !generation.wasEntered) warnOnce(integration, UNSUPPORTED_WARNING);
    generation?.run.end(event.finishReason === 'error' ? { status: 'error', error: undefined } : DONE);
  },

  onAbort(event: CallEvent & { reason?: Error }) {
    runOf(event)?.end(event.reason?.name === 'TimeoutError' ? { status: 'error', error: event.reason } : CANCELLED);
  },

  /** A stream reports a failed model call here, and may never call `onError`. */
  onStepError: failed,
  onError: failed,
};

function failed(event: CallEvent & { error: unknown }): void {
  runOf(event)?.end(endingOfError(event.error, undefined));
}

/**
 * Use this in an AI SDK call that sets its own `telemetry.integrations`, because those replace the global ones.
 *
 * @example
 * await generateText({ model, prompt, tools, telemetry: { integrations: [aiSdkTelemetry(), other] } });
 */
export function aiSdkTelemetry(): object {
  return shared('ai-sdk', () => integration);
}

export function bridgeAiSdk(): () => void {
  const holder = globalThis as { AI_SDK_TELEMETRY_INTEGRATIONS?: object[] };
  const ours = aiSdkTelemetry();
  const wasSet = holder.AI_SDK_TELEMETRY_INTEGRATIONS !== undefined;
  const others = () => holder.AI_SDK_TELEMETRY_INTEGRATIONS?.filter((each) => each !== ours) ?? [];
  // Ours goes first, because version 6 calls only the first listener in the async function that does the work.
  holder.AI_SDK_TELEMETRY_INTEGRATIONS = [ours, ...others()];
  return () => {
    holder.AI_SDK_TELEMETRY_INTEGRATIONS = others();
    if (!wasSet && others().length === 0) delete holder.AI_SDK_TELEMETRY_INTEGRATIONS;
  };
}

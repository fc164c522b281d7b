import type { ToolSubject } from '../../core/subject.js';
import { asText } from '../../wire/shared/json.js';
import { type FrameworkAgent, openTool } from '../bridge/open.js';
import type { Run } from '../bridge/run.js';

/** The event that AI SDK 6 and 7 emit when a call starts. */
export interface StartEvent {
  operationId?: string;
  functionId?: string;
  tools?: Record<string, { description?: unknown; execute?: unknown } | undefined>;
  /** `false` hides the tools from us. */
  recordInputs?: boolean;
  maxRetries?: number;
}

export interface ToolCall {
  toolName: string;
  toolCallId: string;
  input?: unknown;
}

/** A call with neither a name nor tools is a single model call, not an agent. */
export function agentOf(event: StartEvent): FrameworkAgent | undefined {
  const mayUseTools = event.recordInputs === false || Object.keys(event.tools ?? {}).length > 0;
  const toolsOfApp = Object.entries(event.tools ?? {}).flatMap(([name, tool]) => (tool?.execute ? [] : name));
  return event.functionId || mayUseTools ? { name: event.functionId, defaultName: 'ai-sdk', toolsOfApp } : undefined;
}

export function toolOf({ toolName, toolCallId }: ToolCall, tools: StartEvent['tools']): Omit<ToolSubject, 'kind'> {
  return { name: toolName, callId: toolCallId, description: asText(tools?.[toolName]?.description) };
}

/** A part of the model's answer. */
export type ContentPart = ToolCall & { type: string; invalid?: boolean; error?: unknown };

/** The SDK emits no execution event for a call of an unknown tool, or one whose arguments fail the schema. */
export function failInvalidCalls(content: readonly ContentPart[] = [], tools: StartEvent['tools'], parent?: Run): void {
  for (const call of content.filter(({ type, invalid }) => type === 'tool-call' && invalid)) {
    // A tool name that the model made up could be any text, so it must not become a metric attribute.
    const toolName = !tools || Object.hasOwn(tools, call.toolName) ? call.toolName : 'unknown';
    const tool = toolOf({ ...call, toolName }, tools);
    const open = () => openTool(tool, { parent, toolArguments: call.input });
    (parent ? parent.observation.enter(open) : open()).fail(call.error);
  }
}

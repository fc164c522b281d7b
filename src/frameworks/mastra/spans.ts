import { CANCELLED, failure } from '../../call/ending.js';
import type { Scope } from '../../call/scope.js';
import type { Ending } from '../../core/types.js';
import { ATTRIBUTE, OPERATION, STEP_SPAN } from '../../telemetry/names.js';
import { asText } from '../../wire/shared/json.js';
import { openAgent, openGroup, openTool } from '../bridge/open.js';
import { DONE, type Run } from '../bridge/run.js';

/** What Mastra says of one of its spans as it starts. */
export interface SpanStart {
  type: string;
  name: string;
  entityId?: string;
  entityName?: string;
  traceId?: string;
  /** Set instead of `parent` if the span continues one from storage. */
  parentSpanId?: string;
  parent?: SpanLink;
  isEvent?: boolean;
  input?: unknown;
  attributes?: { conversationId?: unknown; toolCallId?: unknown; toolDescription?: unknown };
  tracingPolicy?: { internal?: number };
}

interface SpanLink {
  id: string;
  traceId: string;
  parent?: SpanLink;
}

export interface SpanEnd {
  id: string;
  type: string;
  outcome?: string | null;
  output?: unknown;
  errorInfo?: { id?: string; name?: string; message?: string };
}

/** The bit of `tracingPolicy.internal` on the workflows that Mastra builds an agent's loop from. */
const INTERNAL_WORKFLOW = 1;

/** Mastra's model spans are skipped, because the request already has a span with the tokens. */
export function openRun(start: SpanStart, parent: Run | undefined, around: Scope): Run | undefined {
  const { type, attributes = {} } = start;
  const name = start.entityName ?? start.entityId ?? start.name;
  if (type === 'agent_run') {
    return openAgent({ name, defaultName: 'Agent', conversationId: asText(attributes.conversationId) }, parent, around);
  }
  if (type === 'tool_call' || type === 'mcp_tool_call') {
    const tool = { name, callId: asText(attributes.toolCallId), description: asText(attributes.toolDescription) };
    return openTool(tool, { parent, toolArguments: start.input }, around);
  }
  if ((start.tracingPolicy?.internal ?? 0) & INTERNAL_WORKFLOW) return undefined;
  if (type === 'workflow_run') {
    const own = { [ATTRIBUTE.operation]: OPERATION.workflow, [ATTRIBUTE.workflow]: name };
    return openGroup(`${OPERATION.workflow} ${name}`, own, parent, around);
  }
  return type === 'workflow_step' ? openGroup(`${STEP_SPAN} ${name}`, {}, parent, around) : undefined;
}

export function endingOf({ type, outcome, output, errorInfo }: SpanEnd): Ending<unknown> {
  const isWholeRun = type === 'agent_run' || type === 'workflow_run';
  if (outcome === 'abort' || outcome === 'interrupted') return CANCELLED;
  // As in LangGraph, a pause for human input cancels the step, but the run ends successfully.
  if (outcome === 'suspend') return isWholeRun ? DONE : CANCELLED;
  if (errorInfo || outcome === 'error') {
    // An error that Mastra has wrapped has lost its class, and has an id.
    const { id, name = '_OTHER', message = '' } = errorInfo ?? {};
    return failure(name === 'Error' ? (id ?? name) : name, message);
  }
  return type.endsWith('tool_call') ? { status: 'ok', response: output } : DONE;
}

/* For stores that answer tool calls. The calls inside the tool are then not made, but must still be counted. */
import type { Subject } from '../../core/subject.js';
import type { CallContext } from '../../core/types.js';
import { Call } from '../call.js';
import { type InnerCall, listCallsInside } from '../inner-calls.js';
import { openCall } from '../lifecycle.js';
import { currentScope } from '../scope.js';
import { callOf } from './call-of.js';

/** Returns a list to which each model call and tool call made inside this tool call is added when it ends. */
export function trackInnerCalls(ctx: CallContext): InnerCall[] {
  return listCallsInside(callOf(ctx).state);
}

/** Gives each of the calls a span and metrics under this tool call, with the source `replay`. */
export function replayInnerCalls(ctx: CallContext, calls: readonly InnerCall[]): void {
  const { steps } = callOf(ctx).state;
  for (const { agentName, operation, toolName, provider, model, responseModel, usage, metadata = {} } of calls) {
    const subject: Subject = toolName ? { kind: 'tool', name: toolName } : { kind: 'model', operation, stream: false };
    const call = new Call(subject, currentScope()).useSteps({ ...steps, middleware: [] });
    const request = toolName ? { toolName, args: [] } : { messages: [], config: { provider, model } };
    const inner = { agentName, metadata: {}, ...request };
    call.setStoredSource(inner, 'replay');
    const response = toolName ? undefined : { content: null, toolCalls: [], model: responseModel, usage, metadata };
    openCall(call, inner).end({ status: 'ok', response });
  }
}

/* Tracks the calls made inside a tool, for a store that will later answer for the tool, so that they are not made. */
import type { Usage } from '../core/model.js';
import type { CallContext, Ending } from '../core/types.js';
import type { Call } from './call.js';
import { requestsOf } from './ownership.js';
import type { Report } from './report.js';

/** A model call or a tool call, as plain data and without its content. */
export interface InnerCall {
  agentName: string;
  /** `chat`, `embeddings`, `execute_tool`… */
  operation: string;
  toolName?: string;
  provider?: string;
  model?: string;
  responseModel?: string;
  usage?: Usage;
  /** Other details that affect its price. */
  metadata?: Record<string, unknown>;
}

/** Prevents duplicates, because a chain's observers and its tracing middleware each see the call end. */
const listed = new WeakSet<Call>();
const lists = new WeakMap<object, InnerCall[]>();

export function listCallsInside(tool: Call): InnerCall[] {
  const list: InnerCall[] = [];
  if (tool.subject.kind === 'tool') lists.set(tool, list);
  return list;
}

/** Adds an ended call to the list of each enclosing tool that is being tracked. */
export function noteInnerCall(call: Call, ctx: CallContext, ending: Ending<unknown>): void {
  if (call.outer || listed.has(call)) return;
  const around = listsAround(call);
  if (around.length === 0) return;
  const found = describe(call, ctx, ending);
  listed.add(call);
  for (const list of around) list.push(...found);
}

function listsAround({ scope }: Call): InnerCall[][] {
  const tool = scope.tool as Call | undefined;
  if (!tool) return [];
  const own = lists.get(tool);
  return own ? [own, ...listsAround(tool)] : listsAround(tool);
}

function describe(call: Call, ctx: CallContext, ending: Ending<unknown>): InnerCall[] {
  const { subject } = call;
  const { agentName } = ctx;
  if (subject.kind === 'agent') return [];
  if (subject.kind === 'tool') return [{ agentName, operation: 'execute_tool', toolName: subject.name }];
  const billed = requestsOf(call.attempts).filter(({ mayBeBilled }) => mayBeBilled);
  const requests = billed.map((attempt) => ({ config: attempt.request.config, report: attempt.report() }));
  // An answer from a store counts at its original cost.
  if (requests.length === 0 && ending.status === 'ok') {
    requests.push({ config: call.adapterFor(ctx).config(ctx) ?? {}, report: ending.response as Report });
  }
  return requests.map(({ config: { provider, model }, report }) => {
    const { billing, serviceTier, estimatedUsage } = report?.metadata ?? {};
    const metadata = billing || serviceTier || estimatedUsage ? { billing, serviceTier, estimatedUsage } : undefined;
    const usage = report?.usage && { ...report.usage };
    return { agentName, operation: subject.operation, provider, model, responseModel: report?.model, usage, metadata };
  });
}

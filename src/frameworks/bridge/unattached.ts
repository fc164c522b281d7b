/* A bridge that failed to attach gets no events, so we detect the failure from its framework's requests. */
import { frameworkCheck } from '../../adapters/bridges.js';
import type { FetchAdapter } from '../../adapters/fetch/adapter.js';
import type { Call } from '../../call/call.js';
import { warnOnce } from '../../core/diagnostics.js';
import type { CallContext } from '../../core/types.js';
import { hasUnenteredRun } from '../ai-sdk/index.js';
import { watchForUntracedQuery } from '../claude-agent-sdk/unattached.js';
import { MASTRA_NO_BRIDGE, mastraAdvice } from '../mastra/unattached.js';

const AI_SDK =
  "an AI SDK call ran its tools without spanchain's integration, so it gets no agent or tool spans. Use `ai` 6 or later, " +
  "leave `isEnabled` on, and add aiSdkTelemetry() to a call's own `integrations`. Or wrap the call in wrapAgent().";
const OPENAI_AGENTS =
  'the OpenAI Agents SDK ran its tools without the trace provider that spanchain hooks into, so it gets no agent or tool spans. ' +
  'Use @openai/agents 0.20, or wrap the run in wrapAgent() and its tools in wrapTool().';
/** Warns once per framework that its run has no spans, and says how to fix it. Returns an undo function. */
export function watchForUnattached(): () => void {
  const said = new Set<string>();
  frameworkCheck.check = (ctx, call) => {
    const userAgent = (call.adapter as FetchAdapter).original.header('user-agent') ?? '';
    const message = adviceFor(userAgent);
    if (!message || said.has(message)) return;
    if (message !== MASTRA_NO_BRIDGE && !isToolLoop(ctx, call)) return;
    // The integration did see this call, and has its own warning.
    if (message === AI_SDK && hasUnenteredRun()) return;
    said.add(message);
    warnOnce(frameworkCheck, message);
  };
  const stopWatchingQueries = watchForUntracedQuery();
  return () => {
    frameworkCheck.check = undefined;
    stopWatchingQueries();
  };
}

function adviceFor(userAgent: string): string | undefined {
  if (userAgent.includes('Agents/JavaScript')) return OPENAI_AGENTS;
  // Mastra sends its requests through the AI SDK's providers.
  if (!/\bai-sdk|mastra\//.test(userAgent)) return undefined;
  return /(^| )ai\//.test(userAgent) ? AI_SDK : (mastraAdvice() ?? AI_SDK);
}

/** Offering tools is not enough, since a tool may just be an output schema. Sending a tool result back shows a loop. */
function isToolLoop(ctx: CallContext, { adapter }: Call): boolean {
  const { messages, tools } = adapter.prompt(ctx, 1);
  const content = messages.at(-1)?.content;
  return Boolean(tools?.length) && Array.isArray(content) && content.some(({ type }) => type === 'tool_result');
}

import { CANCELLED } from '../../call/ending.js';
import { guard } from '../../core/diagnostics.js';
import { ATTRIBUTE, NODE_SPAN } from '../../telemetry/names.js';
import { asText } from '../../wire/shared/json.js';
import { parseArguments } from '../../wire/shared/tool-arguments.js';
import { enterHolder } from '../bridge/enter-context.js';
import { openAgent, openGroup, openTool } from '../bridge/open.js';
import { DONE, type Run, scopeIn, toolFailure } from '../bridge/run.js';

interface Serialized {
  id?: string[];
  name?: string;
}

type Metadata = Record<string, unknown>;

/** One of LangChain's runs. Most are internal, and get no span. */
export interface ChainRun {
  /** Our innermost run: this LangChain run's own, or an enclosing one. */
  readonly run: Run;
  readonly isOwn: boolean;
  readonly isGraph: boolean;
  /** The ids of the nested runs, which LangChain does not end if this run is interrupted. */
  readonly inside: Set<string>;
  readonly parent: ChainRun | undefined;
}

export const chainRuns = new Map<string, ChainRun>();

const DEFAULT_GRAPH_NAME = 'LangGraph';
/** After its stream is abandoned, LangGraph still starts the next node, which needs to find its parent. */
const LINGER_SECONDS = 10;
/** The nodes that `createAgent` builds its loop from. */
const AGENT_NODE = /^(model_request|tools)$|\.(before|after)_(agent|model)$/;

function begin(
  id: string,
  parentId: string | undefined,
  isGraph: boolean,
  open: (parent?: ChainRun) => Run | undefined,
) {
  const parent = parentId === undefined ? undefined : chainRuns.get(parentId);
  const own = guard('following LangChain', () => open(parent));
  const run = own ?? parent?.run;
  // Don't track a plain chain's runs. If its stream were abandoned, nothing would remove them.
  if (!run) return;
  chainRuns.set(id, { run, isOwn: own !== undefined, isGraph, inside: new Set(), parent });
  parent?.inside.add(id);
  own?.onEnd(() => {
    if (chainRuns.has(id)) setTimeout(forget, LINGER_SECONDS * 1000, id).unref?.();
  });
}

function forget(id: string): void {
  const chainRun = chainRuns.get(id);
  chainRuns.delete(id);
  chainRun?.parent?.inside.delete(id);
  for (const inner of chainRun?.inside ?? []) if (!chainRuns.get(inner)?.isOwn) forget(inner);
}

function finish(id: string, end: (run: Run) => void): void {
  const chainRun = chainRuns.get(id);
  forget(id);
  if (chainRun?.isOwn) end(chainRun.run);
}

/** LangGraph throws to pause for a person and to jump to a parent graph. Neither is a failure. */
function failed(error: (Error & { is_bubble_up?: boolean }) | undefined, id: string): void {
  finish(id, (run) => {
    if (error?.name === 'ParentCommand') run.end(DONE);
    else if (error?.is_bubble_up) run.end(CANCELLED);
    else run.fail(error);
  });
}

export const handler = {
  name: 'spanchain',
  /** Otherwise LangChain calls the handler later, from a queue. */
  awaitHandlers: true,
  ignoreLLM: true,
  ignoreRetriever: true,
  ignoreCustomEvent: true,
  copy: (): object => handler,

  handleChainStart(
    chain: Serialized,
    _inputs: unknown,
    id: string,
    parentId?: string,
    tags: string[] = [],
    metadata: Metadata = {},
    _runType?: string,
    name = '',
  ): void {
    const isGraph = chain?.id?.[0] === 'langgraph' && chain.id[1] === 'pregel';
    begin(id, parentId, isGraph, (parent) => {
      if (isGraph) {
        const agent = {
          name: name === DEFAULT_GRAPH_NAME ? undefined : name,
          defaultName: DEFAULT_GRAPH_NAME,
          conversationId: metadata.thread_id === undefined ? undefined : String(metadata.thread_id),
        };
        return openAgent(agent, parent?.run, scopeIn(parent?.run));
      }
      if (!parent?.isGraph || name !== metadata.langgraph_node || tags.includes('langsmith:hidden')) return undefined;
      if (metadata.ls_integration === 'langchain_create_agent' && AGENT_NODE.test(name)) return undefined;
      const attributes = { [ATTRIBUTE.graphNode]: name, [ATTRIBUTE.graphStep]: Number(metadata.langgraph_step) };
      return openGroup(`${NODE_SPAN} ${name}`, attributes, parent.run, scopeIn(parent.run));
    });
  },

  handleChainEnd: (_outputs: unknown, id: string) => finish(id, (run) => run.end(DONE)),
  handleChainError: failed,

  handleToolStart(
    tool: Serialized,
    input: string,
    id: string,
    parentId?: string,
    _tags?: string[],
    _metadata?: Metadata,
    name?: string,
    callId?: string,
  ): void {
    begin(id, parentId, false, (parent) => {
      // Parallel tools can start in the same tick, and the previous one must not become this one's parent.
      const holder = enterHolder(undefined);
      const subject = { name: name ?? tool.name ?? tool.id?.at(-1) ?? '', callId: asText(callId) };
      holder.run = openTool(
        subject,
        { parent: parent?.run, toolArguments: parseArguments(input) },
        scopeIn(parent?.run),
      );
      return holder.run;
    });
  },

  /** A tool that a model called returns a message that wraps its result. */
  handleToolEnd(output: { tool_call_id?: string; status?: string; content?: unknown } | undefined, id: string): void {
    const response = output?.tool_call_id ? output.content : output;
    finish(id, (run) => {
      if (output?.tool_call_id && output.status === 'error') run.end(toolFailure(String(response)));
      else run.end({ status: 'ok', response });
    });
  },

  handleToolError: failed,
};

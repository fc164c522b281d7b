import type { Attributes } from '@opentelemetry/api';
import { APP_OBSERVERS } from '../../adapters/config/layers.js';
import { currentScope, type Scope } from '../../call/scope.js';
import type { RunningAgent, ToolSubject } from '../../core/subject.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { outcomeSpan } from './outcome-span.js';
import { Run, type RunOptions } from './run.js';

export interface FrameworkAgent extends Pick<RunningAgent, 'conversationId' | 'hooks' | 'toolsOfApp'> {
  /** The name that the app gave the agent. */
  name: string | undefined;
  /** The framework's default name for an unnamed agent. */
  defaultName: string;
}

/**
 * An unnamed run inside an agent is part of that agent and gets no span. So is a run that `wrapAgent` has wrapped under
 * the same name. Inside a chain's handler there is no run at all, because it is the chain's model call.
 */
export function openAgent(given: FrameworkAgent, parent?: Run, around = currentScope()): Run | undefined {
  if (around.attempt?.isOpen) return undefined;
  const outer = around.agent;
  const isPart = outer && (!given.name || (given.name === outer.name && !outer.reportsTools));
  const agent: RunningAgent = {
    name: given.name || outer?.name || given.defaultName,
    conversationId: given.conversationId ?? outer?.conversationId,
    hooks: given.hooks,
    reportsTools: true,
    toolsOfApp: given.toolsOfApp,
    parent: outer,
  };
  return new Run(isPart ? [] : APP_OBSERVERS, { kind: 'agent', agent }, around, { parent });
}

export function openTool(tool: Omit<ToolSubject, 'kind'>, options: RunOptions, around = currentScope()): Run {
  return new Run(APP_OBSERVERS, { kind: 'tool', ...tool }, around, options);
}

/** A span that only groups others, and has no metrics. */
export function openGroup(name: string, own: Attributes, parent: Run | undefined, around: Scope): Run {
  const attributes = { [ATTRIBUTE.agent]: around.agent?.name, ...own };
  return new Run([outcomeSpan(name, { attributes })], { kind: 'tool', name }, around, { parent });
}

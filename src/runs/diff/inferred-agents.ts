/*
 * An inferred agent is named after its service, and a run saved without inference has no such agent. Neither difference
 * should count as a change.
 */
import type { Run } from '../model/run.js';
import { agentOf, isInferred, roleOf } from '../model/span.js';

const inferredSpans = ({ traces }: Run) =>
  traces.flatMap(({ calls }) => calls.map(({ span }) => span).filter(isInferred));

const inferredAgents = (run: Run) =>
  new Set(
    inferredSpans(run)
      .filter((span) => roleOf(span) === 'agent')
      .map(agentOf),
  );

/** Returns the name under which an agent is compared. Undefined stands for the calls outside of any agent. */
export type AgentName = (agent: string | undefined) => string | undefined;

export function comparedNames(before: Run, after: Run): Record<'before' | 'after', AgentName> {
  const [was, is] = [inferredAgents(before), inferredAgents(after)];
  const renaming =
    (names: Set<string | undefined>, to: string | undefined): AgentName =>
    (agent) =>
      names.has(agent) ? to : agent;
  const same: AgentName = (agent) => agent;
  if (was.size === 0 || is.size === 0) return { before: renaming(was, undefined), after: renaming(is, undefined) };
  return { before: was.size === 1 && is.size === 1 ? renaming(was, [...is][0]) : same, after: same };
}

/** A note for when only one run has inferred spans, because the other may then be missing tools that it did call. */
export function inferenceNote({ before, after }: { before: Run; after: Run }): string | undefined {
  const [was, is] = [before, after].map((run) => inferredSpans(run).length > 0);
  if (was === is) return undefined;
  const [has, lacks] = is ? ['after', 'before'] : ['before', 'after'];
  return `Only the run ${has} has inferred spans. If the run ${lacks} is from an earlier version of spanchain, or had inference off, save it again`;
}

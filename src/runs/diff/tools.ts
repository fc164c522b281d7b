import { diffArrays } from 'diff';
import type { Run } from '../model/run.js';
import { agentOf, roleOf, type Span, toolOf } from '../model/span.js';
import type { AgentName } from './inferred-agents.js';
import { inCommonOrder, type Step } from './parallel-order.js';

export interface ToolChange {
  change: 'same' | 'removed' | 'added';
  tools: string[];
}

/** How the tools of one run of an agent differ from those of its counterpart. */
export interface ToolDiff {
  agent: string | undefined;
  changes: ToolChange[];
}

/** Above this many edits a diff is slow and hard to read, so the whole list is shown as replaced. */
const MAX_EDITS = 1000;
/** An agent run is compared with at most this many others that have the same tools. */
const MAX_CANDIDATES = 100;

/** None if the runs called the same tools in the same order. Each run of an agent has its own order. */
export function diffTools(before: Run, after: Run, names: Record<'before' | 'after', AgentName>): ToolDiff[] {
  const [left, right] = [sequencesOf(before, names.before), sequencesOf(after, names.after)];
  return [...new Set([...left.keys(), ...right.keys()])].flatMap((agent) => {
    const [was, is] = withoutEqualPairs(left.get(agent) ?? [], right.get(agent) ?? []);
    return Array.from({ length: Math.max(was.length, is.length) }, (_, index) => ({
      agent,
      changes: changesOf(...inCommonOrder(was[index] ?? [], is[index] ?? [])),
    })).filter(({ changes }) => changes.some(({ change }) => change !== 'same'));
  });
}

/**
 * By agent, the tool calls of each of its runs. Outside an agent, each trace counts as a run, and all single-call
 * traces count as one.
 */
function sequencesOf({ traces }: Run, nameOf: AgentName): Map<string | undefined, Step[][]> {
  const byAgent = new Map<string | undefined, Map<Span | undefined, Span[]>>();
  for (const { calls, roots } of traces) {
    const root = roots[0]?.span;
    for (const { span, agentRun } of calls) {
      if (roleOf(span) !== 'tool' && roleOf(span) !== 'model') continue;
      const agent = nameOf(agentOf(span));
      const runs = byAgent.get(agent) ?? new Map<Span | undefined, Span[]>();
      const key = (agent === undefined ? undefined : agentRun) ?? (root && roleOf(root) ? undefined : root);
      const spans = runs.get(key) ?? [];
      spans.push(span);
      byAgent.set(agent, runs.set(key, spans));
    }
  }
  return new Map(
    Array.from(byAgent, ([agent, runs]) => [
      agent,
      Array.from(runs.values(), stepsOf).filter((steps) => steps.length > 0),
    ]),
  );
}

/**
 * In microseconds. An SDK that rounds start times down to the millisecond makes consecutive calls seem to overlap by up
 * to 1 ms.
 */
function stepsOf(spans: Span[]): Step[] {
  const stepOf = (span: Span): Step => ({
    name: toolOf(span),
    start: Math.round(span.start * 1e6),
    end: span.end * 1e6,
    turn: 0,
  });
  const [steps = [], models = []] = ['tool', 'model'].map((role) =>
    spans.filter((span) => roleOf(span) === role).map(stepOf),
  );
  const error = steps.every(({ start }) => start % 1000 === 0) ? 1000 : 1;
  for (const step of steps) step.end = Math.max(step.end - error, step.start + 0.5);
  return linked(
    steps.sort((a, b) => a.start - b.start),
    models.map(({ start, end }) => (start + end) / 2).sort((a, b) => a - b),
  );
}

/** Gives each step its turn and its trigger. `modelTimes` has the middle of each model call, in order. */
function linked(steps: Step[], modelTimes: number[]): Step[] {
  const byEnd = steps.toSorted((a, b) => a.end - b.end);
  let [ended, models, turn, lastEnd] = [0, 0, 0, -Infinity];
  for (const step of steps) {
    while ((byEnd[ended]?.end ?? Infinity) <= step.start) ended++;
    while ((modelTimes[models] ?? Infinity) < step.start) if ((modelTimes[models++] as number) > lastEnd) turn++;
    Object.assign(step, { turn, trigger: byEnd[ended - 1] });
    lastEnd = Math.max(lastEnd, step.end);
  }
  return steps;
}

/** Runs of an agent may start in any order, so equal runs are paired first. */
function withoutEqualPairs(before: Step[][], after: Step[][]): [Step[][], Step[][]] {
  const keyOf = (steps: Step[]) => JSON.stringify(steps.map(({ name }) => name).sort());
  const candidates = new Map<string, Step[][]>();
  for (const steps of after.toReversed()) {
    const key = keyOf(steps);
    if (!candidates.get(key)?.push(steps)) candidates.set(key, [steps]);
  }
  const paired = new Set<Step[]>();
  for (const steps of before) {
    const others = candidates.get(keyOf(steps)) ?? [];
    const equal = others.slice(-MAX_CANDIDATES).findLast((other) => {
      const [was, is] = inCommonOrder(steps, other);
      return was.every((name, index) => name === is[index]);
    });
    if (!equal) continue;
    others.splice(others.lastIndexOf(equal), 1);
    paired.add(steps).add(equal);
  }
  return [before.filter((steps) => !paired.has(steps)), after.filter((steps) => !paired.has(steps))];
}

function changesOf(before: string[], after: string[]): ToolChange[] {
  const changes = diffArrays(before, after, { maxEditLength: MAX_EDITS })?.map(
    ({ added, removed, value }): ToolChange => ({
      change: added ? 'added' : removed ? 'removed' : 'same',
      tools: value,
    }),
  );
  const replaced: ToolChange[] = [
    { change: 'removed', tools: before },
    { change: 'added', tools: after },
  ];
  return changes ?? replaced.filter(({ tools }) => tools.length > 0);
}

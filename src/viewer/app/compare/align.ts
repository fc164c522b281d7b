/* Decides which turn of one side is shown next to which turn of the other. */
import type { PageSpan } from '../../../runs/page/data.js';
import { messageText } from '../../../runs/transcript/messages.js';
import { contentOf } from '../state/content.js';
import type { SpanNode } from '../state/run-data.js';
import { agentNameOf, agentRunKeyOf } from '../state/turns.js';

export type Turns = [left: SpanNode | undefined, right: SpanNode | undefined];

/** The turns of one run of an agent. */
type AgentRun = [first: SpanNode, ...later: SpanNode[]];

const questions = new WeakMap<PageSpan, string>();

function questionOf([first]: AgentRun): string {
  const asked = () => contentOf(first).input.findLast(({ role }) => role === 'user') ?? { role: 'user', parts: [] };
  const question = questions.get(first.span) ?? messageText(asked());
  questions.set(first.span, question);
  return question;
}

/** Parallel runs start in any order, so they are matched first by agent and question, then by agent, and last by position. */
const KEYS = [
  (run: AgentRun) => `${agentNameOf(run[0])} ${questionOf(run)}`,
  (run: AgentRun) => `${agentNameOf(run[0])}`,
  () => '',
];

function partnersOf(left: readonly SpanNode[], right: readonly SpanNode[]): Map<SpanNode, SpanNode> {
  const runsIn = (turns: readonly SpanNode[]) => [...Map.groupBy(turns, agentRunKeyOf).values()] as AgentRun[];
  const partners = new Map<SpanNode, SpanNode>();
  let [lefts, rights] = [runsIn(left), runsIn(right)];
  for (const keyOf of KEYS) {
    const waiting = Map.groupBy(rights.toReversed(), keyOf);
    lefts = lefts.filter((run) => {
      const other = waiting.get(keyOf(run))?.pop();
      for (const [at, turn] of run.entries()) if (other?.[at]) partners.set(turn, other[at]);
      return !other;
    });
    const unmatched = new Set([...waiting.values()].flat());
    rights = rights.filter((run) => unmatched.has(run));
  }
  return partners;
}

/** The pairs are in the order of the left side. A turn that only the right side has follows its predecessor there. */
export function alignTurns(left: readonly SpanNode[], right: readonly SpanNode[]): Turns[] {
  const partners = partnersOf(left, right);
  const paired = new Set(partners.values());
  let predecessor: SpanNode | undefined;
  const added = Map.groupBy(right, (turn) => {
    if (paired.has(turn)) predecessor = turn;
    return predecessor;
  });
  const addedAfter = (turn: SpanNode | undefined) =>
    (added.get(turn) ?? []).filter((each) => each !== turn).map((each): Turns => [undefined, each]);
  return [
    ...addedAfter(undefined),
    ...left.flatMap((turn): Turns[] => {
      const partner = partners.get(turn);
      return [[turn, partner], ...(partner ? addedAfter(partner) : [])];
    }),
  ];
}

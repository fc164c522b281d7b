/* Runs the transcript's model in the browser, and only for the turns that are read. */
import type { Call } from '../../../runs/model/calls.js';
import { agentOf, type Span, textIn } from '../../../runs/model/span.js';
import type { PageSpan } from '../../../runs/page/data.js';
import { comparePrompts } from '../../../runs/transcript/changes.js';
import { numberTurns } from '../../../runs/transcript/numbering.js';
import { turnsOf } from '../../../runs/transcript/turns.js';
import type { Change, Turn } from '../../../runs/transcript/types.js';
import { ATTRIBUTE } from '../../../telemetry/names.js';
import { contentOf, entriesOf } from './content.js';
import { type RunData, type SpanNode, subtreeOf } from './run-data.js';

/** Turns are computed in blocks of this size. Each turn looks for its previous turn in its block and the block before. */
const BLOCK = 1000;

interface Chat extends Call {
  node: SpanNode;
}

const modelSpans = new WeakMap<PageSpan, Span>();

function modelSpanOf({ span, trace }: SpanNode): Span {
  const { id: spanId, name, start, seconds, running, failed = false } = span;
  const made = modelSpans.get(span) ?? {
    ...{ traceId: trace.id, spanId, parentSpanId: undefined, name, client: true, start, end: start + seconds },
    ...{ running, failed, statusMessage: undefined, events: [] },
    attributes: Object.fromEntries(entriesOf(trace.run, span.attributes)),
  };
  modelSpans.set(span, made);
  return made;
}

/** The chat calls of a run in the order of their starts, and what has been worked out for them. */
function chatsOf(run: RunData) {
  const list: Chat[] = [];
  for (const { nodes } of run.traces) {
    const agents: (SpanNode | undefined)[] = [];
    for (const node of nodes) {
      const { depth, kind, isTurn } = node.span;
      const agent = agents[depth];
      agents[depth + 1] = kind === 'agent' ? node : agent;
      if (isTurn)
        list.push({ node, span: modelSpanOf(node), around: undefined, agentRun: agent && modelSpanOf(agent) });
    }
  }
  list.sort((a, b) => a.span.start - b.span.start);
  const places = new Map(list.map(({ span }, place) => [span, place]));
  return { list, places, numbers: numberTurns([{ calls: list }]), turns: new Map<Span, Turn>() };
}

/** As `--live-from` counts. A call that a cache or other middleware answered has no number. */
export const turnNumberOf = (node: SpanNode): number | undefined =>
  node.span.isTurn ? node.trace.run.derived(chatsOf).numbers.get(modelSpanOf(node)) : undefined;

export const turnLabelOf = (node: SpanNode): string => `Turn ${turnNumberOf(node) ?? 'without a number'}`;

export const allTurns = (run: RunData): SpanNode[] => run.derived(chatsOf).list.map(({ node }) => node);

export const turnsBelow = (node: SpanNode): SpanNode[] =>
  subtreeOf(node)
    .filter(({ span }) => span.isTurn)
    .sort((a, b) => a.span.start - b.span.start);

export const agentNameOf = (node: SpanNode): string | undefined => agentOf(modelSpanOf(node));

/** In a script with no agent, each call is a separate trace, and they all get the same key. */
const runKeyOf = ({ span, agentRun, node }: Chat): string => agentRun?.spanId ?? (node.parent ? span.traceId : '');

/** Equal for the turns of one run of an agent. */
export function agentRunKeyOf(node: SpanNode): string {
  const { list, places } = node.trace.run.derived(chatsOf);
  return runKeyOf(list[places.get(modelSpanOf(node)) ?? -1] as Chat);
}

function conversationKeyOf(chat: Chat): string {
  const id = [chat.span, chat.agentRun]
    .map((each) => textIn(each?.attributes ?? {}, ATTRIBUTE.conversationId))
    .find(Boolean);
  return id ? `id ${id}` : runKeyOf(chat);
}

/** The turns that have this turn's conversation id, or else its agent's run, or else its trace. */
export function conversationOf(node: SpanNode): SpanNode[] {
  const { list, places } = node.trace.run.derived(chatsOf);
  const own = list[places.get(modelSpanOf(node)) ?? -1];
  const key = own && conversationKeyOf(own);
  return list.filter((chat) => conversationKeyOf(chat) === key).map((chat) => chat.node);
}

export interface ReadTurn {
  turn: Turn;
  /** The turn that `changes` are counted from. */
  since: SpanNode | undefined;
  changes: Change[];
}

/** Takes a span that is a turn. */
export function readTurn(node: SpanNode): ReadTurn {
  const { list, places, turns } = node.trace.run.derived(chatsOf);
  const chatOf = (span: Span) => list[places.get(span) ?? -1] as Chat;
  const span = modelSpanOf(node);
  const place = places.get(span) ?? 0;
  if (!turns.has(span)) {
    const start = place - (place % BLOCK);
    const from = Math.max(start - BLOCK, 0);
    const calls = list.slice(from, start + BLOCK);
    const block = turnsOf([{ calls }], { read: (each) => contentOf(chatOf(each).node) });
    for (const turn of block.slice(start - from)) turns.set(turn.span, turn);
  }
  const turn = turns.get(span) as Turn;
  if (turn.changes.length > 0 || !node.span.notes.some(({ isCacheMiss }) => isCacheMiss)) {
    return { turn, since: turn.previous && chatOf(turn.previous.span).node, changes: turn.changes };
  }
  // A new conversation can miss the provider's cache too, if its prompt differs from the agent's last conversation.
  const since = turn.previous
    ? chatOf(turn.previous.span).node
    : list.slice(0, place).findLast((chat) => agentOf(chat.span) === agentOf(span) && chat.node.span.content)?.node;
  const changes = since ? comparePrompts(contentOf(since), turn).filter(({ subject }) => subject !== 'message') : [];
  return { turn, since, changes };
}

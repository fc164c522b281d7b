import type { Attributes, Span } from '@opentelemetry/api';
import type { RunningAgent } from '../../core/subject.js';
import { shared } from '../../core/util/shared.js';
import { ATTRIBUTE } from '../names.js';
import { add } from './attributes.js';

interface Totals {
  attributes: Attributes;
  openCalls: number;
  onSettled?: () => void;
}

const totals = shared('agent-totals', () => new WeakMap<RunningAgent, Totals>());
const agents = shared('agent-spans', () => new WeakMap<Span, RunningAgent>());

/**
 * Counts a model call towards its agent and the agent's ancestors. Call the result once, with the call's final
 * attributes.
 */
export function countTowards(agent: RunningAgent): (call: Attributes | undefined) => void {
  const all: Totals[] = [];
  for (let each: RunningAgent | undefined = agent; each; each = each.parent) {
    const own = totals.get(each) ?? { attributes: {}, openCalls: 0 };
    totals.set(each, own);
    own.openCalls++;
    all.push(own);
  }
  return (call) => {
    for (const own of all) {
      if (call?.[ATTRIBUTE.unread]) add(own.attributes, ATTRIBUTE.totalUnreadCalls, 1);
      else if (call) addCall(own.attributes, call);
      if (--own.openCalls === 0) own.onSettled?.();
    }
  };
}

function addCall(sums: Attributes, call: Attributes): void {
  const hasTokens = ATTRIBUTE.inputTokens in call || ATTRIBUTE.outputTokens in call;
  const wasServed = hasTokens || (call[ATTRIBUTE.source] === 'provider' && call[ATTRIBUTE.outcome] !== 'error');
  add(sums, ATTRIBUTE.totalModelCalls, 1);
  add(sums, ATTRIBUTE.totalInputTokens, call[ATTRIBUTE.inputTokens]);
  add(sums, ATTRIBUTE.totalOutputTokens, call[ATTRIBUTE.outputTokens]);
  add(sums, ATTRIBUTE.totalCost, call[ATTRIBUTE.cost]);
  add(sums, ATTRIBUTE.totalSaved, call[ATTRIBUTE.costSaved]);
  if (call[ATTRIBUTE.usageEstimated]) sums[ATTRIBUTE.usageEstimated] = true;
  if (call[ATTRIBUTE.costPartial]) add(sums, ATTRIBUTE.totalPartialCalls, 1);
  if (wasServed && !(ATTRIBUTE.cost in call)) add(sums, ATTRIBUTE.totalUnpricedCalls, 1);
}

export function setAgentOfSpan(span: Span, agent: RunningAgent): void {
  agents.set(span, agent);
}

/** The totals for an agent's span that must end now. A call that is still running has no known cost. */
export function totalsSoFar(span: Span): Attributes {
  const agent = agents.get(span);
  const own = agent && totals.get(agent);
  const sums = { ...own?.attributes };
  if (own?.openCalls) {
    add(sums, ATTRIBUTE.totalModelCalls, own.openCalls);
    add(sums, ATTRIBUTE.totalUnpricedCalls, own.openCalls);
  }
  return sums;
}

export function hasOpenCalls(agent: RunningAgent): boolean {
  return Boolean(totals.get(agent)?.openCalls);
}

/** Waits for model calls that outlive the run, such as a stream that the agent returned. */
export function whenTotalled(agent: RunningAgent, then: (totals: Attributes) => void): void {
  const own = totals.get(agent);
  if (!own?.openCalls) {
    then(own?.attributes ?? {});
    return;
  }
  own.onSettled = () => {
    own.onSettled = undefined;
    then(own.attributes);
  };
}

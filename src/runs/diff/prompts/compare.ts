/* An agent's prompts are compared as sets, so neither the order nor the number of its calls counts as a change. */
import { counted } from '../../format.js';
import type { Run } from '../../model/run.js';
import { unreadDoubt } from '../doubts.js';
import type { AgentName } from '../inferred-agents.js';
import { changesOf, type PartChange } from './changes.js';
import { promptsOf, type RunPrompts, type SavedPrompt } from './read.js';

export interface PromptDiff {
  agent: string | undefined;
  /** A prompt that only one run has is compared with the agent's most similar one in the other run, if it has any. */
  prompt: 'changed' | 'added' | 'removed';
  changes: PartChange[];
}

export interface PromptComparison {
  diffs: PromptDiff[];
  /** Why there may be changes that are not listed. */
  doubt: string | undefined;
}

/** A prompt is compared with at most this many others. */
const MAX_CANDIDATES = 100;
const NOTHING: SavedPrompt = new Map();

export function diffPrompts(before: Run, after: Run, names: Record<'before' | 'after', AgentName>): PromptComparison {
  const [was, is] = [promptsOf(before, names.before), promptsOf(after, names.after)];
  // A prompt that looks new may belong to a call that has no hashes.
  const agents = [...new Set([...was.byAgent.keys(), ...is.byAgent.keys()])].filter((agent) =>
    [was, is].every((run) => !run.unknownAgents.has(agent) && (run.byAgent.size > 0 || run.unknownCalls === 0)),
  );
  const diffs = agents.sort().flatMap((agent) => {
    const all = diffsOf(agent, was.byAgent.get(agent) ?? new Map(), is.byAgent.get(agent) ?? new Map());
    // One edit shows in each prompt that has the edited part.
    return [...new Map(all.map((diff) => [JSON.stringify(diff), diff])).values()];
  });
  return { diffs, doubt: doubtOf('before', before, was) ?? doubtOf('after', after, is) };
}

function doubtOf(side: string, run: Run, { unknownCalls, byAgent, hasUnknownReplays }: RunPrompts): string | undefined {
  const unread = unreadDoubt(run);
  if (unknownCalls === 0) return unread && `the run ${side} ${unread}`;
  const replayAdvice = hasUnknownReplays
    ? '. A call inside a replayed tool has none, so save the run while it is recorded'
    : '';
  const advice = byAgent.size === 0 ? '. Save it again with spanchain run, with findings on' : replayAdvice;
  return `the run ${side} has ${counted(unknownCalls, 'call')} with no prompt hashes${advice}`;
}

type Prompts = Map<string, SavedPrompt>;

/** Sorted by outline, so that the order does not depend on timing. */
const sorted = (prompts: Prompts, except?: Prompts) =>
  [...prompts.keys()].sort().flatMap((outline) => (except?.has(outline) ? [] : (prompts.get(outline) ?? [])));

function diffsOf(agent: string | undefined, before: Prompts, after: Prompts): PromptDiff[] {
  const [gone, come] = [sorted(before, after), sorted(after, before)];
  const pairs = gone
    .flatMap((was, index) => {
      const from = Math.max(0, Math.min(index - MAX_CANDIDATES / 2, come.length - MAX_CANDIDATES));
      return come.slice(from, from + MAX_CANDIDATES).map((is) => ({ was, is, distance: distanceOf(was, is) }));
    })
    .sort((a, b) => a.distance - b.distance);
  const paired = new Set<SavedPrompt>();
  const diffs: PromptDiff[] = [];
  for (const { was, is } of pairs) {
    if (paired.has(was) || paired.has(is)) continue;
    paired.add(was).add(is);
    diffs.push({ agent, prompt: 'changed', changes: changesOf(was, is) });
  }
  const [old, now] = [sorted(before).slice(0, MAX_CANDIDATES), sorted(after).slice(0, MAX_CANDIDATES)];
  for (const is of come) {
    if (!paired.has(is)) diffs.push({ agent, prompt: 'added', changes: changesOf(nearest(is, old), is) });
  }
  for (const was of gone) {
    if (!paired.has(was)) diffs.push({ agent, prompt: 'removed', changes: changesOf(was, nearest(was, now)) });
  }
  return diffs;
}

function nearest(prompt: SavedPrompt, others: SavedPrompt[]): SavedPrompt {
  const distances = others.map((other) => distanceOf(prompt, other));
  return others[distances.indexOf(Math.min(...distances))] ?? NOTHING;
}

/** Each part that differs adds 1, and up to 1 more by how much its size differs. */
function distanceOf(a: SavedPrompt, b: SavedPrompt): number {
  let distance = 0;
  for (const [key, { hashes, characters }] of a) {
    const other = b.get(key);
    if (!other) distance += 2;
    else if (other.hashes !== hashes) {
      distance += 1 + Math.abs(characters - other.characters) / Math.max(characters, other.characters, 1);
    }
  }
  for (const key of b.keys()) if (!a.has(key)) distance += 2;
  return distance;
}

/* The different prompts of each agent of a saved run. */
import { parseJson } from '../../../core/util/text.js';
import type { OutlineItem } from '../../../telemetry/findings/prompt/attributes.js';
import { ATTRIBUTE, PART_KINDS, type PartKind } from '../../../telemetry/names.js';
import type { Run } from '../../model/run.js';
import { agentOf, isTurn, roleOf, textIn } from '../../model/span.js';
import type { AgentName } from '../inferred-agents.js';

/** The attributes that a run must be read with. */
export const PROMPT_ATTRIBUTES = [ATTRIBUTE.promptOutline, ATTRIBUTE.promptTexts];

export interface SavedPart {
  kind: PartKind;
  name: string;
  hashes: string;
  characters: number;
  /** Set for the model, and for settings that are not content. */
  value: string | undefined;
  /** Present if content was captured. */
  text?: string;
}

/** By kind and name. */
export type SavedPrompt = Map<string, SavedPart>;

export interface RunPrompts {
  /** Each agent's prompts, keyed by outline. */
  byAgent: Map<string | undefined, Map<string, SavedPrompt>>;
  /** The number of chat calls without a readable outline, and their agents. */
  unknownCalls: number;
  unknownAgents: Set<string | undefined>;
  /** Whether one of those was replayed, as the calls inside a replayed tool are. */
  hasUnknownReplays?: boolean;
}

export function promptsOf({ traces }: Run, nameOf: AgentName): RunPrompts {
  const found: RunPrompts = { byAgent: new Map(), unknownCalls: 0, unknownAgents: new Set() };
  // A prompt's text is on only one span per trace, which may belong to another agent.
  const known = new Map<string, SavedPrompt | undefined>();
  for (const { span } of traces.flatMap(({ calls }) => calls)) {
    if (roleOf(span) !== 'model' || !isTurn(span)) continue;
    const agent = nameOf(agentOf(span));
    const outline = textIn(span.attributes, ATTRIBUTE.promptOutline) ?? '';
    if (!known.has(outline)) known.set(outline, promptIn(outline));
    const prompt = known.get(outline);
    if (!prompt) {
      found.unknownCalls++;
      found.unknownAgents.add(agent);
      found.hasUnknownReplays ||= span.attributes[ATTRIBUTE.source] === 'replay';
      continue;
    }
    addTexts(prompt, textIn(span.attributes, ATTRIBUTE.promptTexts));
    found.byAgent.set(agent, (found.byAgent.get(agent) ?? new Map()).set(outline, prompt));
  }
  return found;
}

function isItem(item: unknown): item is OutlineItem {
  if (!Array.isArray(item)) return false;
  const [kind, name, hashes, characters, value = ''] = item;
  const hasTexts = [name, hashes, value].every((each) => typeof each === 'string');
  return PART_KINDS.includes(kind) && hasTexts && Number.isFinite(characters);
}

function promptIn(outline: string): SavedPrompt | undefined {
  const items = parseJson(outline);
  if (!Array.isArray(items) || !items.every(isItem)) return undefined;
  return new Map(
    items.map(([kind, name, hashes, characters, value]) => [
      `${kind} ${name}`,
      { kind, name, hashes, characters, value },
    ]),
  );
}

function addTexts(prompt: SavedPrompt, json: string | undefined): void {
  const texts = json && parseJson(json);
  if (!Array.isArray(texts)) return;
  for (const [index, part] of [...prompt.values()].entries()) {
    if (typeof texts[index] === 'string') part.text ??= texts[index];
  }
}

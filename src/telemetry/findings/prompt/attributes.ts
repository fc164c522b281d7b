/* Puts a call's prompt on its span: as hashes and sizes, and as text if content is captured. */
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Call } from '../../../call/call.js';
import { isSideOperation } from '../../../core/subject.js';
import type { CallContext } from '../../../core/types.js';
import { firstCharacters } from '../../../core/util/text.js';
import { ATTRIBUTE, PART_KINDS, type PartKind } from '../../names.js';
import { type PromptPart, partsOf } from './parts.js';
import { partText, valueText, withoutVolatileValues } from './text.js';

/** One item of `spanchain.prompt.outline`. `hashes` has one hash per value of the part, separated by dots. */
export type OutlineItem = [kind: PartKind, name: string, hashes: string, characters: number, value?: string];

/** The part of `ContentCapture` that this file needs. */
export interface TextCapture {
  ofTexts(write: (redact: (text: string) => string) => string[]): string;
}

const MAX_NAMES: Record<PartKind, number> = { model: 1, system: 1, setting: 32, tool: 128 };
const LONGEST = { name: 64, value: 128 };
const OTHERS = '(others)';

/** The prompts whose text has already been written to a trace. */
const written = new LRUCache<string, true>({ max: 1000 });

const hashOf = (text: string) => text && createHash('sha256').update(text).digest('base64url').slice(0, 8);

export function describePrompt(call: Call, given: CallContext, content: TextCapture | undefined): void {
  const { subject, scope, telemetry } = call;
  const { span } = telemetry;
  if (subject.kind !== 'model' || isSideOperation(subject.operation) || !span?.isRecording()) return;
  const ctx = call.stored?.ctx ?? call.attempts.at(-1)?.ctx ?? given;
  const adapter = call.adapterFor(ctx);
  const prompt = adapter.prompt(ctx, Infinity);
  // We do not read this format's messages, so we would miss its system prompt.
  if (prompt.messages.length === 0 && !prompt.isPartial) return;

  const previousId = prompt.settings?.previous_response_id ?? prompt.settings?.previous_interaction_id;
  if (typeof previousId === 'string') span.setAttribute(ATTRIBUTE.previousResponseId, previousId);

  const parts = partsOf(prompt, adapter.config(ctx));
  const groups = PART_KINDS.flatMap((kind) => groupsOf(kind, parts));
  const outline = JSON.stringify(groups.map(itemOf));
  span.setAttribute(ATTRIBUTE.promptOutline, outline);

  const { traceId, spanId } = span.spanContext();
  scope.capture?.prompts?.set(
    spanId,
    parts.map((part) => ({
      kind: part.kind,
      name: withoutVolatileValues(part.name),
      text: partText(part, telemetry.redact),
    })),
  );
  if (!content) return;
  const key = traceId + hashOf(outline);
  if (written.has(key)) return;
  const texts = content.ofTexts((redact) =>
    groups.map((group) => group.parts.map((part) => partText(part, redact)).join('\n')),
  );
  span.setAttribute(ATTRIBUTE.promptTexts, texts);
  written.set(key, true);
}

/** Parts that share one outline item, because they have the same name or exceed the limit on names. */
interface Group {
  kind: PartKind;
  name: string;
  parts: PromptPart[];
}

/** Sorted by name, since tools that come from several servers may be listed in any order. */
function groupsOf(kind: PartKind, all: PromptPart[]): Group[] {
  const groups = new Map<string, Group>();
  const ofKind = all.filter((part) => part.kind === kind);
  for (const part of ofKind.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name))) {
    const own = firstCharacters(withoutVolatileValues(part.name), LONGEST.name);
    const name = groups.has(own) || groups.size < MAX_NAMES[kind] ? own : OTHERS;
    if (!groups.get(name)?.parts.push(part)) groups.set(name, { kind, name, parts: [part] });
  }
  return [...groups.values()];
}

function itemOf({ kind, name, parts }: Group): OutlineItem {
  const [first] = parts as [PromptPart];
  // If the item's name is not the part's own, hash the part's name too, so that a rename is detected.
  const hiddenName = (part: PromptPart) => (part.name === name ? '' : withoutVolatileValues(part.name));
  const texts = first.values.map((_, index) =>
    parts
      .map((part) => (index === 0 ? hiddenName(part) : '') + valueText(part.values[index]))
      .sort()
      .join(''),
  );
  const item: OutlineItem = [kind, name, texts.map(hashOf).join('.'), name.length + texts.join('').length];
  if (parts.every(({ isPublic }) => isPublic)) item.push(firstCharacters(texts.join(''), LONGEST.value));
  return item;
}

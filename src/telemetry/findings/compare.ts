/* Finds the earlier request that a new one follows on from, and the first place where the two differ. */
import type { SentRequest } from './history.js';
import { type Outline, type Section, sizeOf } from './outline.js';
import { areAlike } from './system-print.js';

export interface Comparison {
  before: SentRequest;
  /** True if the new request continues the same conversation. Otherwise the two only share a prompt. */
  continues: boolean;
  /** The first place where they differ. Undefined if the new request only appends to the old one. */
  where: string | undefined;
  /** In characters: the shared prefix before that place, and the unchanged content that is sent again after it. */
  common: number;
  resent: number;
}

const hashesOf = (sections: readonly Section[]) => new Set(sections.map(({ hash }) => hash));
const sharedSize = (sections: readonly Section[], hashes: Set<number>) =>
  sizeOf(sections.filter(({ hash }) => hashes.has(hash)));

/** Whether two sections have about the same length, as they do after a small edit. */
const haveSimilarLength = (a: Section | undefined, b: Section | undefined) =>
  a !== undefined && b !== undefined && Math.abs(a.size - b.size) <= a.size / 10;

/**
 * The most similar request that had been answered when this one was sent. Later ones cannot be in the provider's cache.
 */
export function closestTo(now: SentRequest, threads: readonly SentRequest[]): Comparison | undefined {
  const hashes = hashesOf(now.outline.messages);
  let best: { before: SentRequest; continues: boolean; difference: Difference; score: number } | undefined;
  for (const before of threads) {
    if (before.endedAt > now.startedAt || before.provider !== now.provider) continue;
    if (best && areEqual(best.before, before)) continue;
    const continues = isContinued(before.outline, now.outline, hashes);
    const isSamePrompt = continues
      ? areAlike(before.system, now.system)
      : before.system.hashWithoutTimestamps === now.system.hashWithoutTimestamps;
    if (!isSamePrompt) continue;
    const difference = differenceOf(before, now);
    const score = (continues ? sharedSize(before.outline.messages, hashes) * now.outline.size : 0) + difference.common;
    if (!best || score > best.score) best = { before, continues, difference, score };
  }
  if (!best) return undefined;
  const { before, continues, difference } = best;
  const { where, common } = difference;
  return { before, continues, where, common, resent: where ? resentFrom(difference, before.outline, now.outline) : 0 };
}

const areEqual = (a: SentRequest, b: SentRequest) =>
  a.outline.hash === b.outline.hash && a.model === b.model && !changedSetting(a.outline, b.outline);

/**
 * Whether the new request adds something after the last message of `before`, or after a slightly edited copy of it.
 * Shared messages are not enough: separate requests with the same instruction or examples share messages too.
 */
function isContinued({ messages }: Outline, now: Outline, hashes: Set<number>): boolean {
  const last = messages.at(-1);
  if (!last) return false;
  const isLonger = now.messages.length > messages.length;
  if (hashes.has(last.hash)) return isLonger || now.messages.at(-1)?.hash !== last.hash;
  if (!isLonger || messages.length === 1 || !haveSimilarLength(last, now.messages[messages.length - 1])) return false;
  return messages.every((message) => message === last || hashes.has(message.hash));
}

const LEVELS = ['tools', 'system', 'messages'] as const;

interface Difference extends Pick<Comparison, 'where' | 'common'> {
  /** The position of the difference: an index into `LEVELS`, and an index into that level's list. */
  level: number;
  index: number;
}

function differenceOf(before: SentRequest, now: SentRequest): Difference {
  const [old, outline] = [before.outline, now.outline];
  let common = 0;
  if (before.model !== now.model) return { where: 'model', common, level: 0, index: 0 };
  for (const [level, name] of LEVELS.entries()) {
    const setting = name === 'messages' && changedSetting(old, outline);
    if (setting) return { where: setting, common, level, index: 0 };
    const [earlier, sections] = [old[name], outline[name]];
    const count = name === 'messages' ? earlier.length : Math.max(earlier.length, sections.length);
    for (let index = 0; index < count; index++) {
      const section = sections[index];
      if (!section || section.hash !== earlier[index]?.hash) {
        const at = name === 'messages' ? outline.firstIndex + index : index;
        return { where: name === 'system' ? name : `${name}[${at}]`, common, level, index };
      }
      common += section.size;
    }
  }
  return { where: undefined, common, level: LEVELS.length, index: 0 };
}

/**
 * The size of what could have come from the cache: unchanged sections, and edited sections of about the same length.
 */
function resentFrom({ level, index }: Difference, old: Outline, outline: Outline): number {
  const known = hashesOf(LEVELS.flatMap((name) => old[name]));
  const isResent = (name: (typeof LEVELS)[number]) => (section: Section, at: number) =>
    known.has(section.hash) ||
    (at < old[name].length && (name !== 'messages' || at === index) && haveSimilarLength(old[name][at], section));
  const rest = LEVELS.slice(level).map((name, depth) =>
    outline[name].filter(isResent(name)).slice(depth === 0 ? index : 0),
  );
  return sizeOf(rest.flat());
}

function changedSetting({ settings: old }: Outline, { settings }: Outline): string | undefined {
  return [...old.keys(), ...settings.keys()].find((name) => old.get(name) !== settings.get(name));
}

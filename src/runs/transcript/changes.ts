/* Finds what is new in a turn, and what it changed in the text that the previous turn sent. */
import { diffArrays } from 'diff';
import { commonEnds } from './highlight.js';
import { isSameButCut, Keys } from './keys.js';
import { cutAt, messageText, toolText } from './messages.js';
import type { Link } from './previous-turn.js';
import {
  bareText,
  findAnswer,
  isSamePart,
  type Placed,
  type Prompt,
  placedIn,
  promptOf,
  sameStart,
  spokenParts,
} from './prompt.js';
import type { Change, Content, Message, Part, Turn } from './types.js';

/** Above this many edits an exact alignment is slow, so messages are paired by similarity only. */
const MAX_EDITS = 100;
/** How far ahead a removed message is looked for among the inserted ones. */
const LOOK_AHEAD = 20;

type KeyOf = (message: Message) => number;
type Pair = [before: Placed | undefined, after: Placed | undefined];

export function compare(prompt: Prompt, { earlier, history }: Link, keys: Keys): Pick<Turn, 'added' | 'changes'> {
  const { turn, conversation } = prompt;
  const system = alignByPlace(placedIn(earlier.turn, earlier.system), placedIn(turn, prompt.system));
  // The provider keeps a system message with the rest of the history.
  const systemPairs = history === 'provider' ? system.filter(([, after]) => after) : system;
  const changes = [...changesOf('system', systemPairs, prompt, earlier), ...toolChanges(earlier.turn, turn)];
  if (history !== 'resent') return { added: conversation, changes };

  const answer = findAnswer(prompt, earlier.turn, keys);
  const end = answer?.from ?? conversation.length;
  const same = sameStart(prompt, earlier, end);
  const pairs = align(
    placedIn(earlier.turn, earlier.conversation.slice(same)),
    placedIn(turn, conversation.slice(same, end)),
    keysFor(prompt, earlier, keys),
    answer !== undefined,
  );
  // Without the previous answer to mark the end of the history, what follows the last known message is new.
  const known = answer ? pairs.length : pairs.findLastIndex(([before, after]) => before && after) + 1;
  const added = answer ? conversation.slice(answer.to) : pairs.slice(known).flatMap(([, after]) => after?.index ?? []);
  const old = pairs.filter(([before], at) => at < known || before);
  const edits = answer
    ? answerChanges(placedIn(turn, conversation.slice(answer.from, answer.to)), earlier.turn, keys)
    : [];
  return { added, changes: [...changes, ...changesOf('message', old, prompt, earlier), ...edits] };
}

/** How the prompt of one call differs from that of any other, such as the same turn of another run. */
export function comparePrompts(before: Content, after: Content): Change[] {
  const [earlier, prompt, keys] = [promptOf(before), promptOf(after), new Keys()];
  const system = alignByPlace(placedIn(before, earlier.system), placedIn(after, prompt.system));
  const messages = align(
    placedIn(before, earlier.conversation),
    placedIn(after, prompt.conversation),
    keysFor(prompt, earlier, keys),
    true,
  );
  return [
    ...changesOf('system', system, prompt, earlier),
    ...toolChanges(before, after),
    ...changesOf('message', messages, prompt, earlier),
  ];
}

/** A message that one of the two files lacks may well have been sent, so a gap hides removals or insertions. */
function changesOf(subject: Change['subject'], pairs: Pair[], prompt: Prompt, earlier: Prompt): Change[] {
  return pairs.flatMap(([before, after]) => {
    if (before && after ? isUnchanged(before.message, after.message) : (before ? prompt : earlier).hasGap) return [];
    return {
      type: before && after ? 'edited' : before ? 'removed' : 'inserted',
      subject,
      index: after?.index,
      previousIndex: before?.index,
      name: (after ?? before)?.message.role ?? '',
      before: before ? textOf(before.message) : '',
      after: after ? textOf(after.message) : '',
    };
  });
}

const texts = new WeakMap<Message, string>();

/** A message that is edited on every turn would otherwise be copied each time. */
function textOf(message: Message): string {
  const text = texts.get(message) ?? messageText(message);
  texts.set(message, text);
  return text;
}

function isUnchanged(before: Message, after: Message): boolean {
  const isSame = (part: Part, other?: Part) => other && (part.text === other.text || isSameButCut(part, other));
  if (before === after || textOf(before) === textOf(after)) return true;
  return before.parts.length === after.parts.length && before.parts.every((part, at) => isSame(part, after.parts[at]));
}

function answerChanges(sent: Placed[], earlier: Content, keys: Keys): Change[] {
  const parts = spokenParts(sent.map(({ message }) => message));
  const isAmong = (list: Part[]) => (part: Part) => list.some((each) => isSamePart(each, part, keys));
  const alternatives = earlier.output.map((message) => spokenParts([message]));
  const joined = (list: Part[]) => messageText({ role: 'assistant', parts: list });
  const hasReference = sent.some(({ message }) => message.parts.some(({ type }) => type === 'reference'));
  // The provider's own calls and their results are often not sent back.
  const needed = (said: Part[]) =>
    said.filter(
      ({ type, id }) =>
        type === 'text' || (type === 'call' && !said.some((each) => each.type === 'result' && each.id === id)),
    );
  const isFaithful = (said: Part[]) => {
    const hasSameText = bareText(said) === bareText(parts);
    const differing = (list: Part[]) => list.filter(({ type }) => !(hasSameText && type === 'text'));
    // A reference may stand for any part of the answer.
    return differing(parts).every(isAmong(said)) && (hasReference || differing(needed(said)).every(isAmong(parts)));
  };
  if (alternatives.some(isFaithful)) return [];
  const [before, after] = [joined(alternatives[0] ?? []), joined(parts)];
  return [{ type: 'edited', subject: 'answer', index: sent.at(-1)?.index, name: 'assistant', before, after }];
}

const alignByPlace = (before: Placed[], after: Placed[]): Pair[] =>
  Array.from({ length: Math.max(before.length, after.length) }, (_, at) => [before[at], after[at]]);

/** The ids of tool calls change when a fallback translates them, or when they are made up from a call's position. */
const keysFor = (prompt: Prompt, earlier: Prompt, keys: Keys): KeyOf[] => [
  prompt.hasCut || earlier.hasCut ? keys.loose : keys.exact,
  keys.withoutIds,
];

/**
 * Aligns by the first key, and what that leaves unmatched by the next.
 * `isHistory` means that `after` has no new message, so a message in the position of another is an edit of it.
 */
function align(before: Placed[], after: Placed[], [keyOf, ...laterKeys]: KeyOf[], isHistory: boolean): Pair[] {
  if (!keyOf || before.length === 0 || after.length === 0) return pairEdits(before, after, isHistory);
  const keysOf = (list: Placed[]) => list.map(({ message }) => keyOf(message));
  const runs = diffArrays(keysOf(before), keysOf(after), { maxEditLength: MAX_EDITS });
  if (!runs) return alignGreedily(before, after, keyOf, isHistory);
  const pairs: Pair[][] = [];
  let [from, to, matchedFrom, matchedTo] = [0, 0, 0, 0];
  for (const { count, added, removed } of runs) {
    if (!added && !removed) {
      pairs.push(align(before.slice(matchedFrom, from), after.slice(matchedTo, to), laterKeys, true));
      pairs.push(alignByPlace(before.slice(from, from + count), after.slice(to, to + count)));
      [matchedFrom, matchedTo] = [from + count, to + count];
    }
    if (!added) from += count;
    if (!removed) to += count;
  }
  return [...pairs.flat(), ...align(before.slice(matchedFrom), after.slice(matchedTo), laterKeys, isHistory)];
}

/** Anchors on the messages that `before` has only once, in one pass. */
function alignGreedily(before: Placed[], after: Placed[], keyOf: KeyOf, isHistory: boolean): Pair[] {
  const places = new Map<number, number>();
  for (const [at, { message }] of before.entries()) places.set(keyOf(message), places.has(keyOf(message)) ? -1 : at);
  const pairs: Pair[][] = [];
  let [from, to] = [0, 0];
  for (const [at, placed] of after.entries()) {
    const place = places.get(keyOf(placed.message)) ?? -1;
    if (place < from) continue;
    pairs.push(pairEdits(before.slice(from, place), after.slice(to, at), true), [[before[place], placed]]);
    [from, to] = [place + 1, at + 1];
  }
  return [...pairs.flat(), ...pairEdits(before.slice(from), after.slice(to), isHistory)];
}

/** Distinguishes edited messages from unrelated removals and insertions. */
function pairEdits(removed: Placed[], inserted: Placed[], isHistory: boolean): Pair[] {
  const shapeOf = ({ message }: Placed) => `${message.role} ${message.parts.map(({ id }) => id ?? '').join('')}`;
  const isInPlace =
    removed.length === inserted.length &&
    removed.every((each, at) => shapeOf(each) === shapeOf(inserted[at] as Placed));
  if (isHistory && isInPlace) return alignByPlace(removed, inserted);
  const pairs: Pair[] = [];
  let next = 0;
  for (const before of removed) {
    const hasId = before.message.parts.some(({ id }) => id);
    const skipped = inserted
      .slice(next, next + LOOK_AHEAD)
      .findIndex((after) => shapeOf(after) === shapeOf(before) && (hasId || isAlike(before.message, after.message)));
    for (let count = 0; count < skipped; count++) pairs.push([undefined, inserted[next++]]);
    pairs.push([before, skipped < 0 ? undefined : inserted[next++]]);
  }
  return [...pairs, ...inserted.slice(next).map((after): Pair => [undefined, after])];
}

function isAlike(before: Message, after: Message): boolean {
  const [was, is] = [textOf(before), textOf(after)];
  const { start, end } = commonEnds(was, is);
  return start + end >= Math.min(was.length, is.length) / 2;
}

function toolChanges(earlier: Content, turn: Content): Change[] {
  const [was, is] = [earlier.tools, turn.tools];
  if (was.length === is.length && was.every((tool, at) => tool === is[at])) return [];
  const [before, after] = [was, is].map((tools) => new Map(tools.map((tool) => [tool.name, toolText(tool)]))) as [
    Map<string, string>,
    Map<string, string>,
  ];
  const changes: Change[] = [];
  for (const name of new Set([...before.keys(), ...after.keys()])) {
    const [old, now] = [before.get(name), after.get(name)];
    const type = old === undefined ? 'inserted' : now === undefined ? 'removed' : 'edited';
    const isUnknown =
      type === 'edited' ? cutAt(`${old}${now}`) >= 0 : (type === 'removed' ? turn : earlier).toolGaps.length > 0;
    if (old !== now && !isUnknown) changes.push({ type, subject: 'tool', name, before: old ?? '', after: now ?? '' });
  }
  const order = (of: typeof before, other: typeof before) =>
    [...of.keys()].filter((name) => other.has(name)).join(', ');
  if (order(before, after) !== order(after, before)) {
    changes.push({
      type: 'edited',
      subject: 'tool order',
      name: '',
      before: order(before, after),
      after: order(after, before),
    });
  }
  return changes;
}

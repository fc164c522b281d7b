/* A turn's input, sorted for comparison with other turns. */
import { isCut, isSameButCut, type Keys } from './keys.js';
import { isSystem } from './messages.js';
import type { Content, Message, Part } from './types.js';

/** A message and its index in the turn's `input`. */
export interface Placed {
  message: Message;
  index: number;
}

export interface Prompt<Of extends Content = Content> {
  turn: Of;
  /** The system messages at the start. */
  system: number[];
  /** The indexes of the other messages, without the gaps. */
  conversation: number[];
  /** The last runs of assistant messages in `conversation`, latest first. One of them may be the previous answer. */
  answers: Range[];
  hasGap: boolean;
  hasCut: boolean;
}

export interface Range {
  from: number;
  to: number;
}

export function promptOf<Of extends Content>(turn: Of): Prompt<Of> {
  const prompt: Prompt<Of> = { turn, system: [], conversation: [], answers: [], hasGap: false, hasCut: false };
  const { system, conversation, answers } = prompt;
  for (let index = 0; index < turn.input.length; index++) {
    const message = turn.input[index] as Message;
    if (message.role === 'gap') prompt.hasGap = true;
    else (isSystem(message) && conversation.length === 0 ? system : conversation).push(index);
    prompt.hasCut ||= isCut(message);
  }
  // A request may end with the first words of the answer, and then the previous answer is the run before that.
  const isAssistant = (at: number) => turn.input[conversation[at] ?? -1]?.role === 'assistant';
  const wanted = isAssistant(conversation.length - 1) ? 2 : 1;
  for (let to = conversation.length; to > 0 && answers.length < wanted; to--) {
    if (!isAssistant(to - 1)) continue;
    let from = to - 1;
    while (isAssistant(from - 1)) from--;
    answers.push({ from, to });
    to = from + 1;
  }
  return prompt;
}

/** How many messages two conversations share at their start, up to `most`. */
export function sameStart(one: Prompt, other: Prompt, most: number): number {
  const end = Math.min(most, other.conversation.length);
  let count = 0;
  while (
    count < end &&
    one.turn.input[one.conversation[count] as number] === other.turn.input[other.conversation[count] as number]
  ) {
    count++;
  }
  return count;
}

export const placedIn = ({ input }: Content, places: readonly number[]): Placed[] =>
  places.map((index) => ({ message: input[index] as Message, index }));

/** Reasoning is left out, because most APIs either do not accept it back or accept it in another form. */
export const spokenParts = (messages: readonly Message[]): Part[] =>
  messages.flatMap(({ parts }) =>
    parts.filter(({ type, text }) => type === 'call' || (type !== 'reasoning' && type !== 'reference' && text.trim())),
  );

/** The text without white space, because an SDK may split an answer's text into blocks or messages, or join them. */
export const bareText = (parts: readonly Part[]): string =>
  parts.map(({ type, text }) => (type === 'text' ? text.replace(/\s/g, '') : '')).join('');

export const partsIn = ({ turn, conversation }: Prompt, { from, to }: Range): Part[] =>
  spokenParts(placedIn(turn, conversation.slice(from, to)).map(({ message }) => message));

export const isSamePart = (a: Part, b: Part, keys: Keys): boolean =>
  keys.ofAnswerPart(a) === keys.ofAnswerPart(b) || isSameButCut(a, b);

/** Where in `conversation` the answer of an earlier turn comes back, in whole or in part. */
export function findAnswer(prompt: Prompt, earlier: Content, keys: Keys): Range | undefined {
  const said = spokenParts(earlier.output);
  const saidText = bareText(said);
  const isSaid = (part: Part) => said.some((each) => (each.id && each.id === part.id) || isSamePart(each, part, keys));
  for (const { from, to } of prompt.answers) {
    // An app may keep several answers in a row, of which only the last ones are this turn's.
    let first = to;
    const isOlder = (at: number) =>
      earlier.input.includes(prompt.turn.input[prompt.conversation[at] as number] as Message);
    while (first > from && (first === to || !isOlder(first - 1))) first--;
    const parts = partsIn(prompt, { from: first, to });
    if (parts.some(isSaid) || (saidText && bareText(parts) === saidText)) return { from: first, to };
  }
  return undefined;
}

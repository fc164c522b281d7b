/* Finds each turn's previous turn in the same conversation. */
import { ATTRIBUTE } from '../../telemetry/names.js';
import { agentOf, textIn } from '../model/span.js';
import type { Keys } from './keys.js';
import { findAnswer, type Prompt, partsIn, sameStart, spokenParts } from './prompt.js';
import type { Message, Turn } from './types.js';

/** Only the latest turns under each key are tried, which keeps the time linear. */
const KEPT_FOR_A_KEY = 3;
/** The SDK rounds a span's start down to the millisecond. */
const ROUNDING_SECONDS = 0.002;

export interface Link {
  earlier: Prompt<Turn>;
  history: Turn['history'];
}

interface Candidate {
  link: Link;
  /** The first number that differs decides between two candidates. */
  rank: number[];
  /** Whether its answer is sent back, together with either its whole prompt or the id of its tool call. */
  isCertain?: boolean;
}

/** The strength of the evidence that a turn is the previous one, weakest first. */
const SIGN = { sameScope: 1, sharedMessages: 2, answerReturns: 3, answerReturnsInScope: 4 };

/** Add the turns in order of start time. */
export class Conversations {
  readonly #keys: Keys;
  readonly #index = new Map<string | number, Prompt<Turn>[]>();

  constructor(keys: Keys) {
    this.#keys = keys;
  }

  /** Finds the turn that this one follows, and remembers this one. */
  add(prompt: Prompt<Turn>): Link | undefined {
    const { turn } = prompt;
    const hashes = this.#prefixHashes(prompt);
    const link = this.#byResponseId(turn) ?? this.#byContent(prompt, hashes);
    const responseId = textIn(turn.span.attributes, ATTRIBUTE.responseId);
    const answerKeys = this.#answerKeys(spokenParts(turn.output), lastAsked(prompt, prompt.conversation.length));
    for (const key of [
      ...scopeKeys(turn),
      ...answerKeys,
      ...hashes.slice(-1),
      responseId && `response ${responseId}`,
    ]) {
      if (key !== undefined) this.#index.set(key, [prompt, ...this.#under(key).slice(0, KEPT_FOR_A_KEY - 1)]);
    }
    return link;
  }

  #under(key: string | number): Prompt<Turn>[] {
    return this.#index.get(key) ?? [];
  }

  /** A hash for each prefix of the conversation. A collision only adds a candidate. */
  #prefixHashes({ turn, conversation }: Prompt<Turn>): number[] {
    let hash = 0;
    return conversation.map((index) => {
      hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + this.#keys.exact(turn.input[index] as Message) + 1;
      return hash >> 0;
    });
  }

  /** The question is in the key, so that a common answer such as "OK" still finds the right conversation. */
  #answerKeys(parts: ReturnType<typeof spokenParts>, question: Message | undefined): string[] {
    return parts.flatMap((part) => {
      const key = `answer ${this.#keys.ofAnswerPart(part)}`;
      return [key, `${key} to ${question && this.#keys.exact(question)}`, ...(part.id ? [`call ${part.id}`] : [])];
    });
  }

  #byResponseId({ span }: Turn): Link | undefined {
    const id = textIn(span.attributes, ATTRIBUTE.previousResponseId);
    const named = id ? this.#under(`response ${id}`) : [];
    const earlier = named.find(({ turn }) => turn.span.traceId === span.traceId) ?? named[0];
    return earlier && { earlier, history: 'provider' };
  }

  #byContent(prompt: Prompt<Turn>, hashes: number[]): Link | undefined {
    const { turn, answers } = prompt;
    const scopes = scopeKeys(turn);
    const [latest] = this.#under(scopes[0] as string);
    let best = latest && this.#rank(prompt, latest);
    // This is the usual case, in which a long history need not be compared with any other turn.
    if (best?.isCertain) return best.link;

    const longestStart = hashes.findLast((hash, at) => at < hashes.length - 1 && this.#index.has(hash));
    const keys = [
      ...scopes,
      ...answers.flatMap((range) => this.#answerKeys(partsIn(prompt, range), lastAsked(prompt, range.from))),
      ...hashes.slice(-1),
      ...(longestStart === undefined ? [] : [longestStart]),
      ...unansweredIds(prompt).map((id) => `call ${id}`),
    ];
    for (const earlier of new Set(keys.flatMap((key) => this.#under(key)))) {
      const found = earlier !== latest && this.#rank(prompt, earlier);
      if (found && (!best || isHigher(found.rank, best.rank))) best = found;
    }
    return best?.link;
  }

  /** Undefined if `earlier` cannot be the previous turn. */
  #rank(prompt: Prompt<Turn>, earlier: Prompt<Turn>): Candidate | undefined {
    const [now, before] = [prompt.turn, earlier.turn];
    const [id, earlierId] = [conversationOf(now), conversationOf(before)];
    if (id && earlierId && id !== earlierId && agentOf(now.span) === agentOf(before.span)) return undefined;
    const earlierScopes = scopeKeys(before);
    const scope = scopeKeys(now).filter((key) => earlierScopes.includes(key)).length;
    const hasEnded = before.span.end <= now.span.start + ROUNDING_SECONDS;
    const ranked = (history: Link['history'], strength: number, score = 0) => ({
      link: { earlier, history },
      rank: [strength, score, scope, before.span.start],
    });

    const followed = scope > 0 ? SIGN.answerReturnsInScope : SIGN.answerReturns;
    const said = spokenParts(before.output);
    if (unansweredIds(prompt).some((each) => said.some((part) => part.id === each))) {
      return ranked('provider', followed);
    }
    const shared = this.#sharedCount(prompt, earlier);
    const missing = earlier.conversation.length - shared;
    const isRepeat = missing === 0 && shared === prompt.conversation.length;
    const answer = isRepeat ? undefined : findAnswer(prompt, before, this.#keys);
    const isAnswered = answer !== undefined;
    const score = shared + Number(isAnswered) - 2 * (missing + Number(said.length > 0 && !isAnswered));
    const isRetry = isRepeat && shared > 0 && hasEnded && before.span.failed && (scope > 0 || !now.agentRun);
    if (isRetry) return ranked('resent', followed, score);
    if (answer && (shared > 0 || scope > 0)) {
      const hasCallId = partsIn(prompt, answer).some(({ id }) => id && said.some((part) => part.id === id));
      return { ...ranked('resent', followed, score), isCertain: missing === 0 || (hasCallId && shared > 0) };
    }
    if (!hasEnded) return undefined;
    const grows = missing === 0 && prompt.answers.some(({ to }) => to > shared);
    if (shared > 0 && (scope > 0 || (grows && !now.agentRun))) return ranked('resent', SIGN.sharedMessages, score);
    return scope > 0 ? ranked('none', SIGN.sameScope) : undefined;
  }

  #sharedCount(prompt: Prompt<Turn>, earlier: Prompt<Turn>): number {
    const keyOf = prompt.hasCut || earlier.hasCut ? this.#keys.loose : this.#keys.exact;
    let shared = sameStart(prompt, earlier, prompt.conversation.length);
    if (shared === earlier.conversation.length) return shared;
    const rest = (of: Prompt<Turn>) =>
      of.conversation.slice(shared).map((index) => keyOf(of.turn.input[index] as Message));
    const counts = new Map<number, number>();
    for (const key of rest(earlier)) counts.set(key, (counts.get(key) ?? 0) + 1);
    for (const key of rest(prompt)) {
      const left = counts.get(key) ?? 0;
      if (left === 0) continue;
      counts.set(key, left - 1);
      shared++;
    }
    return shared;
  }
}

const conversationOf = ({ span, agentRun }: Turn) =>
  textIn(span.attributes, ATTRIBUTE.conversationId) ?? textIn(agentRun?.attributes ?? {}, ATTRIBUTE.conversationId);

/** Turns that share one of these keys belong together, whatever their content. */
function scopeKeys(turn: Turn): string[] {
  const { span, agentRun } = turn;
  const conversation = conversationOf(turn);
  const own = `run ${span.traceId} ${agentRun?.spanId ?? agentOf(span)}`;
  return conversation ? [own, `conversation ${agentOf(span)} ${conversation}`] : [own];
}

const lastAsked = ({ turn, conversation }: Prompt<Turn>, before: number) => turn.input[conversation[before - 1] ?? -1];

/** The ids of results that come without their calls, as they do when the provider keeps the history. */
function unansweredIds({ turn, answers, hasGap }: Prompt<Turn>): string[] {
  if (answers.length > 0 || hasGap) return [];
  return turn.input.flatMap(({ parts }) => parts.flatMap(({ type, id }) => (type === 'result' && id) || []));
}

function isHigher(rank: number[], other: number[]): boolean {
  const at = rank.findIndex((value, index) => value !== other[index]);
  return (rank[at] ?? 0) > (other[at] ?? 0);
}

/*
 * Finds the conversation that a request or a tool call belongs to. Ids are not enough: Gemini has none, and a server may
 * give every call the same one. So the messages decide. Where two conversations fit equally well, neither is chosen.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Scope } from '../../call/scope.js';
import { systemClock } from '../../core/clock.js';
import type { ToolSubject } from '../../core/subject.js';
import { OWNER_ATTRIBUTES } from '../owners.js';
import type { RequestedTool } from './tool-spans.js';
import { signatureOf, type ToolResult, type Turn, valuesIn } from './turn.js';
import { type SentTurn, type Waiting, waitingUnder } from './waiting.js';

/** Providers' ids have over 20 random characters. An id from a counter is much shorter. */
const RANDOM_ID_CHARACTERS = 16;
/** Compaction replaces earlier messages with two: a summary, and a made-up assistant reply to it. */
const SUMMARY_MESSAGES = 2;
/** An identical request that comes later than this, or more often, is treated as another user's and not as a retry. */
const RETRY_SECONDS = 90;
const MAX_RETRIES = 10;

/** Where in the app a request is sent or a tool is called. */
export interface Caller {
  readonly scope: Scope;
  readonly traceId: string | undefined;
}

export function keysOfReply(tools: readonly RequestedTool[], responseId: string | undefined): string[] {
  const keys = tools.flatMap(({ id, name, signature }) => [`id ${id}`, `call ${signature}`, `tool ${name}`]);
  return responseId ? [`response ${responseId}`, ...keys] : keys;
}

export function keyOfRequest({ hashes, speaker, previousResponseId, conversationId }: SentTurn): string {
  const messages = hashes.reduce((all, hash) => (Math.imul(all, 31) + hash) >>> 0, hashes.length);
  return `request ${messages} ${speaker} ${previousResponseId} ${conversationId}`;
}

/**
 * The conversation whose failed call this request retries. Other users send identical requests, so the caller must
 * match.
 */
export function conversationRetriedBy(sent: SentTurn, caller: Caller): Waiting | undefined {
  const isRetry = ({ of }: Waiting) =>
    of.failures <= MAX_RETRIES &&
    systemClock.now() - of.place.startedAt < RETRY_SECONDS &&
    of.sent.traceId === caller.traceId &&
    isDeepStrictEqual(of.place.scope.attributes, caller.scope.attributes);
  return onlyOne(waitingUnder(keyOfRequest(sent)).filter((each) => mayBe(each, caller) && isRetry(each)));
}

/** The conversation that has asked for the tools whose results this request carries. */
export function conversationContinuedBy(turn: Turn, caller: Caller): Waiting | undefined {
  const last = turn.results.at(-1);
  if (!last) return undefined;
  const fits = (each: Waiting) =>
    mayBe(each, caller) && (!turn.conversationId || each.of.sent.conversationId === turn.conversationId);
  const under = (...keys: unknown[]) => [...new Set(keys.flatMap(waitingUnder))].filter(fits);
  if (turn.previousResponseId) return onlyOne(narrowed(under(`response ${turn.previousResponseId}`), turn, caller));

  const lastCall = turn.calls.at(-1)?.call;
  if (!lastCall) {
    // The provider stores the tool call, so the request has at most a reference to it.
    const isOwn = ({ of }: Waiting) => turn.isPartial || isRandom(last.id) || addsTo(of.sent, turn);
    return onlyOne(narrowed(under(`id ${last.id}`).filter(isOwn), turn, caller));
  }
  const candidates = under(`id ${last.id}`, `call ${signatureOf(lastCall)}`).filter(({ of }) =>
    of.tools.some(({ name }) => name === lastCall.name),
  );
  const exact = candidates.filter((each) => isExactlyContinued(each, turn));
  if (exact.length > 0) return onlyOne(narrowed(exact, turn, caller));
  return closestOf(candidates, turn, caller);
}

/** Leaves out the results that were already in the conversation's last request, if we can tell. */
export function newResultsIn(turn: Turn, last: SentTurn): readonly ToolResult[] {
  return addsTo(last, turn) ? turn.results.filter(({ at }) => at >= last.hashes.length) : turn.results;
}

/** Whether the request is the earlier one with more messages at its end. */
const addsTo = ({ hashes }: SentTurn, turn: Turn) =>
  !turn.isPartial && hashes.length < turn.hashes.length && hashes.every((hash, at) => hash === turn.hashes[at]);

const isRandom = (id: string) => id.length >= RANDOM_ID_CHARACTERS;

/** Picks a candidate when the app has edited the history. User messages weigh most, since they best identify it. */
function closestOf(candidates: Waiting[], turn: Turn, caller: Caller): Waiting | undefined {
  const weightOf = (isKnown: boolean, at: number) =>
    isKnown ? (turn.roles[at] === 'user' ? turn.roles.length : 1) : 0;
  const scoreOf = (each: Waiting) => knownIn(each, turn).reduce((sum, isKnown, at) => sum + weightOf(isKnown, at), 0);
  const closest = onlyOne(narrowed(best(candidates, scoreOf), turn, caller));
  // If another candidate's last request ends like this history and the closest one's does not, the evidence conflicts.
  const endsAlike = (each: Waiting) => each.of.sent.hashes.at(-1) === turn.hashes[historyLengthOf(each, turn) - 1];
  if (!closest || (!endsAlike(closest) && candidates.some(endsAlike))) return undefined;
  return isPlausible(closest, turn) ? closest : undefined;
}

/** Conversations of another test, agent or user are never candidates. */
function mayBe({ of: { place } }: Waiting, { scope }: Caller): boolean {
  const [own, other] = [place.scope.attributes, scope.attributes];
  const isOtherOwner = own !== other && OWNER_ATTRIBUTES.some((name) => own?.[name] !== other?.[name]);
  return place.scope.capture === scope.capture && place.scope.agent === scope.agent && !isOtherOwner;
}

/** How many of the request's messages come before the reply that the conversation waits on. */
function historyLengthOf({ of }: Waiting, { calls, roles }: Turn): number {
  let length = calls.at(-Math.min(of.tools.length, calls.length))?.at ?? 0;
  while (roles[length - 1] === 'assistant') length--;
  return length;
}

function isExactlyContinued(waiting: Waiting, turn: Turn): boolean {
  const { hashes } = waiting.of.sent;
  const isAsked = ({ call }: Turn['calls'][number]) =>
    waiting.of.tools.some(({ signature }) => signature === signatureOf(call));
  return (
    hashes.length === historyLengthOf(waiting, turn) &&
    hashes.every((hash, index) => hash === turn.hashes[index]) &&
    turn.calls.slice(-1).every(isAsked)
  );
}

/** For each message of the request's history, whether the conversation's last request had it too. */
function knownIn(waiting: Waiting, turn: Turn): boolean[] {
  const earlier = new Set(waiting.of.sent.hashes);
  return turn.hashes.slice(0, historyLengthOf(waiting, turn)).map((hash) => earlier.has(hash));
}

/**
 * Even a sole candidate may be the wrong conversation, if another process handled the earlier turns. Accept it if a
 * random tool call id matches, or if the history differs only as trimming, clearing or compacting would make it.
 */
function isPlausible(waiting: Waiting, turn: Turn): boolean {
  const { tools, sent, place } = waiting.of;
  const ids = turn.results.slice(-tools.length).map(({ id }) => id);
  if (place.scope.agent || tools.some(({ id }) => isRandom(id) && ids.includes(id))) return true;
  const lastCall = turn.calls.at(-1)?.call;
  if (!tools.some(({ signature }) => lastCall && signature === signatureOf(lastCall))) return false;
  const known = knownIn(waiting, turn);
  const newWords = known.flatMap((isKnown, at) => (isKnown || turn.roles[at] !== 'user' ? [] : at));
  if (newWords.length === 0) return true;
  return known.length < sent.hashes.length && newWords.every((at) => at < SUMMARY_MESSAGES);
}

/** Breaks a tie by applying each test in turn. A test that no candidate passes is skipped. */
function narrowed(candidates: Waiting[], turn: Turn, { scope, traceId }: Caller): Waiting[] {
  const lastId = turn.results.at(-1)?.id;
  const signs: ((waiting: Waiting) => boolean)[] = [
    ({ of }) => of.tools.some(({ id }) => id === lastId),
    ({ of }) => traceId !== undefined && of.sent.traceId === traceId,
    ({ of }) => of.place.scope.attributes === scope.attributes,
    ({ of }) => of.sent.speaker === turn.speaker,
  ];
  return signs.reduce((left, fits) => (left.length > 1 ? best(left, (each) => Number(fits(each))) : left), candidates);
}

/**
 * The requested tools that a real tool call may correspond to. It joins a conversation only if all are in the same one.
 */
export function requestsFor(subject: ToolSubject, args: unknown[], caller: Caller) {
  const candidates = waitingUnder(`tool ${subject.name}`)
    .filter(
      (each) =>
        mayBe(each, caller) && (!caller.traceId || each.of.sent.traceId === caller.traceId || caller.scope.agent),
    )
    .flatMap((waiting) =>
      waiting.of.tools.flatMap((tool) => (tool.name === subject.name && !tool.hasSpan ? { waiting, tool } : [])),
    );
  if (candidates.length < 2) return candidates;
  // If the first argument is an object, later ones are a framework's context.
  const values = new Set(valuesIn(typeof args[0] === 'object' ? args[0] : args));
  const byId = best(candidates, ({ tool }) => Number(tool.id === subject.callId));
  const byValues = best(byId, ({ tool }) => tool.values.filter((hash) => values.has(hash)).length);
  return best(byValues, ({ waiting }) => Number(waiting.of.place.scope.attributes === caller.scope.attributes));
}

function best<T>(candidates: T[], scoreOf: (candidate: T) => number): T[] {
  const scores = candidates.map(scoreOf);
  const highest = scores.reduce((most, score) => Math.max(most, score), 0);
  return candidates.filter((_, index) => scores[index] === highest);
}

const onlyOne = <T>(candidates: T[]): T | undefined => (candidates.length === 1 ? candidates[0] : undefined);

import type { Ending } from '../core/types.js';
import type { Lifetime } from '../core/util/lifetime.js';
import { shared } from '../core/util/shared.js';
import { onAbort } from '../core/util/signals.js';
import { track, untrack } from './abandon.js';
import type { Attempt, Call, CallEventListener, Source } from './call.js';

/** The destination that stands for all tracers: however many chains open spans, one span carries the usage. */
export const SPANS: object = shared('spans', () => ({}));

/** What a call came to, for one destination. */
export interface CallSummary {
  /** The attempts made since the claim. */
  attempts: Attempt[];
  /** The requests to a provider that the destination has not heard of from an inner call. */
  owned: Attempt[];
  /** An inner call has reported to the same destination. */
  delegated: boolean;
  source: Source;
}

/**
 * Who owns a call. A request can pass several chains, as when an explicit chain's handler fetches. Each destination,
 * be it the spans or a recorder, hears of it once, from the innermost: that one saw what was really sent and served.
 */
export class Claim {
  readonly #call: Call;
  readonly #destination: object;
  readonly #firstAttempt: number;
  readonly #firstBackground: number;

  /** Undefined if an observer further out in the same chain reports to this destination already. */
  static take(call: Call, destination: object, listener: CallEventListener): Claim | undefined {
    call.destinations ??= new Map();
    if (call.destinations.get(destination)) return undefined;
    call.destinations.set(destination, listener);
    call.recordsAttempts = true;
    return new Claim(call, destination);
  }

  private constructor(call: Call, destination: object) {
    this.#call = call;
    this.#destination = destination;
    this.#firstAttempt = call.attempts.length;
    this.#firstBackground = call.background?.length ?? 0;
  }

  /** Whether no call further out reports to the same destination. */
  get isOutermost(): boolean {
    for (let call = this.#call.outer?.call; call; call = call.outer?.call) {
      if (call.destinations?.has(this.#destination)) return false;
    }
    return true;
  }

  /** Lets go of the call. The summary waits for work that outlives it, since its tokens are spent all the same. */
  release(report: (summary: CallSummary) => void): void {
    this.#call.destinations?.set(this.#destination, undefined);
    this.#summarize(report, this.#call.background?.slice(this.#firstBackground));
  }

  #summarize(report: (summary: CallSummary) => void, background: Lifetime[] | undefined): void {
    const open = background?.find(({ isOpen }) => isOpen);
    if (open) {
      open.onEnd(() => this.#summarize(report, background));
      return;
    }
    const call = this.#call;
    const destination = this.#destination;
    let attempts = call.attempts.slice(this.#firstAttempt);
    if (call.background) {
      attempts = attempts.filter(({ countedBy }) => !countedBy?.has(destination));
      for (const attempt of attempts) attempt.countedBy = new Set(attempt.countedBy).add(destination);
    }
    whenEnded(attempts, () => {
      const delegated = attempts.some(({ inner }) => inner.some((each) => each.destinations?.has(destination)));
      report({ attempts, owned: requestsOf(attempts, destination), delegated, source: sourceOf(call, attempts) });
    });
  }
}

/** The innermost attempts, which are those that reached a provider, but for those that `heardBy` has been told of. */
export function requestsOf(attempts: Attempt[], heardBy?: object): Attempt[] {
  if (attempts.every(({ inner }) => inner.length === 0)) return attempts;
  const ofCall = (call: Call) => (heardBy && call.destinations?.has(heardBy) ? [] : requestsOf(call.attempts, heardBy));
  return attempts.flatMap((attempt) => (attempt.inner.length === 0 ? attempt : attempt.inner.flatMap(ofCall)));
}

function sourceOf(call: Call, attempts: Attempt[]): Source {
  if (requestsOf(attempts).length > 0) return 'provider';
  const inner = attempts.at(-1)?.inner.at(-1);
  return inner ? sourceOf(inner, inner.attempts) : (call.storedSource ?? 'middleware');
}

/** An attempt whose signal has aborted will report no more, even if its handler never returns. */
function whenEnded(attempts: Attempt[], then: () => void): void {
  const open = attempts.find(({ isOpen, ctx }) => isOpen && !ctx.signal?.aborted);
  if (!open) {
    then();
    return;
  }
  const deadline = { idleSweeps: 0, owner: open.call.scope.capture, abandon: () => open.end() };
  track(deadline);
  const stopListening = onAbort(open.ctx.signal, deadline.abandon);
  open.onEnd(() => {
    untrack(deadline);
    stopListening();
    whenEnded(attempts, then);
  });
}

/** The attempt that the call's ending came from. Where every standby has failed too, that is not the last. */
export function decidingAttempt(attempts: readonly Attempt[], ending: Ending<unknown>): Attempt | undefined {
  return (ending.status === 'error' && attempts.findLast(({ error }) => error === ending.error)) || attempts.at(-1);
}

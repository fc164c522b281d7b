import type { Ending } from '../core/types.js';
import type { Lifetime } from '../core/util/lifetime.js';
import { shared } from '../core/util/shared.js';
import { onAbort } from '../core/util/signals.js';
import { track, untrack } from './abandon.js';
import type { Attempt, Call } from './call.js';
import type { CallEventListener } from './listeners.js';
import type { Source } from './report.js';

/** The single destination for all tracers. However many chains open spans, only one span carries the usage. */
export const SPANS: object = shared('spans', () => ({}));

/** The destinations that have counted an attempt. Kept only for a call with background work, where reports can overlap. */
const countedBy = shared('counted-by', () => new WeakMap<Attempt, Set<object>>());

/** The result of a call, for one destination. */
export interface CallSummary {
  /** The attempts made since the claim. */
  attempts: Attempt[];
  /** The provider requests that no inner call has reported to this destination. */
  owned: readonly Attempt[];
  /** An inner call has reported to the same destination. */
  delegated: boolean;
  source: Source;
}

/**
 * Decides who reports a call. A request can pass through several chains, as when an explicit chain's handler calls
 * `fetch`. Each destination (the tracer or a recorder) gets it once, from the innermost chain, which saw what was
 * really sent and served.
 */
export class Claim {
  readonly #call: Call;
  readonly #destination: object;
  readonly #firstAttempt: number;
  readonly #firstBackground: number;

  /** Returns undefined if an outer observer in the same chain already reports to this destination. */
  static take(call: Call, destination: object, listener: CallEventListener): Claim | undefined {
    return call.listeners.add(destination, listener) ? new Claim(call, destination) : undefined;
  }

  private constructor(call: Call, destination: object) {
    this.#call = call;
    this.#destination = destination;
    this.#firstAttempt = call.attempts.length;
    this.#firstBackground = call.background.length;
  }

  /** Whether no outer call reports to the same destination. */
  get isOutermost(): boolean {
    for (let call = this.#call.outer?.call; call; call = call.outer?.call) {
      if (call.listeners.reportsTo(this.#destination)) return false;
    }
    return true;
  }

  /** Releases the call. The summary waits for any work that outlives the call, because its tokens are still spent. */
  release(report: (summary: CallSummary) => void): void {
    this.#call.listeners.remove(this.#destination);
    this.#summarize(report, this.#call.background.slice(this.#firstBackground));
  }

  #summarize(report: (summary: CallSummary) => void, background: Lifetime[]): void {
    const open = background.find(({ isOpen }) => isOpen);
    if (open) {
      open.onEnd(() => this.#summarize(report, background));
      return;
    }
    const call = this.#call;
    const destination = this.#destination;
    let attempts = call.attempts.slice(this.#firstAttempt);
    if (call.background.length > 0) {
      attempts = attempts.filter((attempt) => !countedBy.get(attempt)?.has(destination));
      for (const attempt of attempts) countedBy.set(attempt, new Set(countedBy.get(attempt)).add(destination));
    }
    whenEnded(attempts, () => {
      const delegated = attempts.some(({ inner }) => inner.some((each) => each.listeners.reportsTo(destination)));
      report({ attempts, owned: requestsOf(attempts, destination), delegated, source: sourceOf(call, attempts) });
    });
  }
}

/**
 * The innermost attempts, which are the ones that reached a provider. Excludes any already reported to `reportedTo`.
 */
export function requestsOf(attempts: readonly Attempt[], reportedTo?: object): readonly Attempt[] {
  if (attempts.every(({ inner }) => inner.length === 0)) return attempts;
  const ofCall = (call: Call) =>
    reportedTo && call.listeners.reportsTo(reportedTo) ? [] : requestsOf(call.attempts, reportedTo);
  return attempts.flatMap((attempt) => (attempt.inner.length === 0 ? attempt : attempt.inner.flatMap(ofCall)));
}

function sourceOf(call: Call, attempts: readonly Attempt[]): Source {
  if (requestsOf(attempts).length > 0) return 'provider';
  const inner = attempts.at(-1)?.inner.at(-1);
  return inner ? sourceOf(inner, inner.attempts) : (call.stored?.source ?? 'middleware');
}

/** An attempt whose signal has aborted will report nothing more, even if its handler never returns. */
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

/** The attempt that decided the call's ending. If every fallback target failed too, that is not the last attempt. */
export function decidingAttempt(attempts: readonly Attempt[], ending: Ending<unknown>): Attempt | undefined {
  return (ending.status === 'error' && attempts.findLast(({ error }) => error === ending.error)) || attempts.at(-1);
}

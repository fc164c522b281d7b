import { systemClock } from '../../../core/clock.js';
import { ticks } from '../../ticks.js';
import { connectionError, type OtlpEndpoint } from '../endpoint.js';
import type { Failure } from '../messages.js';

/** A healthy collector responds sooner than this, so it is never probed. */
const PROBE_AFTER_SECONDS = 0.1;
/** A collector that has started responding is alive, so it gets longer for each further response. */
const NEXT_ANSWER_SECONDS = 5;
/** Kubernetes kills a process this long after SIGTERM. */
const LONGEST_WAIT_SECONDS = 30;

/** How the sending of one signal is going. */
export interface Progress {
  answers: number;
  /** Why the last try failed, unless an answer has come since. */
  failure?: string;
  /**
   * When the last retry scheduled by the SDK's exporter or the collector is due. We cannot make those happen sooner.
   */
  retryDueAt: number;
}

/**
 * Resolves with the reason when a flush or an exit should stop waiting for the collector, or with undefined at
 * `signal`.
 */
export async function watchCollector(
  endpoint: OtlpEndpoint,
  progress: Readonly<Progress>,
  waitSeconds: number,
  signal: AbortSignal,
): Promise<Pick<Failure, 'cause' | 'reason'> | undefined> {
  const { answers: answersBefore, retryDueAt } = progress;
  const longestSeconds = Math.max(LONGEST_WAIT_SECONDS, waitSeconds);
  let answers = answersBefore;
  let silentSince = 0;
  let pauseEnd = retryDueAt;
  let probed = false;
  let refusal: string | null = null;

  for await (const seconds of ticks(signal)) {
    // Wait out the retry pause that was in progress, and also the next one if it is short.
    const now = systemClock.now();
    if (pauseEnd === retryDueAt && progress.retryDueAt - now <= NEXT_ANSWER_SECONDS) pauseEnd = progress.retryDueAt;
    if (progress.answers > answers || now < pauseEnd) silentSince = seconds;
    answers = progress.answers;
    const hasAnswered = answers > answersBefore;

    if (!hasAnswered && !probed && seconds >= PROBE_AFTER_SECONDS) {
      probed = true;
      connectionError(endpoint, signal).then((reason) => {
        refusal = reason;
      });
    }
    if (!hasAnswered && refusal) return { cause: 'unreachable', reason: refusal };

    const limitSeconds = hasAnswered ? Math.max(NEXT_ANSWER_SECONDS, waitSeconds) : waitSeconds;
    if (seconds - silentSince >= limitSeconds) {
      const busy = progress.retryDueAt > retryDueAt ? 'busy, or the connection broke' : undefined;
      return { cause: 'unreachable', reason: progress.failure ?? busy ?? `no answer within ${limitSeconds} s` };
    }
    if (seconds >= longestSeconds) return { cause: 'slow', reason: `not done within ${longestSeconds} s` };
  }
  return undefined;
}

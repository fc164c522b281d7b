/* An SDK enforces its timeout by a plain abort, which looks like the app's own. This tells the two apart. */
import type { CallContext, Ending } from '../core/types.js';
import { stateOf, statesOf } from './agent-state.js';
import type { Call } from './call.js';

/** Cohere's word for it, or the stack of an SDK's own timer, or of an `AbortSignal.timeout` that an SDK has passed on. */
const FROM_A_TIMER =
  /^timeout$|_onTimeout\b.*(?:node_modules[\\/](?:openai|groq-sdk|@anthropic-ai|@google[\\/]genai)[\\/-]|node:internal\/abort_controller)/;

/** The SDK's timer starts before our clock does. */
const TIMER_HEAD_START_SECONDS = 0.2;

/** A run that fails for a timeout says no more than that it was aborted, so it takes the ending of its latest model call. */
export function withSdkTimeout(ending: Ending<unknown>, call: Call, { signal }: CallContext, seconds: number) {
  const { subject, scope } = call;
  const isCancelled = ending.status === 'cancelled';
  if (subject.kind === 'agent') return (isCancelled && stateOf(subject.agent).timeout) || ending;
  if (subject.kind !== 'model') return ending;
  const result = (isCancelled && signal?.aborted && timeoutOf(call, signal.reason, seconds)) || ending;
  const timeout = result.status === 'error' && signal?.aborted ? result : undefined;
  for (const state of statesOf(scope.agent)) state.timeout = timeout;
  return result;
}

function timeoutOf({ adapter, attempts }: Call, reason: unknown, seconds: number): Ending<never> | undefined {
  const origin = reason === 'timeout' ? reason : (adapter.abortStack ?? String(Object(reason).stack));
  const limit = adapter.timeoutSeconds ?? 0;
  const isSilent = attempts.every(({ firstChunkAt }) => firstChunkAt === undefined);
  // A bundle has no paths to go by. There, an abort that comes as late as the SDK's stated limit is taken for that.
  const isLate =
    limit > 0 && seconds > limit - TIMER_HEAD_START_SECONDS && isSilent && !origin.includes('dispatchEvent');
  if (!isLate && !FROM_A_TIMER.test(origin)) return undefined;
  const within = isLate ? `within ${limit} s` : 'in time';
  return { status: 'error', error: new DOMException(`No reply ${within}`, 'TimeoutError') };
}

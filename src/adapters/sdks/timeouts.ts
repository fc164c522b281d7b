/* The SDKs turn every abort into a plain abort of their own signal. Only the stack shows whether a timer caused it. */
import type { Call, Observer } from '../../call/call.js';
import { onAbort } from '../../core/util/signals.js';
import type { WireRequest } from '../../wire/format.js';

/** The frame of an SDK's own timer, or that of `AbortSignal.timeout`. */
const FROM_A_TIMER =
  /_onTimeout\b.*(?:node_modules[\\/](?:openai|groq-sdk|@anthropic-ai|@google[\\/]genai)[\\/-]|node:internal\/abort_controller)/;

/** Each signal that passes an abort on to another adds about eight frames, and a stack has ten by default. */
const STACK_FRAMES = 100;

/** The SDK's timer starts before our clock does. */
const TIMER_HEAD_START_SECONDS = 0.2;

/** How the signal of each call was aborted. */
const aborts = new WeakMap<Call, { byTimer: boolean; isPassedOn: boolean }>();

/**
 * Reads the stacks during the abort, because later the timer's frame is gone and `fetch` has overwritten the reason's.
 */
export const abortObserver: Observer = (_ctx, call) => {
  const { signal } = call.adapter;
  if (!signal || signal.aborted) return undefined;
  const end = onAbort(signal, () => {
    const isPassedOn = String(Object(signal.reason).stack).includes('dispatchEvent');
    aborts.set(call, { byTimer: FROM_A_TIMER.test(deepStack()), isPassedOn });
  });
  return { end };
};

function deepStack(): string {
  const limit = Error.stackTraceLimit;
  // Not an assignment, which throws where the intrinsics are frozen.
  Reflect.set(Error, 'stackTraceLimit', STACK_FRAMES);
  const { stack = '' } = new Error();
  Reflect.set(Error, 'stackTraceLimit', limit);
  return stack;
}

/** The error to report for a call that was aborted after `seconds`, if a timer caused the abort. */
export function timeoutBehind(call: Call, request: WireRequest, reason: unknown, seconds: number): Error | undefined {
  const { byTimer, isPassedOn } = aborts.get(call) ?? {};
  const limit = Number(request.header('x-stainless-timeout'));
  const isSilent = call.attempts.every(({ firstChunkAt }) => firstChunkAt === undefined);
  // A bundle's stack has no package paths. There, an abort at about the SDK's stated timeout is treated as that
  // timeout.
  const isLate = limit > 0 && seconds > limit - TIMER_HEAD_START_SECONDS && isSilent && !isPassedOn;
  // Cohere's SDK aborts with the reason 'timeout'.
  if (!isLate && !byTimer && reason !== 'timeout') return undefined;
  return new DOMException(`No response ${isLate ? `within ${limit} s` : 'in time'}`, 'TimeoutError');
}

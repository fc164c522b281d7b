/* The findings code is loaded lazily, only if the app turns on `explain`. */
import type { Call } from '../../call/call.js';
import type { AnsweredRequest } from '../../call/report.js';
import { guard, reportFault } from '../../core/diagnostics.js';
import type { CallContext } from '../../core/types.js';
import type { TextCapture } from './prompt/attributes.js';

interface Explain {
  explain(call: Call, answer: AnsweredRequest): void;
  describePrompt(call: Call, ctx: CallContext, content: TextCapture | undefined): void;
}

let explain: Explain | undefined;
let loading: Promise<void> | undefined;

/** For an entry point that has already imported the code, so that the first call does not wait for it. */
export function useExplain(loaded: Explain): void {
  explain = loaded;
}

/** Returns undefined if the code is already loaded. */
export function loadExplain(): Promise<void> | undefined {
  if (explain) return undefined;
  loading ??= import('./explain.js').then(
    (module) => useExplain(module),
    (fault) => {
      reportFault('loading the findings', fault);
      useExplain({ explain() {}, describePrompt() {} });
    },
  );
  return loading;
}

export function explainAnswer(call: Call, answer: AnsweredRequest): void {
  guard('explaining a call', () => explain?.explain(call, answer));
}

/** Called for every call, even one that failed or was answered by a cache or a recording. */
export function explainPrompt(call: Call, ctx: CallContext, content: TextCapture | undefined): void {
  guard('describing a prompt', () => explain?.describePrompt(call, ctx, content));
}

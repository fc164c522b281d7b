import type { AnyContext, CallContext, LLMResponse } from '../../protocol.js';
import { callOf, isUsable, reportFault } from '../../protocol.js';

type ShouldCache = (response: LLMResponse, ctx: AnyContext) => boolean | Promise<boolean>;

/** The reason not to store the result, if any. A `shouldCache` that throws (say, in `JSON.parse`) counts as false. */
export async function reasonNotToCache(result: unknown, ctx: CallContext, shouldCache: ShouldCache | undefined) {
  const call = callOf(ctx);
  const response = result as LLMResponse;
  if (call.hasFallenBack) return 'fallback';
  if (call.kind === 'model' && response && !isUsable(response, call.config(ctx))) return 'unusable';
  try {
    return !shouldCache || (await shouldCache(response, ctx as AnyContext)) ? undefined : 'declined';
  } catch (fault) {
    reportFault('shouldCache', fault);
    return 'declined';
  }
}

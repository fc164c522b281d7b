import { ATTRIBUTE } from '../../telemetry/names.js';
import { type Span, textIn } from './span.js';

/**
 * The model calls that a warm cache answered, meaning that none of `calls` fetched the answer. A hit has the response
 * id of the call that filled the cache. If there is no id, we assume that any call to the same model filled it.
 */
export function warmCacheHits<Call extends Pick<Span, 'attributes'>>(calls: readonly Call[]): Call[] {
  const answerOf = ({ attributes }: Call) => textIn(attributes, ATTRIBUTE.responseId, ATTRIBUTE.requestModel);
  const isHit = ({ attributes }: Call) => attributes[ATTRIBUTE.source] === 'cache';
  const hits = calls.filter(isHit);
  if (hits.length === 0) return hits;
  const fetched = new Set(
    calls.filter((call) => !isHit(call) && call.attributes[ATTRIBUTE.source] !== 'coalesced').map(answerOf),
  );
  return hits.filter((hit) => !fetched.has(answerOf(hit)));
}

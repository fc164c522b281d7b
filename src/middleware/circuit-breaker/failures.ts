import { isRetryable, ProviderError } from '../../protocol.js';

/** An `outage` affects every caller. A `limit` is a rate limit, a quota or a balance of one credential. */
export type FailureKind = 'outage' | 'limit';

/** Undefined for an error that says nothing about the next call, such as a bad request. */
export function failureKindOf(error: unknown): FailureKind | undefined {
  if (error instanceof ProviderError && isLimit(error)) return 'limit';
  return isRetryable(error) ? 'outage' : undefined;
}

function isLimit({ status, code, message, retryable }: ProviderError): boolean {
  // Anthropic reports an empty balance with a 400.
  if (status !== 429) return status === 402 || (status === 400 && message.includes('credit balance is too low'));
  // Two 429s say nothing about the quota: our own limiter's refusal, and a single request that exceeds the whole limit.
  return retryable || (code !== 'rate_limit_queue_full' && !message.startsWith('Request too large'));
}

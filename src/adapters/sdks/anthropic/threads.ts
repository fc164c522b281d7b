import { providerError } from '../../fetch/reply/failures.js';
import { syntheticHead } from '../../fetch/reply/reply.js';
import type { ModelRequest } from '../../fetch/request/request.js';

/** Anthropic's helpers send only a thread's new messages. If told that the thread is gone, they resend all of them. */
export function threadIsLost(request: ModelRequest): Error | undefined {
  if (!/BetaToolRunner|message-thread/.test(request.header('x-stainless-helper') ?? '')) return undefined;
  const message = 'The provider that holds this thread has failed';
  const error = { type: 'not_found_error', message, details: { error_code: 'thread_not_found' } };
  const reply = { ...syntheticHead('application/json', 404), body: JSON.stringify({ type: 'error', error }) };
  return providerError({ message, code: 'thread_unreachable', retryable: false }, { kind: 'reply', reply });
}

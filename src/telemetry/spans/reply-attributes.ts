import type { Attributes } from '@opentelemetry/api';
import type { Attempt } from '../../call/call.js';
import type { Ending } from '../../core/types.js';
import { ATTRIBUTE } from '../names.js';
import { set } from './attributes.js';

/** The request id headers of OpenAI (and most others), Anthropic, AWS, Azure, Mistral, Cohere and Vercel. */
const REQUEST_ID_HEADERS = [
  'x-request-id',
  'request-id',
  'x-amzn-requestid',
  'apim-request-id',
  'mistral-correlation-id',
  'x-debug-trace-id',
  'x-vercel-id',
];

/**
 * Adds the last request's status and request id, which provider support asks for. An explicit chain gets them only from
 * an SDK's error.
 */
export function addReply(attributes: Attributes, last: Attempt | undefined, ending: Ending<unknown>): void {
  if (!last) return;
  const { reply } = last;
  const thrown = !reply && !last.call.adapter.http && ending.status === 'error' ? Object(ending.error) : undefined;
  const status = reply?.status ?? thrown?.status;
  let id: unknown = thrown?.requestID;
  for (const name of REQUEST_ID_HEADERS) id ??= reply?.headers.get(name);
  if (typeof status === 'number') attributes[ATTRIBUTE.statusCode] = status;
  if (typeof id === 'string') set(attributes, ATTRIBUTE.requestId, id.slice(0, 200));
}

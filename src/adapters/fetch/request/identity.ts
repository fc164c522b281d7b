import { hash } from 'node:crypto';
import type { RequestIdentity } from '../../../call/adapter.js';
import { longIntegersIn } from './long-integers.js';
import type { ModelRequest } from './request.js';
import { withoutSignature } from './signature.js';

/** Headers and query parameters that change the answer and are known to hold no secret. */
const PUBLIC =
  /^(?:anthropic-(?:version|beta)|openai-beta|api-version|alt|beta|ai-(?:language-)?model-(?:id|streaming))$/;

/** Headers that differ between equal requests, or between ways of sending one. */
const INCIDENTAL = new RegExp(
  '^(?:x-stainless-.*|x-goog-api-client|user-agent|content-(?:length|type|encoding)|accept-encoding|date|' +
    'x-amz-(?:date|user-agent|content-sha256)|amz-sdk-.*|x-fern-.*|ai-o11y-.*|' +
    'trace(?:parent|state)|baggage|b3|x-b3-.*|uber-trace-id|sentry-trace|x-datadog-.*|x-amzn-trace-id|' +
    'x-cloud-trace-context|.*idempotency-key|.*(?:request|correlation)-id)$',
);

/**
 * Any header or parameter that we do not know may be a credential, so it distinguishes requests but is never stored.
 */
export function identityOf({
  url,
  headers,
  body: whole,
  text,
  facts,
  endpoint,
  isJson,
}: ModelRequest): RequestIdentity {
  const { body = whole, secrets = [] } = endpoint.format.splitSecrets?.(whole) ?? {};
  const given = [...headers].filter(([name]) => !INCIDENTAL.test(name));
  const fields = [...url.searchParams, ...given.map(([name, value]) => [name, withoutSignature(value)] as const)];
  const options = Object.fromEntries(fields.filter(([name]) => PUBLIC.test(name)));
  // Stored keys list only long integers that follow a colon. To keep them valid, the full list is used only if it
  // differs.
  const afterColons = text.match(/(?<=:\s?-?)\d{16,}/g);
  const all = longIntegersIn(text);
  const exact = all.every((digits, index) => digits === afterColons?.[index]) ? afterColons : all;
  return {
    request: {
      path: url.pathname,
      ...(Object.keys(options).length > 0 && { options }),
      body: isJson ? body : hash('sha256', text),
    },
    origin: url.origin,
    credential: [[...fields.filter(([name]) => !PUBLIC.test(name)), ...secrets], exact],
    exact,
    stateful: facts.stateful,
  };
}

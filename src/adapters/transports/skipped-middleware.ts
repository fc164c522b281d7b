/*
 * Middleware runs only at `fetch`. A call over another transport gets a warning, or is stopped if a middleware is
 * required.
 */
import type { Call } from '../../call/call.js';
import { wholeRun } from '../../call/pipeline.js';
import type { Scope } from '../../call/scope.js';
import { warnOnce } from '../../core/diagnostics.js';
import { ProviderError } from '../../core/errors.js';
import { type AnyMiddleware, nameOf } from '../../core/middleware.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import type { Plan } from '../fetch/plan.js';

export type Transport = 'undici' | 'node:http' | 'node:http2' | 'WebSocket';

const REMEDIES: Record<Transport, string> = {
  undici: 'Create the client after instrument(), or give it `fetch: wrapFetch(fetch)`.',
  'node:http': 'Have the client use the global fetch, or make the call in the handler of buildChain().',
  'node:http2': 'Use instrumentBedrock() for the AWS client, and the handler of buildChain() for any other.',
  WebSocket: 'Use the HTTP API, or make the call in the handler of buildChain().',
};

export const bypassOf = (transport: Transport) =>
  `a model call went through ${transport} and not through the fetch that spanchain wraps`;

export function reportSkipped(call: Call, skipped: readonly AnyMiddleware[], transport: Transport): void {
  if (skipped.length === 0) return;
  const names = skipped.map(nameOf);
  call.telemetry.span?.setAttribute(ATTRIBUTE.skippedMiddleware, names);
  if (skipped.some(({ traits }) => traits?.required) || warnedOf.has(transport)) return;
  warnedOf.add(transport);
  const message = `${bypassOf(transport)}. It is observed, but skips the middleware: ${names.join(', ')}.`;
  warnOnce(warnedOf, `${message} ${REMEDIES[transport]}`);
}

const warnedOf = new Set<Transport>();

/**
 * The error for a request that cannot pass through a required middleware. SDKs hide its message, so it is also printed.
 */
export function refusalIn(plan: Plan, scope: Scope, cause: string, transport?: Transport): ProviderError | undefined {
  wholeRun.onBypass?.(cause, scope);
  const required = plan.pipeline.requiredIn(scope);
  if (!required) return undefined;
  const remedy = transport ? REMEDIES[transport] : 'To let it through, list it in the option `exclude`.';
  const message = `The request was not sent: ${cause}, so it cannot pass the middleware "${nameOf(required)}". ${remedy}`;
  warnOnce(required, message);
  return new ProviderError(message, { code: 'middleware_required', retryable: false });
}

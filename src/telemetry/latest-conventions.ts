/*
 * The GenAI conventions v0.1.0, which an app opts in to. Telemetry is built with the default names, and renamed at the
 * end.
 */
import type { Attributes } from '@opentelemetry/api';
import { ATTRIBUTE } from './names.js';

export function usesLatestConventions(env = process.env): boolean {
  const values = env.OTEL_SEMCONV_STABILITY_OPT_IN?.split(',') ?? [];
  return values.some((value) => value.trim().toLowerCase() === 'gen_ai_latest_experimental');
}

const RENAMED = [
  [ATTRIBUTE.cacheCreationTokens, ATTRIBUTE.cacheWriteTokens],
  [ATTRIBUTE.workflow, ATTRIBUTE.agent],
] as const;

export function inLatestNames(given: Attributes): Attributes {
  const attributes = { ...given };
  for (const [old, latest] of RENAMED) {
    if (!(old in attributes)) continue;
    attributes[latest] = attributes[old];
    delete attributes[old];
  }
  if (attributes[ATTRIBUTE.provider] === 'mistral_ai') attributes[ATTRIBUTE.provider] = 'mistral';
  return attributes;
}

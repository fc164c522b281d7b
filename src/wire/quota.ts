import type { Quota } from '../core/model.js';
import { decimal } from './failure.js';
import type { Header } from './format.js';

/** No provider's limit has a window longer than a day. A larger value is a timestamp or a mistake. */
const MAX_RESET_SECONDS = 86_400;
const DURATION = /^(?:([\d.]+)h)?(?:([\d.]+)m(?!s))?(?:([\d.]+)s)?(?:([\d.]+)ms)?$/;

function names(limit: Quota['limit'], pattern: string) {
  const named = (field: string) => pattern.replace('*', field);
  return { limit, size: named('limit'), remaining: named('remaining'), reset: named('reset') };
}

/**
 * For each limit, the first header set that is present is used. Anthropic's `tokens` can be a sum that hides an
 * exhausted part, so both parts are read too.
 */
const HEADERS = [
  names('requests', 'x-ratelimit-*-requests'),
  names('requests', 'anthropic-ratelimit-requests-*'),
  names('tokens', 'x-ratelimit-*-tokens'),
  names('tokens', 'anthropic-ratelimit-tokens-*'),
  names('input_tokens', 'anthropic-ratelimit-input-tokens-*'),
  names('output_tokens', 'anthropic-ratelimit-output-tokens-*'),
];

/** Reads the remaining quotas from a response's headers. A limit with a missing or invalid value is left out. */
export function readQuotas(header: Header, nowMs: number): Quota[] {
  const quotas: Quota[] = [];
  for (const named of HEADERS) {
    if (quotas.at(-1)?.limit === named.limit) continue;
    const remaining = decimal(header(named.remaining));
    if (remaining === undefined) continue;
    const size = header(named.size);
    if (size !== undefined && !(Number(size) > 0 && Number(size) >= remaining)) continue;
    const resetSeconds = secondsUntil(header(named.reset)?.trim() ?? '', nowMs);
    if (resetSeconds <= MAX_RESET_SECONDS) quotas.push({ limit: named.limit, remaining, resetSeconds });
  }
  return quotas;
}

/** Reads `6m0s`, a timestamp or bare seconds. NaN for anything else, and for Azure's 0, which means unknown. */
function secondsUntil(reset: string, nowMs: number): number {
  if (/^\d{4}-\d\d-\d\dT/.test(reset)) return Math.max(0, (Date.parse(reset) - nowMs) / 1000);
  const duration = reset === '' ? null : DURATION.exec(reset);
  if (!duration) return decimal(reset) || Number.NaN;
  const [, hours = 0, minutes = 0, seconds = 0, milliseconds = 0] = duration;
  return Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds) + Number(milliseconds) / 1000;
}

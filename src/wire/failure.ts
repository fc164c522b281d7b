import type { Failure, Header, JsonObject } from './format.js';
import { asObject, asObjects, asText, defined, isObject } from './shared/json.js';

/** A 429 with one of these codes is a billing problem, so waiting will not help. */
const FINAL_CODES = new Set<unknown>([
  'insufficient_quota',
  'credit_balance_exhausted',
  'organization_spend_limit_exceeded',
  'project_spend_limit_exceeded',
  'organization_usage_limit_exceeded',
  'enforced_spend_limit_reached',
  'contract_spend_limit_reached',
]);

/** The HTTP status to assume for a named error that arrives inside a 200 response. */
const STATUS_BY_NAME = new Map<unknown, number>(
  Object.entries({
    invalid_request_error: 400,
    invalid_prompt: 400,
    authentication_error: 401,
    billing_error: 402,
    permission_error: 403,
    not_found_error: 404,
    model_not_found: 404,
    request_too_large: 413,
    failed_dependency: 424,
    insufficient_quota: 429,
    rate_limit_error: 429,
    rate_limit_exceeded: 429,
    too_many_requests: 429,
    RESOURCE_EXHAUSTED: 429,
    api_error: 500,
    server_error: 500,
    internal_error: 500,
    internal_server_error: 500,
    INTERNAL: 500,
    server_is_overloaded: 503,
    service_unavailable_error: 503,
    service_unavailable: 503,
    slow_down: 503,
    UNAVAILABLE: 503,
    timeout_error: 504,
    gateway_timeout: 504,
    deadline_exceeded: 504,
    DEADLINE_EXCEEDED: 504,
    overloaded_error: 529,
  }),
);

/** The code becomes a metric attribute, so reject sentences, numbers and request ids. */
const CODE = /^(?!.*\d{4})[A-Za-z][\w.-]{0,63}$/;
const DECIMAL = /^\d+(?:\.\d+)?$/;
/** A proxy's error page can be any length. */
const MAX_MESSAGE_LENGTH = 2000;

/** Reads a non-2xx response. `body` is parsed JSON, text or undefined. */
export function readFailure(status: number, body: unknown, header: Header, nowMs: number): Failure {
  const failure = classify(errorIn(body), status);
  const verdict = header('x-should-retry')?.trim().toLowerCase();
  if (verdict === 'true' || verdict === 'false') failure.retryable = verdict === 'true';
  return defined({ ...failure, retryAfterSeconds: waitInHeaders(header, nowMs) ?? failure.retryAfterSeconds });
}

/** Reads a body or a frame that reports an error although the status was 200. */
export function readEmbeddedFailure(body: unknown): Failure {
  const error = errorIn(body);
  const stated = [error.code, error.status, error.status_code].map(asStatus).find(Boolean);
  const named = [error.code, error.status, error.type].map((name) => STATUS_BY_NAME.get(name)).find(Boolean);
  return classify(error, stated ?? named);
}

/** The failure in a 200 body or frame, if it has an `error`. */
export function failureIn(body: JsonObject): Failure | undefined {
  return body.error ? readEmbeddedFailure(body) : undefined;
}

function asStatus(value: unknown): number | undefined {
  return (typeof value === 'number' || typeof value === 'string') && /^[45]\d\d$/.test(`${value}`) ? +value : undefined;
}

function errorIn(body: unknown): JsonObject {
  if (typeof body === 'string') return { message: body.trim() };
  // Gemini wraps the error of a streaming method in a list.
  const outer = asObject(Array.isArray(body) ? body[0] : body);
  if (isObject(outer.error)) return outer.error;
  const message = asText(outer.message) ?? asText(outer.error) ?? outer.detail;
  return { ...outer, message, type: outer.type === 'error' ? undefined : outer.type };
}

function classify(error: JsonObject, status: number | undefined): Failure {
  const names = [asObject(error.details).error_code, error.code, error.status, error.type];
  const message = asText(error.message)?.slice(0, MAX_MESSAGE_LENGTH);
  const transient = status !== undefined && (status === 408 || status === 409 || status === 429 || status >= 500);
  const final = status === 429 && (names.some((name) => FINAL_CODES.has(name)) || isPermanentLimit(error, message));
  const delay = asObjects(error.details).find((detail) => asText(detail.retryDelay))?.retryDelay;
  return defined({
    message: message ?? (status ? `The provider answered with status ${status}` : 'The provider reported an error'),
    status,
    code: names.map(asText).find((name) => name !== undefined && CODE.test(name)),
    retryable: transient && !final,
    retryAfterSeconds: decimal(asText(delay)?.replace(/s$/, '')),
  });
}

/** Whether retrying is pointless: the request exceeds the whole limit, or the quota is daily or zero. */
function isPermanentLimit(error: JsonObject, message = ''): boolean {
  if (message.startsWith('Request too large')) return true;
  // Gemini leaves out a `quotaValue` of 0, as protobuf does with defaults, and then only the message has it.
  if (error.status === 'RESOURCE_EXHAUSTED' && /\blimit: 0(?!\.?\d)/.test(message)) return true;
  return asObjects(error.details)
    .flatMap((detail) => asObjects(detail.violations))
    .some(({ quotaId, quotaValue }) => asText(quotaId)?.includes('PerDay') || quotaValue === '0' || quotaValue === 0);
}

function waitInHeaders(header: Header, nowMs: number): number | undefined {
  const milliseconds = decimal(header('retry-after-ms'));
  if (milliseconds !== undefined) return milliseconds / 1000;
  const after = header('retry-after') ?? '';
  // Date.parse accepts almost anything, even "-1". A real HTTP date has a time of day.
  const dateMs = /\d\d:\d\d/.test(after) ? Date.parse(after) : Number.NaN;
  return Number.isNaN(dateMs) ? decimal(after) : Math.max(0, (dateMs - nowMs) / 1000);
}

/** Parses a header value as a non-negative decimal number. */
export function decimal(text: string | undefined): number | undefined {
  const value = text !== undefined && DECIMAL.test(text.trim()) ? Number(text) : undefined;
  return Number.isFinite(value) ? value : undefined;
}

/*
 * The Interactions client in Google's SDK resends a failed request regardless of the response headers, each time as a
 * new, unnumbered `Request`. So we treat an identical request as a resend if it comes while the SDK is waiting to
 * retry.
 */
import { LRUCache } from 'lru-cache';
import type { WireRequest } from '../../../wire/format.js';
import { isFromGoogleSdk } from './index.js';

/** The error that a chain gave up on, and the outermost middleware of that chain. */
interface GivenUp {
  error: unknown;
  by: unknown;
}

interface Expected extends GivenUp {
  /** The time span in which the resend comes, by `performance.now()`. */
  fromMs: number;
  untilMs: number;
  response?: Response;
}

/** The SDK's defaults. Its jitter shortens each wait by up to a quarter. */
const MAX_RESENDS = 4;
const FIRST_WAIT_MS = 500;
const LATENESS_MS = 500;

const awaited = new LRUCache<string, Expected[]>({ max: 1000, ttl: 10_000 });
const resendCounts = new WeakMap<object, number>();

export const isInteraction = (request: WireRequest): boolean =>
  isFromGoogleSdk(request) && request.url.pathname.endsWith('/interactions');

const isOpen = ({ untilMs, response }: Expected) => performance.now() < untilMs && !response?.bodyUsed;

function awaitResend(key: string, entry: Expected): void {
  awaited.purgeStale();
  awaited.set(key, [...(awaited.get(key) ?? []).filter(isOpen), entry]);
}

/** The SDK reads a failed response's body only after its last try. Until then, we tell it to retry without waiting. */
export function awaitResendAfterReply(key: string, givenUp: GivenUp, response: Response): void {
  const { status } = response;
  if (status !== 408 && status !== 409 && status !== 429 && status < 500) return;
  response.headers.set('retry-after-ms', '1');
  awaitResend(key, { ...givenUp, response, fromMs: 0, untilMs: performance.now() + 10 * LATENESS_MS });
}

/** Nothing shows whether the SDK will retry after a connection error, so we recognise a resend only by its timing. */
export function awaitResendAfterThrow(key: string, givenUp: GivenUp): void {
  const count = resendCounts.get(Object(givenUp.error)) ?? 0;
  resendCounts.set(Object(givenUp.error), count + 1);
  if (count >= MAX_RESENDS) return;
  const [start, waitMs] = [performance.now(), FIRST_WAIT_MS * 2 ** count];
  awaitResend(key, { ...givenUp, fromMs: start + 0.7 * waitMs, untilMs: start + waitMs + LATENESS_MS });
}

/** Each failure accounts for one resend. */
export function takeResend(key: string, by: unknown): GivenUp | undefined {
  const entries = awaited.get(key) ?? [];
  const index = entries.findIndex((entry) => entry.by === by && isOpen(entry) && performance.now() > entry.fromMs);
  return index < 0 ? undefined : entries.splice(index, 1)[0];
}

export const awaitsResends = (): boolean => awaited.size > 0;

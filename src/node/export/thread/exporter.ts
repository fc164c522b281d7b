import type { ExportResult } from '@opentelemetry/core';
import { isRetriedOrTimedOut } from '../../otel-internals/exporter-errors.js';
import { listening } from '../../otel-internals/exporter-log.js';
import { WEB_PAGE } from '../advice.js';
import type { Payload } from '../batching/batch.js';
import { type PlainPoint, type PlainSpan, unpackPoints, unpackSpan } from '../batching/items.js';
import { type OtlpEndpoint, reasonOf } from '../endpoint.js';
import loadExporter from './load-exporter.cjs';
import { retryInfoSeconds } from './retry-info.js';

type Result =
  | { status: 'accepted' }
  | { status: 'rejected'; reason: string; count: number }
  | { status: 'refused' | 'too-large'; reason: string }
  | { status: 'unreachable'; reason: string; retryAfterSeconds?: number };

/** Sends one request, and never rejects. Calls `onRetry` for each retry pause that is short enough to wait for. */
export type Send = (payload: Payload, onRetry: (seconds: number) => void) => Promise<Result>;

/** A flush or an ending process waits out a pause of up to this long. */
const SHORT_PAUSE_SECONDS = 5;

interface SdkExporter {
  export(batch: unknown, done: (result: ExportResult) => void): void;
}

/** Sends with OpenTelemetry's own OTLP exporter, which reads the standard variables. */
export function otlpExporter(endpoint: OtlpEndpoint): Send {
  let exporter: SdkExporter;
  try {
    exporter = new (loadExporter[endpoint.signal][endpoint.protocol]())();
  } catch (error) {
    // The thread must stay alive to report this, because the app may be blocked waiting for it.
    return async () => ({ status: 'refused', reason: reasonOf(error) });
  }

  return async ({ resource, items }, onRetry) => {
    let accepted: Result = { status: 'accepted' };
    let retryAfterSeconds: number | undefined;
    const listener = {
      onRetry,
      onRejected(count: number, reason: string) {
        accepted = { status: 'rejected', reason, count: Math.min(count, items.length) };
      },
      onWebPage() {
        accepted = { status: 'refused', reason: WEB_PAGE };
      },
      onRetryAfter(seconds: number) {
        // A shorter pause may be the exporter's own backoff, and not a request from the collector.
        if (seconds > SHORT_PAUSE_SECONDS) retryAfterSeconds = seconds;
      },
    };
    const { error } = await new Promise<ExportResult>((resolve) => {
      const batch =
        endpoint.signal === 'traces'
          ? (items as PlainSpan[]).map((span) => unpackSpan(resource, span))
          : unpackPoints(resource, items as PlainPoint[]);
      listening(listener, () => exporter.export(batch, resolve));
    }).catch((error: Error) => ({ error }));
    if (!error) return accepted;

    const askedSeconds = retryInfoSeconds(error);
    const status = statusOf(error, askedSeconds !== undefined);
    if (status === 'unreachable' && askedSeconds && askedSeconds <= SHORT_PAUSE_SECONDS) onRetry(askedSeconds);
    return { status, reason: reasonOf(error), retryAfterSeconds: askedSeconds ?? retryAfterSeconds };
  };
}

/** The codes that OTLP's specification says to retry. */
const RETRYABLE_HTTP = [429, 502, 503, 504];
const RETRYABLE_GRPC = [1, 4, 10, 11, 14, 15];
const GRPC_RESOURCE_EXHAUSTED = 8;
const NETWORK_ERROR = /^E(CONN\w+|PIPE|TIMEDOUT|AI_AGAIN|NOTFOUND|(NET|HOST)(UNREACH|DOWN)|ADDRNOTAVAIL|MFILE)$/;

function statusOf(error: Error & { code?: unknown }, hasRetryInfo: boolean): 'refused' | 'too-large' | 'unreachable' {
  const { message, code } = error;
  if (code === 413 || (code === GRPC_RESOURCE_EXHAUSTED && /larger than|too large|exceeds max/i.test(message))) {
    return 'too-large';
  }
  // The specification allows a retry of this one only if the server says that it can recover.
  if (code === GRPC_RESOURCE_EXHAUSTED) return hasRetryInfo ? 'unreachable' : 'refused';
  if (typeof code === 'string') return NETWORK_ERROR.test(code) ? 'unreachable' : 'refused';
  if (typeof code === 'number')
    return [...RETRYABLE_HTTP, ...RETRYABLE_GRPC].includes(code) ? 'unreachable' : 'refused';
  return isRetriedOrTimedOut(error) ? 'unreachable' : 'refused';
}

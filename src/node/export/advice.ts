import { firstCharacters, maskUrl } from '../../core/util/text.js';
import { isCertificateWarning } from '../otel-internals/exporter-errors.js';
import type { PlainPoint } from './batching/items.js';
import type { OtlpEndpoint } from './endpoint.js';
import { SERIES_PER_COUNTER, SERIES_PER_METRIC } from './limits.js';
import type { Cause, Failure } from './messages.js';

/** A reason can be a server's own text. */
const MAX_REASON_CHARACTERS = 300;
export const WEB_PAGE = 'it answered with a web page';
const SEND_LESS = 'sample with OTEL_TRACES_SAMPLER, or capture less content with maxContentBytes';

/** What went wrong and what to do about it, on one line. */
export function adviceFor(endpoint: OtlpEndpoint, { cause, reason }: Pick<Failure, 'cause' | 'reason'>): string {
  const what = `could not send ${endpoint.signal} to ${maskUrl(endpoint.url)}`;
  const why = `${PREFIXES[cause] ?? ''}${firstCharacters(reason, MAX_REASON_CHARACTERS)}`;
  return `${what} (${why}). ${remedyFor(endpoint, cause, reason)}`;
}

const PREFIXES: Partial<Record<Cause, string>> = {
  rejected: 'it rejected some of the data: ',
  thread: 'the export thread failed: ',
};

function remedyFor(endpoint: OtlpEndpoint, cause: Cause, reason: string): string {
  switch (cause) {
    case 'unreachable':
      return endpoint.configured
        ? 'Check that the collector is running, and OTEL_EXPORTER_OTLP_ENDPOINT, _PROTOCOL and _HEADERS.'
        : 'Start a collector (npx spanchain stack <folder> writes one), set OTEL_EXPORTER_OTLP_ENDPOINT, or set SPANCHAIN_PRINT=true to see traces here.';
    case 'refused':
      return remedyForRefusal(endpoint, reason);
    case 'too-large':
      return "Raise the collector's limit on the size of a request, or lower maxContentBytes.";
    case 'rejected':
      return "Check the collector's limits and its log.";
    case 'slow':
      return 'Raise OTEL_EXPORTER_OTLP_TIMEOUT to wait longer, or use a collector that is nearer.';
    case 'queue-full':
      if (reason.includes('OTEL_BSP_MAX_QUEUE_SIZE')) return 'Raise that variable, or unset it.';
      return endpoint.signal === 'traces'
        ? `Check that the collector is running and keeps up, ${SEND_LESS}.`
        : 'Check that the collector is running and keeps up, or raise OTEL_METRIC_EXPORT_INTERVAL.';
    case 'thread':
      return "Check that the process may start worker threads, and that spanchain's files are all there.";
    case 'main-thread-busy':
      return `Do not block the main thread while worker threads record, ${SEND_LESS}.`;
    case 'worker-stopped':
      return 'Its totals are too low. Await flush() in the worker before it is stopped.';
    case 'open':
      return 'Let running calls finish before the process ends.';
  }
}

function remedyForRefusal({ signal, protocol }: OtlpEndpoint, reason: string): string {
  if (reason === 'HTTP 415') {
    return `Set OTEL_EXPORTER_OTLP_PROTOCOL=${protocol === 'http/json' ? 'http/protobuf' : 'http/json'}.`;
  }
  if (/^HTTP 40[13]|UNAUTHENTICATED|PERMISSION_DENIED/.test(reason)) {
    return 'Check the credentials in OTEL_EXPORTER_OTLP_HEADERS.';
  }
  if (/^HTTP 404|UNIMPLEMENTED/.test(reason)) {
    const off = `OTEL_${signal.toUpperCase()}_EXPORTER=none`;
    return `Check OTEL_EXPORTER_OTLP_ENDPOINT, or set ${off} if this backend does not accept ${signal}.`;
  }
  if (/RESOURCE_EXHAUSTED/.test(reason))
    return 'The collector did not ask for a retry. Check its limits and your quota.';
  if (reason === WEB_PAGE)
    return "Set OTEL_EXPORTER_OTLP_ENDPOINT to the backend's OTLP port, usually 4318, and not to its UI.";
  if (/CERT|SIGNATURE/.test(reason)) return "Check the collector's certificate, and OTEL_EXPORTER_OTLP_CERTIFICATE.";
  return "Check the collector's log, and OTEL_EXPORTER_OTLP_ENDPOINT, _PROTOCOL and _HEADERS.";
}

/** If `text` is an exporter's warning about a missing certificate or key file, the advice for it. */
export function adviceForWarning(text: string): string | undefined {
  if (!isCertificateWarning(text)) return undefined;
  return `the OTLP exporter says: ${text}. Check OTEL_EXPORTER_OTLP_CERTIFICATE, _CLIENT_CERTIFICATE and _CLIENT_KEY.`;
}

export function adviceForOverflow(points: PlainPoint[]): string {
  const amounts = points.map(({ metric, point: { value } }) => {
    const amount =
      typeof value === 'number' ? `a sum of ${Number(value.toPrecision(6))}` : counted(value.count, 'record');
    return `${amount} of ${metric.descriptor.name}`;
  });
  return (
    `a metric had more than ${SERIES_PER_METRIC.toLocaleString('en')} series (a counter, ${SERIES_PER_COUNTER.toLocaleString('en')}), so the rest lost their attributes and ` +
    `went to the series otel.metric.overflow: ${amounts.join(', ')}. Keep ids out of the names of agents, tools and ` +
    "models, and out of a metric's other attributes."
  );
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

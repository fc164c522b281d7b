/* The SDK's exporters describe some failures only in the wording of an error or a log line. */

interface ExportError {
  name?: string;
  message?: string;
  code?: unknown;
}

/** The HTTP status behind an exporter's error, in words. Undefined for any other error. */
export function httpStatusOf({ name, message = '', code }: ExportError): string | undefined {
  if (name !== 'OTLPExporterError') return undefined;
  if (typeof code === 'number') return `HTTP ${code}`;
  return /retryable status/.test(message) ? 'HTTP 429, 502, 503 or 504' : undefined;
}

/** For an error with no code. The HTTP exporter sets none for a status that it has retried, or for a timeout. */
export function isRetriedOrTimedOut({ name, message = '' }: ExportError): boolean {
  return name === 'OTLPExporterError' || /timed out/i.test(message);
}

/** True for an exporter's warning that it could not load a configured certificate or key. */
export function isCertificateWarning(text: string): boolean {
  return /^Failed to read|^Client key and certificate/.test(text);
}

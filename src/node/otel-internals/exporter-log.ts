/* The SDK's exporters report partial successes and retries only to their logger, so we listen there. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { format } from 'node:util';
import { DiagLogLevel, diag } from '@opentelemetry/api';
import { parseJson } from '../../core/util/text.js';
import type { LogLevel } from '../export/messages.js';

export interface ExportListener {
  onRejected(count: number, reason: string): void;
  /** The response is a success, but is HTML, as a backend's UI returns for any request. */
  onWebPage(): void;
  /** The exporter will try again by itself after this long. */
  onRetry(seconds: number): void;
  /** The exporter has stopped trying, since the next try is due only after this long. */
  onRetryAfter(seconds: number): void;
}

const current = new AsyncLocalStorage<ExportListener>();

/** Runs one export, and tells `listener` what the exporter logs about it. */
export function listening(listener: ExportListener, run: () => void): void {
  current.run(listener, run);
}

/** Takes over this thread's logger. `pass` gets the lines that are not a partial success. */
export function readExporterLog(pass: (level: LogLevel, text: string) => void): void {
  const at =
    (level?: LogLevel) =>
    (message: string, ...details: unknown[]) => {
      if (!interpret(message, details) && level) pass(level, format(message, ...details));
    };
  // At the level `debug` an exporter logs every span, content included.
  const logger = { error: at('error'), warn: at('warn'), info: at('info'), debug() {}, verbose: at() };
  diag.setLogger(logger, DiagLogLevel.VERBOSE);
}

/** True if the line is a partial success that lost something. One that only warns is left to the log. */
function interpret(message: string, details: unknown[]): boolean {
  const listener = current.getStore();
  const [, retry] = /^Scheduling export retry in (\d+)ms/.exec(message) ?? [];
  if (retry) listener?.onRetry(Number(retry) / 1000);
  const [, retryAfter] = /^Export retry time (\d+)ms exceeds/.exec(message) ?? [];
  if (retryAfter) listener?.onRetryAfter(Number(retryAfter) / 1000);
  // The JSON exporter logs its parse error, and the protobuf exporter logs the response.
  const reply = details.find(Buffer.isBuffer);
  if (/^Failed to parse .*token '<'/.test(message) || /^\s*</.test(String(reply))) listener?.onWebPage();

  if (!/^Received Partial Success/i.test(message)) return false;
  const { rejectedSpans, rejectedDataPoints, errorMessage } = Object(parseJson(String(details[0])));
  const count = Number(rejectedSpans ?? rejectedDataPoints);
  if (count > 0) listener?.onRejected(count, String(errorMessage || 'no reason given'));
  return count > 0;
}

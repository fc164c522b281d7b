import { isMainThread } from 'node:worker_threads';
import { warnOnce } from '../../core/diagnostics.js';
import type { SpanWatcher } from '../otel-internals/sdk-internals.js';
import { IS_NODE } from '../signals.js';

const WARNING =
  'this worker thread exports its own telemetry, and loses what it has not yet sent if it is terminated or the process ' +
  'ends first. Load spanchain in the main thread before the worker starts, as ' +
  "NODE_OPTIONS='--import spanchain/register' does.";

/**
 * A warning for a worker with no link to the main thread. It warns at the first span, since a stopped worker cannot.
 */
export function unlinkedWorkerWarning(): SpanWatcher | undefined {
  if (isMainThread || !IS_NODE) return undefined;
  return { onStart: () => warnOnce(unlinkedWorkerWarning, WARNING) };
}

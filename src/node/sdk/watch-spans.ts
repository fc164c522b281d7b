import type { TracerProvider } from '@opentelemetry/api';
import { warnOnce } from '../../core/diagnostics.js';
import { registered } from '../../core/otel.js';
import { addWatcher, type SpanWatcher } from '../otel-internals/sdk-internals.js';

const watchers: SpanWatcher[] = [];

/** Shows `watcher` the spans of the registered provider, and of one that the app registers later. */
export function watchSpans(watcher: SpanWatcher): void {
  watchers.push(watcher);
  const provider = registered().trace;
  if (provider) attach(provider, watcher);
}

export function followProvider(provider: TracerProvider): void {
  for (const watcher of watchers) attach(provider, watcher);
}

function attach(provider: TracerProvider, watcher: SpanWatcher): void {
  if (addWatcher(provider, watcher)) return;
  warnOnce(
    watchers,
    "traces cannot be printed or saved, since the app's tracer provider is not from OpenTelemetry's SDK.",
  );
}

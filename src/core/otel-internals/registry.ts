/* The shape of the OpenTelemetry API's global registry. For the SDK's private parts, see node/otel-internals. */
import type { ContextManager, DiagLogger, MeterProvider, TextMapPropagator, TracerProvider } from '@opentelemetry/api';

interface Registered {
  trace?: TracerProvider;
  metrics?: MeterProvider;
  context?: ContextManager;
  propagation?: TextMapPropagator;
  diag?: DiagLogger;
}

const REGISTRY = Symbol.for('opentelemetry.js.api.1');
const NOTHING: Registered = {};

/**
 * What the app has currently registered with OpenTelemetry. We read the registry directly, because the API's getters
 * return no-ops if the app registered through an older copy of the API than ours.
 */
export function registered(): Registered {
  return (globalThis as { [REGISTRY]?: Registered })[REGISTRY] ?? NOTHING;
}

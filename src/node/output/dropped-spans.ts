/* A span processor never sees a span that the sampler drops, so we check the spans that our own tracer returns. */
import type { ProxyTracerProvider, TracerProvider } from '@opentelemetry/api';
import { INSTRUMENTATION_SCOPE, registered } from '../../core/otel.js';

const listeners: (() => void)[] = [];
const watched = new WeakSet<TracerProvider>();

/** Calls `listener` for each of our spans that is not recorded, by the registered provider or one that the app registers later. */
export function watchDroppedSpans(listener: () => void): void {
  listeners.push(listener);
  const provider = registered().trace;
  if (provider) followDroppedSpans(provider);
}

export function followDroppedSpans(provider: TracerProvider): void {
  const real = (provider as Partial<ProxyTracerProvider>).getDelegate?.() ?? provider;
  if (listeners.length === 0 || watched.has(real)) return;
  watched.add(real);
  // The SDK keeps one tracer for each scope, so this is the one that our spans come from.
  const tracer = real.getTracer(INSTRUMENTATION_SCOPE);
  const startSpan = tracer.startSpan.bind(tracer);
  tracer.startSpan = (...args) => {
    const span = startSpan(...args);
    if (!span.isRecording()) for (const listener of listeners) listener();
    return span;
  };
}

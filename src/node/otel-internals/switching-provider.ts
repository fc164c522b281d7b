import type { Tracer, TracerProvider } from '@opentelemetry/api';

/**
 * A provider whose tracers follow `current()`. Apps get tracers at the top of a module, before they start their SDK,
 * and those must switch to that SDK. Like the API's own proxy, it has `getDelegate`, which apps call to flush.
 */
export function switchingProvider(current: () => TracerProvider): TracerProvider & { getDelegate(): TracerProvider } {
  return {
    getDelegate: current,
    getTracer(...scope) {
      let provider: TracerProvider | undefined;
      let tracer: Tracer;
      const now = (): Tracer => {
        if (provider !== current()) {
          provider = current();
          tracer = provider.getTracer(...scope);
        }
        return tracer;
      };
      return {
        startSpan: (name, options, context) => now().startSpan(name, options, context),
        startActiveSpan(...args: unknown[]) {
          const target = now();
          return Reflect.apply(target.startActiveSpan, target, args);
        },
      };
    },
  };
}

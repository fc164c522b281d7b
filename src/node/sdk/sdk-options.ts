import { createRequire, syncBuiltinESMExports } from 'node:module';
import { type MeterProvider, metrics, type TracerProvider, trace } from '@opentelemetry/api';
import type { ViewOptions } from '@opentelemetry/sdk-metrics';
import type { Sampler, SpanProcessor } from '@opentelemetry/sdk-trace';
import { list, optional, record, withMethods } from '../../core/util/check.js';

/** The methods that spanchain needs from an OpenTelemetry instrumentation. */
export interface OtelInstrumentation {
  setTracerProvider(provider: TracerProvider): void;
  setMeterProvider(provider: MeterProvider): void;
  getConfig(): { enabled?: boolean };
  enable(): void;
}

/** These options work as in OpenTelemetry's `NodeSDK`. */
export interface SdkOptions {
  /** Such as `new HttpInstrumentation()`. They also work with an SDK that the app starts itself. */
  instrumentations?: readonly (OtelInstrumentation | readonly OtelInstrumentation[])[];
  /** These run before spanchain's own export, and do not replace it. */
  spanProcessors?: readonly SpanProcessor[];
  /** Overrides `OTEL_TRACES_SAMPLER`. */
  sampler?: Sampler;
  views?: readonly ViewOptions[];
}

export const SDK_OPTIONS = ['instrumentations', 'spanProcessors', 'sampler', 'views'] as const;

export function checkSdkOptions(owner: string, options: SdkOptions): SdkOptions {
  const { instrumentations, spanProcessors, sampler, views } = options;
  const listed = (name: (typeof SDK_OPTIONS)[number]) =>
    list(`${owner}: ${name}`, (options[name] ?? []) as object[]).flat();
  for (const each of listed('instrumentations'))
    withMethods(`${owner}: each of instrumentations`, each as OtelInstrumentation, ['setTracerProvider']);
  for (const each of listed('spanProcessors'))
    withMethods(`${owner}: each of spanProcessors`, each as SpanProcessor, ['onStart', 'onEnd']);
  for (const each of listed('views')) record(`${owner}: each of views`, each);
  optional((name, given) => withMethods(name, given, ['shouldSample']), `${owner}: sampler`, sampler);
  return { instrumentations, spanProcessors, sampler, views };
}

export function startInstrumentations({ instrumentations = [] }: SdkOptions): void {
  for (const each of instrumentations.flat()) {
    each.setTracerProvider(trace.getTracerProvider());
    each.setMeterProvider(metrics.getMeterProvider());
    if (!each.getConfig().enabled) each.enable();
  }
  // Instrumentations patch a module when it is required, and an ES module app never requires these two.
  if (instrumentations.length === 0) return;
  for (const name of ['http', 'https']) createRequire(process.execPath)(name);
  syncBuiltinESMExports();
}

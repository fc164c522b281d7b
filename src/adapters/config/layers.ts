import type { Observer } from '../../call/call.js';
import { appWide } from '../../call/scope.js';
import { reportFault } from '../../core/diagnostics.js';
import { registered } from '../../core/otel.js';
import { shared } from '../../core/util/shared.js';
import { metricsObserver } from '../../telemetry/metrics/observer.js';
import { destinationOf } from '../../telemetry/metrics/recorder.js';
import { mergeTelemetryOptions, recordersOf, type TelemetryOptions } from '../../telemetry/options.js';
import { spanObserver } from '../../telemetry/spans/span-observer.js';
import type { Layer } from './options.js';

/** Outermost first. The list is replaced and never mutated, so that values derived from it can be cached. */
const installed = shared('layers', () => ({ layers: [] as readonly Layer[] }));

export function installedLayers(): readonly Layer[] {
  return installed.layers;
}

export function setInstalledLayers(layers: readonly Layer[]): void {
  installed.layers = layers;
  appWide.options = telemetryOf(layers);
}

/** An outer layer's option wins, but every layer's recorders are used. */
export function telemetryOf(layers: readonly Layer[]): TelemetryOptions {
  const merged = layers.reduce<TelemetryOptions>((near, { telemetry }) => mergeTelemetryOptions(near, telemetry), {});
  if (merged.recorder === undefined) return merged;
  return { ...merged, recorder: [...new Set(layers.flatMap(({ telemetry }) => recordersOf(telemetry) ?? []))] };
}

/** Tracing and metrics as `instrument` has set them up, for calls that do not pass through fetch. */
export const APP_OBSERVERS: readonly Observer[] = [spanObserver({}), metricsObserver({})];

/** Never rejects. It skips the registered meter provider, whose retries could keep the process alive. */
export async function flushRecorders(): Promise<void> {
  const flushes = (recordersOf(appWide.options as TelemetryOptions) ?? [])
    .filter((recorder) => destinationOf(recorder) !== registered().metrics)
    .map(async (recorder) => recorder.flush?.());
  await Promise.all(flushes.map((flush) => flush.catch((fault) => reportFault('flushing a recorder', fault))));
}

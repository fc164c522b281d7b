import { installedLayers, setInstalledLayers } from './adapters/config/layers.js';
import { type InstrumentOptions, layerOf } from './adapters/config/options.js';
import type { Fetch } from './adapters/fetch/request/request.js';
import { createWrapper, wrapGlobalFetch } from './adapters/fetch/wrapper.js';
import { wrappingOf } from './adapters/fetch/wrapping.js';
import { installTransports } from './adapters/transports/index.js';
import { callable } from './core/util/check.js';
import { shared } from './core/util/shared.js';
import { installBridges } from './frameworks/index.js';
import { defaultRecorder } from './telemetry/metrics/observer.js';

export interface Instrumentation {
  /** Removes the middleware and options that this `instrument()` call added. The last uninstall restores `fetch`. */
  uninstall(): void;
}

/** The functions that remove the framework bridges and the transport hooks. */
const hooks = shared('hooks', () => ({ remove: undefined as (() => void)[] | undefined }));

/**
 * Traces and measures every model call made with `fetch`, undici, `node:http` or a WebSocket. `middleware` runs only on
 * calls that go through the global `fetch`, so call this before the app creates its SDK clients, which capture `fetch`
 * in their constructors. You can call it more than once: the latest call's middleware is outermost, and each model call
 * still has one span.
 *
 * @example
 * instrument({ middleware: [new CacheMiddleware(), new RetryMiddleware()] });
 */
export function instrument(options: InstrumentOptions = {}): Instrumentation {
  const given = layerOf('instrument', options);
  const layer = { ...given, telemetry: { ...given.telemetry, recorder: given.telemetry.recorder ?? defaultRecorder } };
  setInstalledLayers([layer, ...installedLayers()]);
  wrapGlobalFetch();
  hooks.remove ??= [installBridges(), installTransports()];

  return {
    uninstall() {
      setInstalledLayers(installedLayers().filter((other) => other !== layer));
      if (installedLayers().length === 0) restore();
    },
  };
}

/**
 * If someone else has wrapped our wrapper, or a client holds it, it stays in place and passes every request through.
 */
function restore(): void {
  const wrapping = wrappingOf(globalThis.fetch);
  if (wrapping?.global && wrapping.layers.length === 0) globalThis.fetch = wrapping.fetch;
  for (const remove of hooks.remove ?? []) remove();
  hooks.remove = undefined;
}

/**
 * Like `instrument`, for one client only.
 *
 * @example
 * new OpenAI({ fetch: wrapFetch(fetch, { middleware: [new RetryMiddleware()] }) });
 */
export function wrapFetch(fetch: Fetch, options: InstrumentOptions = {}): Fetch {
  callable('wrapFetch: fetch', fetch);
  const inner = wrappingOf(fetch) ?? { fetch, layers: [], global: false };
  return createWrapper({ ...inner, layers: [layerOf('wrapFetch', options), ...inner.layers] });
}

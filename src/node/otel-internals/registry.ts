/*
 * OpenTelemetry's global registry is first come, first served, and a preload always comes first. So that an app can
 * still start its own SDK, ours is only a stand-in: it serves each entry until the app registers something there.
 *
 * The API offers no way to do that. But its `registerGlobal` always assigns the registry to the global, then fails if
 * the entry is taken, then fails if the registry's version is not its own. The assignment tells us that the next two
 * reads come from a registration, so we return the values that let it succeed.
 */
import type { MeterProvider, ProxyTracerProvider, TracerProvider } from '@opentelemetry/api';
import { guard } from '../../core/diagnostics.js';
import { callingApiVersion } from './api-version.js';
import { switchingProvider } from './switching-provider.js';

const REGISTRY = Symbol.for('opentelemetry.js.api.1');
/** A copy of the API reads only a registry that is at least as new as itself. */
const READABLE_BY_ALL = '1.999.0';

type Entries = Record<string, unknown> & { trace?: ProxyTracerProvider; metrics?: MeterProvider };
const holder = globalThis as { [REGISTRY]?: Entries };

/**
 * Runs `register`, and keeps what it registers as the stand-in for each entry that the app leaves empty.
 * `onAppTracing` gets the tracer provider that the app registers later.
 */
export function standIn(
  register: () => void,
  onAppTracing: (provider: TracerProvider) => void,
): { tracerProvider?: TracerProvider; meterProvider?: MeterProvider } {
  const { version: _, ...theirs }: Record<string, unknown> = holder[REGISTRY] ?? {};
  const { version, ...ours } = registerApart(register);
  const standIns: Record<string, unknown> = { ...ours };
  const registry: Entries = {};
  let registering = false;

  const tracerProvider = ours.trace?.getDelegate();
  if (tracerProvider) {
    const switching = switchingProvider(() => (registry.trace !== standIns.trace && registry.trace) || tracerProvider);
    ours.trace?.setDelegate(switching);
    standIns.trace = switching;
  }

  const define = (key: string, get: () => unknown, set?: (value: unknown) => void) =>
    Object.defineProperty(registry, key, { get, set, enumerable: true, configurable: true });

  define('version', function readVersion(): unknown {
    if (!registering) return READABLE_BY_ALL;
    registering = false;
    return guard("finding the version of the app's OpenTelemetry API", () => callingApiVersion(readVersion)) ?? version;
  });

  const defineEntry = (entry: string) => {
    const read = () => {
      if (!registering) return theirs[entry] ?? standIns[entry];
      // The app's second registration is refused here, as it would be without us.
      if (theirs[entry]) registering = false;
      return theirs[entry];
    };
    define(entry, read, (value) => {
      theirs[entry] = value === standIns[entry] ? undefined : value;
      if (entry === 'trace' && theirs.trace) onDelegate(value as ProxyTracerProvider, onAppTracing);
    });
  };
  for (const entry of new Set(['trace', ...Object.keys(ours), ...Object.keys(theirs)])) defineEntry(entry);

  Object.defineProperty(globalThis, REGISTRY, {
    configurable: true,
    get: () => registry,
    set(value) {
      registering = value === registry;
      if (!registering) Object.defineProperty(globalThis, REGISTRY, { value, writable: true });
      if ('trace' in registry) return;
      // `trace.disable()` has deleted the entry, but we still need to see the next provider that is registered.
      theirs.trace = standIns.trace = undefined;
      defineEntry('trace');
    },
  });
  return { tracerProvider, meterProvider: ours.metrics };
}

/** What `register` puts in an empty registry. */
function registerApart(register: () => void): Entries {
  const before = holder[REGISTRY];
  delete holder[REGISTRY];
  try {
    register();
    return { ...(holder[REGISTRY] as Entries | undefined) };
  } finally {
    holder[REGISTRY] = before;
  }
}

/** The API registers an empty proxy first, and puts the real provider behind it next. */
function onDelegate(proxy: ProxyTracerProvider, then: (provider: TracerProvider) => void): void {
  proxy.setDelegate = (provider) => {
    Reflect.deleteProperty(proxy, 'setDelegate');
    proxy.setDelegate(provider);
    guard("following the app's tracer provider", () => then(provider));
  };
}

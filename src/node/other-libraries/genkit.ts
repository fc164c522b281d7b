import { variable } from '../settings/settings.js';

/** Genkit sets this global once it has an SDK, and otherwise starts one at its first span. */
const HAS_SDK = '__GENKIT_TELEMETRY_INSTRUMENTED';

/**
 * The SDK that Genkit starts by default exports nowhere, and would replace ours. We still let Genkit start one if it
 * has a destination: Genkit's developer UI, Firebase, or a call of `enableTelemetry`.
 */
export function keepGenkitOnOurSdk(): void {
  const hasDestination =
    variable('GENKIT_ENV') === 'dev' ||
    variable('GENKIT_TELEMETRY_SERVER') !== undefined ||
    variable('ENABLE_FIREBASE_MONITORING') === 'true';
  if (!hasDestination) (globalThis as Record<string, unknown>)[HAS_SDK] ??= Promise.resolve();
}

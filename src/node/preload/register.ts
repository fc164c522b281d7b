/* `node --import spanchain/register app.js`. No top-level await here or below: `--require` must work too. */

import { warnOnce } from '../../core/diagnostics.js';
import { errorMessage } from '../../core/errors.js';
import { ignoringWriteErrors } from '../../core/own-output.js';
import { shared } from '../../core/util/shared.js';
import { printable } from '../../core/util/text.js';
import { instrument } from '../../instrument.js';
import { withEarlyMeters } from '../otel-internals/early-meters.js';
import type * as Replay from '../replay/index.js';
import { checkSdkOptions } from '../sdk/sdk-options.js';
import { startTelemetry } from '../sdk/start-telemetry.js';
import { type Config, loadConfig } from '../settings/load-config.js';
import { settingWarnings } from '../settings/setting-warnings.js';
import { isReplayWanted, readSettings, SETTINGS } from '../settings/settings.js';
import { instrumentOptions } from './instrument-options.js';
import load from './load-own.cjs';

// A second copy must not add the settings' middleware again: each retry would then be retried.
const state = shared('register', () => ({ done: false }));

if (!state.done) {
  state.done = true;
  try {
    register();
  } catch (error) {
    throw reportWithoutStack(error);
  }
}

function register(): void {
  const settings = readSettings();
  for (const warning of settingWarnings()) warnOnce(process.env, warning);
  const replay: typeof Replay | undefined = isReplayWanted(settings) ? load.replay() : undefined;
  const watchReplay = replay?.startReplay(settings);
  const start = (given: Config) => startTelemetry(checkSdkOptions(SETTINGS.config.name, given));
  const { config: path } = settings;
  const config = withEarlyMeters(() => (path ? loadConfig(path) : {}), start);
  instrument(instrumentOptions(settings, config));
  watchReplay?.();
}

/** If nobody catches the error, print only its message and exit. The stack would show only spanchain's own code. */
function reportWithoutStack(error: unknown): unknown {
  const report = (uncaught: unknown) => {
    if (uncaught !== error) return;
    ignoringWriteErrors('stderr', () => console.error(`spanchain: ${printable(errorMessage(error))}`));
    process.exit(1);
  };
  process.on('uncaughtExceptionMonitor', report);
  return error;
}

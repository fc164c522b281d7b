import { resolve } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import type { TracerProvider } from '@opentelemetry/api';
import { flushRecorders } from '../../adapters/config/layers.js';
import { ownSdk } from '../../adapters/flush.js';
import { abandonAll } from '../../call/abandon.js';
import { warnOnce } from '../../core/diagnostics.js';
import { registered } from '../../core/otel.js';
import { flag, knownOptions, nonBlank, optional } from '../../core/util/check.js';
import { shared } from '../../core/util/shared.js';
import { VIEWER_VARIABLE } from '../../runs/ending/records.js';
import { local } from '../../telemetry/content/local.js';
import { readLimits } from '../export/limits.js';
import { addWatcher } from '../otel-internals/sdk-internals.js';
import { otherLibrariesWatcher } from '../other-libraries/watcher.js';
import { followDroppedSpans, watchDroppedSpans } from '../output/dropped-spans.js';
import type { Destination } from '../output/save/run-file.js';
import type { SpanSaver } from '../output/save/span-saver.js';
import { BUNDLED } from '../packages.js';
import load from '../preload/load-own.cjs';
import { readSettings, SETTINGS, sdkDisabled, variable } from '../settings/settings.js';
import { IS_NODE } from '../signals.js';
import { waitFor } from '../ticks.js';
import { MainThreadLink } from '../worker-threads/main-thread-link.js';
import { WorkerHost } from '../worker-threads/worker-host.js';
import { atExit } from './exit.js';
import { OwnSdk } from './own-sdk.js';
import { checkSdkOptions, SDK_OPTIONS, type SdkOptions, startInstrumentations } from './sdk-options.js';
import { followProvider, watchSpans } from './watch-spans.js';

export interface TelemetryOptions extends SdkOptions {
  /** Default: `OTEL_SERVICE_NAME`, else the name in the app's package.json, else the script's name. */
  serviceName?: string;
  /** Prints each trace on stderr, and a summary at exit. Default: `SPANCHAIN_PRINT`, else false. */
  print?: boolean;
  /** Appends each span to this file, for `spanchain show` and `diff`. Default: `SPANCHAIN_SAVE`, else none. */
  save?: string;
}

export interface Telemetry {
  /** Sends what has been recorded. `flush` from `spanchain` does this too, after waiting for calls in progress. */
  flush(): Promise<void>;
  /** Sends what has been recorded, and stops exporting for the rest of the process. Saving to a file continues. */
  shutdown(): Promise<void>;
}

const WHERE = 'Give it to that SDK, or under the preload, to the SPANCHAIN_CONFIG module.';

const running = shared<{ telemetry?: Telemetry }>('telemetry', () => ({}));

/**
 * Starts OpenTelemetry's SDK from the `OTEL_*` variables, and delivers its telemetry however the process ends. If the
 * app has or later starts its own SDK, that one is used. A second call returns the first call's result.
 *
 * @example
 * startTelemetry({ serviceName: 'support-bot' });
 * instrument();
 */
export function startTelemetry(options: TelemetryOptions = {}): Telemetry {
  knownOptions('startTelemetry', options, ['serviceName', 'print', 'save', ...SDK_OPTIONS]);
  const sdkOptions = checkSdkOptions('startTelemetry', options);
  const serviceName = optional(nonBlank, 'startTelemetry: serviceName', options.serviceName);
  const print = optional(flag, 'startTelemetry: print', options.print) ?? readSettings().print ?? false;
  const save = optional(nonBlank, 'startTelemetry: save', options.save);
  const { instrumentations, ...forOwnSdk } = sdkOptions;
  const unused = Object.entries(forOwnSdk).filter(
    ([name, value]) => value && (running.telemetry || registered()[name === 'views' ? 'metrics' : 'trace']),
  );
  for (const [name] of unused) warnOnce(running, `${name} has no effect, since an SDK is running already. ${WHERE}`);
  running.telemetry ??= start({ serviceName, ...forOwnSdk }, print, save);
  startInstrumentations({ instrumentations });
  return running.telemetry;
}

/** The saved run, and the file of `spanchain run --ui`. */
function destinationsOf(option: string | undefined): Destination[] {
  const [saved, viewed] = [option ?? variable(SETTINGS.save.name), variable(VIEWER_VARIABLE)];
  const setting = option ? 'startTelemetry: save' : SETTINGS.save.name;
  // A child process may start in another folder, and belongs to the same run.
  if (saved && !option) process.env[setting] = resolve(saved);
  return [
    ...(saved ? [{ path: resolve(saved), setting, isViewer: false }] : []),
    ...(viewed ? [{ path: viewed, setting: '--ui', isViewer: true }] : []),
  ];
}

function onAppTracing(provider: TracerProvider): void {
  addWatcher(provider, otherLibrariesWatcher);
  followProvider(provider);
  followDroppedSpans(provider);
}

function start(options: TelemetryOptions, printing: boolean, saveOption: string | undefined): Telemetry {
  const destinations = destinationsOf(saveOption);
  const saver: SpanSaver | undefined = destinations.length > 0 ? new (load.save().SpanSaver)(destinations) : undefined;
  const savePath = saver && destinations.map(({ path }) => path).join('\n');
  local.output = saver;
  const limits = readLimits();
  const watched = printing || saver !== undefined;
  const link = MainThreadLink.find(printing, savePath);
  const sdk = sdkDisabled() ? undefined : new OwnSdk({ ...options, watched, limits, link, onAppTracing });
  const provider = registered().trace;
  if (provider) addWatcher(provider, otherLibrariesWatcher);

  // Post a span's end before saving it, so that the main thread can never also save the same span as cancelled.
  if (link?.introduction.draw || link?.introduction.save) watchSpans(link.spanPoster('output'));
  if (saver) {
    watchSpans(link?.untilClosed(saver) ?? saver);
    watchDroppedSpans(() => saver.onDropped());
  }
  const printer = printing && !link?.introduction.draw ? new (load.printer().Printer)() : undefined;
  if (printer) watchSpans(printer);

  const canHostWorkers = isMainThread && IS_NODE && !BUNDLED;
  const workers = canHostWorkers ? new WorkerHost(sdk?.queue, { printer, saver }, savePath) : undefined;

  // A backend that never answers must not keep the app waiting.
  const withinWait = async (...work: (Promise<void> | undefined)[]) => {
    await waitFor(limits.waitSeconds, () => Promise.all(work));
  };
  const soon = () => withinWait(flushRecorders(), sdk?.export());
  const cancelOpenSpans = () => {
    workers?.close();
    abandonAll();
    sdk?.cancelOpenSpans();
  };
  const leaveExit = atExit({
    close: (ending) => (saver ? saver.end(ending, cancelOpenSpans) : cancelOpenSpans()),
    now() {
      printer?.finish();
      sdk?.deliverNow();
      workers?.drainNow();
    },
    soon,
  });

  const flush = async () => {
    await soon();
    workers?.flush();
    await Promise.all([sdk?.drain({ final: false }), workers?.drain({ final: false })]);
  };
  const stop = async () => {
    leaveExit();
    workers?.close();
    abandonAll();
    printer?.finish();
    // The saved run must record how the process ends, and an app often calls `shutdown` in a `finally` before it
    // crashes.
    if (saver) atExit({ close: (ending) => saver.end(ending, abandonAll), now() {}, async soon() {} });
    await withinWait(flushRecorders(), sdk?.shutdown());
    await Promise.all([sdk?.drain({ final: true }), workers?.drain({ final: true })]);
  };
  let stopped: Promise<void> | undefined;
  const telemetry = { flush: () => stopped ?? flush(), shutdown: () => (stopped ??= stop()) };
  Object.assign(ownSdk, { flush: telemetry.flush, providers: sdk?.providers });
  return telemetry;
}

import { warnOnce } from '../../core/diagnostics.js';
import { readCaptureVariable } from '../../telemetry/content/capture-variable.js';
import type { SpanWatcher } from '../otel-internals/sdk-internals.js';
import { EXPORTERS, exportersOf, SETTINGS, SIGNALS, variable } from './settings.js';

/** Standard variables whose invalid values OpenTelemetry silently ignores: the names, the valid values, the rule. */
const STANDARD: [RegExp, RegExp, string][] = [
  [/^OTEL_SDK_DISABLED$/, /^(true|false)$/i, 'true or false'],
  [/^OTEL_LOG_LEVEL$/, /^(none|error|warn|info|debug|verbose|all)$/i, 'error, warn, info, debug or verbose'],
  [
    /^OTEL_TRACES_SAMPLER$/,
    /^(parentbased_)?(always_on|always_off|traceidratio)$/,
    'always_on, always_off or traceidratio, with or without parentbased_ before it',
  ],
  [/^OTEL_(EXPORTER_OTLP|BSP|METRIC)_\w*(TIMEOUT|DELAY|INTERVAL)$/, /^0*[1-9]\d*$/, 'milliseconds above 0, as in 5000'],
  [/^OTEL_BSP_MAX_\w+_SIZE$/, /^0*[1-9]\d*$/, 'a number of spans above 0, as in 512'],
];

/**
 * A warning for each variable that is set but has no effect. An invalid standard variable is not an error, because an
 * SDK that the app starts itself may accept more values than ours.
 */
export function settingWarnings(env = process.env): string[] {
  const known: string[] = Object.values(SETTINGS).map(({ name }) => name);
  const warnings: string[] = [];
  for (const name of Object.keys(env).filter((name) => /^(SPANCHAIN|OTEL)_/i.test(name))) {
    const text = variable(name, env);
    if (text === undefined) continue;
    if (/^SPANCHAIN_/i.test(name) && !known.includes(name)) {
      warnings.push(`${name} is not a setting and is ignored. The settings are ${known.join(', ')}.`);
    }
    const [, , rule] = STANDARD.find(([names, values]) => names.test(name) && !values.test(text)) ?? [];
    if (rule) warnings.push(`${name}: '${text}' is ignored. It must be ${rule}.`);
    // The value holds keys, so it is not shown.
    if (/^OTEL_EXPORTER_OTLP_\w*HEADERS$/.test(name) && !text.split(',').every(isHeaderOrBlank)) {
      warnings.push(`${name}: a header is not sent. Write each as name=value, with commas between them.`);
    }
  }

  const capture = readCaptureVariable(env);
  if (capture.warning) warnings.push(capture.warning);

  const { redisUrl, cacheTtlSeconds, maxPerSecond } = SETTINGS;
  if (variable(redisUrl.name, env) && !variable(cacheTtlSeconds.name, env) && !variable(maxPerSecond.name, env)) {
    warnings.push(`${redisUrl.name} does nothing without ${cacheTtlSeconds.name} or ${maxPerSecond.name}.`);
  }
  for (const signal of SIGNALS) {
    const names = EXPORTERS[signal];
    for (const name of exportersOf(signal, env).filter((name) => !names.includes(name))) {
      warnings.push(
        `OTEL_${signal.toUpperCase()}_EXPORTER: '${name}' is ignored. The exporters are ${names.join(', ')}.`,
      );
    }
  }
  return warnings;
}

const isHeaderOrBlank = (pair: string) => /^\s*([\w.-]+\s*=\s*\S|$)/.test(pair);

/** At the first span, warns about variables that the app set after we read them, as dotenv does. */
export function lateSettingsWatcher(): SpanWatcher {
  const before = { ...process.env };
  const watcher: SpanWatcher = {
    onStart() {
      watcher.onStart = undefined;
      const late = Object.keys(process.env).filter(
        (name) => /^(SPANCHAIN_|OTEL_(?!INSTRUMENTATION_))/.test(name) && variable(name) !== variable(name, before),
      );
      if (late.length === 0) return;
      const remedy = 'Load a .env file first, as node --env-file=.env does.';
      warnOnce(watcher, `the app set ${late.join(', ')} after spanchain had started, which has no effect. ${remedy}`);
    },
  };
  return watcher;
}

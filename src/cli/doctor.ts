import { relative } from 'node:path';
import { parseArgs } from 'node:util';
import { layerOf } from '../adapters/config/options.js';
import { errorMessage } from '../core/errors.js';
import { maskUrl, printable } from '../core/util/text.js';
import { checkEndpoint } from '../node/export/check-endpoint.js';
import { endpointOf } from '../node/export/endpoint.js';
import { currentScreen } from '../node/output/screen.js';
import { redisStore } from '../node/preload/instrument-options.js';
import { loadConfig } from '../node/settings/load-config.js';
import { settingWarnings } from '../node/settings/setting-warnings.js';
import { exportersOf, SETTINGS, SIGNALS, type Signal, sdkDisabled, variable } from '../node/settings/settings.js';
import { aiPackages } from './ai-packages/index.js';
import { type Command, HELP_OPTION, readingArguments } from './command.js';
import { findOtelCopies } from './otel-copies.js';

const HELP = `Usage: spanchain doctor

Shows the current settings with their secrets masked, sends an empty export to
each OTLP endpoint, says what is traced for each AI package in this folder and
which set-up line is missing, and lists the installed copies of OpenTelemetry.
Exits with 1 if something is wrong.`;

const WAIT_SECONDS = 5;
const MARKS = { good: ['green', '✓'], bad: ['red', '✗'], partial: ['yellow', '!'], plain: ['dim', '·'] } as const;

interface Finding {
  kind: keyof typeof MARKS;
  text: string;
}

export const doctor: Command = async (args) => {
  if (readingArguments(() => parseArgs({ args, options: HELP_OPTION })).values.help) {
    console.log(HELP);
    return 0;
  }
  const sections: Record<string, Finding[]> = {
    Settings: settings(),
    Export: await Promise.all(SIGNALS.map(exportOf)),
    'AI packages, and what is traced': aiPackages(process.cwd()),
    [`OpenTelemetry on Node ${process.versions.node}`]: copies(),
  };

  const { paint } = currentScreen(process.stdout);
  for (const [title, findings] of Object.entries(sections)) {
    const lines = findings.map(({ kind, text }) => `  ${paint(MARKS[kind][0], MARKS[kind][1])} ${printable(text)}`);
    console.log([paint('bold', title), ...lines, ''].join('\n'));
  }
  const count = (wanted: Finding['kind']) =>
    Object.values(sections)
      .flat()
      .filter(({ kind }) => kind === wanted).length;
  const [problems, partial] = [count('bad'), count('partial')];
  // This is not an error: an app may leave a package untraced on purpose, and our text search can miss a line.
  if (partial > 0) console.log(`${partial} ${partial === 1 ? 'package is' : 'packages are'} not fully traced.`);
  console.log(problems === 0 ? 'No problem found.' : `${problems} ${problems === 1 ? 'problem' : 'problems'} found.`);
  const code = problems === 0 ? 0 : 1;
  // Exit explicitly, because the config may have opened a connection or set a timer that keeps the process alive.
  process.stdout.write('', () => process.exit(code));
  return code;
};

function settings(): Finding[] {
  const ours = Object.values(SETTINGS).flatMap(({ name, parse }): Finding[] => {
    const text = variable(name);
    if (text === undefined) return [];
    try {
      parse(name, text);
      if (name === SETTINGS.config.name) layerOf(name, loadConfig(text));
      // The store connects at its first use. This only finds out whether its client is installed.
      if (name === SETTINGS.redisUrl.name) redisStore(text);
      return [{ kind: 'good', text: `${name}=${masked(name, text)}` }];
    } catch (error) {
      return [{ kind: 'bad', text: errorMessage(error) }];
    }
  });
  const standard = Object.keys(process.env)
    .filter((name) => name.startsWith('OTEL_') && variable(name))
    .sort()
    .map((name): Finding => ({ kind: 'plain', text: `${name}=${masked(name, variable(name) ?? '')}` }));

  return [
    ...(ours.length > 0
      ? ours
      : [{ kind: 'plain', text: 'No SPANCHAIN_* setting: calls are only observed.' } as const]),
    ...settingWarnings().map((text): Finding => ({ kind: 'bad', text })),
    ...standard,
  ];
}

const SECRET = /key|token|secret|passw|credential|auth/i;

function masked(name: string, text: string): string {
  if (/URL|ENDPOINT/.test(name)) return maskUrl(text);
  if (SECRET.test(name)) return '***';
  if (!/HEADERS|ATTRIBUTES$/.test(name)) return text;
  const pairs = text.split(',').map((pair) => {
    const key = /^\s*([\w.-]{1,40})\s*=[^=]/.exec(pair)?.[1];
    if (key === undefined) return '***';
    return name.includes('HEADERS') || SECRET.test(key) ? `${key}=***` : pair;
  });
  return pairs.join(',');
}

/** Uses the real exporter, so that the protocol, headers and certificates are all tested. */
async function exportOf(signal: Signal): Promise<Finding> {
  if (sdkDisabled()) return { kind: 'plain', text: `${signal}: turned off by OTEL_SDK_DISABLED` };
  const exporters = exportersOf(signal);
  if (!exporters.includes('otlp') || exporters.includes('none')) {
    return { kind: 'plain', text: `${signal}: the exporter is ${exporters.join(', ')}, so no OTLP is sent` };
  }
  try {
    const endpoint = endpointOf(signal);
    const advice = await checkEndpoint(endpoint, WAIT_SECONDS);
    if (advice) return { kind: 'bad', text: advice };
    return { kind: 'good', text: `${signal}: ${maskUrl(endpoint.url)} answers (${endpoint.protocol})` };
  } catch (error) {
    return { kind: 'bad', text: `${signal}: ${errorMessage(error)}` };
  }
}

function copies(): Finding[] {
  const found = findOtelCopies(process.cwd());
  const lines = found.map(({ name, version, path, ours }) => {
    const near = relative(process.cwd(), path);
    return `${name} ${version} in ${near.startsWith('..') ? path : near}${ours ? " (spanchain's)" : ''}`;
  });
  const apiVersions = new Set(found.filter(({ name }) => name === '@opentelemetry/api').map(({ version }) => version));
  if (apiVersions.size > 1)
    lines.push('spanchain works across versions of the API. Other libraries may not: try npm dedupe.');
  return lines.map((text) => ({ kind: 'plain', text }));
}

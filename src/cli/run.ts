import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { errorMessage } from '../core/errors.js';
import { nonBlank } from '../core/util/check.js';
import { printable } from '../core/util/text.js';
import { ReplayError } from '../middleware/replay/file.js';
import { endpointOf } from '../node/export/endpoint.js';
import { beginRun, endRun } from '../node/replay/index.js';
import type { RunFolder } from '../node/replay/run-folder.js';
import { configFile } from '../node/settings/load-config.js';
import {
  isReplayWanted,
  readSettings,
  SETTINGS,
  type Settings,
  SIGNALS,
  sdkDisabled,
  variable,
} from '../node/settings/settings.js';
import { runChild } from './child.js';
import { type Command, FileError, HELP_OPTION, readingArguments, reasonOf, UsageError } from './command.js';
import { isRecording } from './is-recording.js';
import { SavedCommand } from './saved-command.js';
import { readViewerOptions } from './viewer-options.js';

interface Flag {
  name: string;
  help: string;
  takes?: string;
  parse(name: string, text: string): unknown;
}

const { print, ...OTHER_SETTINGS } = SETTINGS;
const asText = (_name: string, text: string) => text;

/** Each flag sets one variable. */
const FLAGS = new Map<string, Flag>([
  ...Object.values(OTHER_SETTINGS).map((setting): [string, Flag] => [
    setting.name.replace('SPANCHAIN_', '').replaceAll('_', '-').toLowerCase(),
    setting,
  ]),
  ['service-name', { name: 'OTEL_SERVICE_NAME', takes: 'name', parse: asText, help: 'Name the service' }],
  [
    'endpoint',
    { name: 'OTEL_EXPORTER_OTLP_ENDPOINT', takes: 'url', parse: asText, help: 'Send to this OTLP collector' },
  ],
  [
    'capture-content',
    {
      name: 'OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT',
      parse: asText,
      help: 'Put prompts and answers on the spans',
    },
  ],
]);

const VIEWER_FLAGS = new Map<string, Pick<Flag, 'help' | 'takes'>>([
  ['ui', { help: 'Show the traces and messages live in a browser' }],
  ['port', { takes: 'n', help: "The viewer's port. 0 takes a free one" }],
  ['no-open', { help: 'Start the viewer, but not a browser' }],
]);
const ALL_FLAGS = [...VIEWER_FLAGS, ...FLAGS];

const HELP = `Usage: spanchain run [options] -- <command>

Runs a Node command with spanchain preloaded, and prints its traces on stderr.

  spanchain run -- node agent.js
  spanchain run --ui -- npm run dev
  spanchain run --max-retries 3 -- npm start
  spanchain run --record run.replay -- node agent.js

Options:
${ALL_FLAGS.map(([flag, { takes, help }]) => `${`  --${flag}${takes ? ` <${takes}>` : ''}`.padEnd(32)}${help}`).join('\n')}`;

export const run: Command = async (args) => {
  const { help, variables, command, viewing } = readingArguments(() => readArguments(args));
  if (help) {
    console.log(HELP);
    return 0;
  }
  const [program, ...programArgs] = command;
  if (!program) throw new UsageError('run needs a command, as in: spanchain run -- node app.js');

  const env = Object.assign(process.env, variables, { [print.name]: 'true' });
  env[SETTINGS.explain.name] = variable(SETTINGS.explain.name) ?? 'true';
  // Validate the settings here, so that a mistake gives one line instead of a stack trace in the app.
  const settings = readSettings();
  const { config, save, cacheDir } = settings;
  if (variables.OTEL_EXPORTER_OTLP_ENDPOINT) SIGNALS.forEach(endpointOf);
  // The command may change folder before it starts Node.
  if (config) env[SETTINGS.config.name] = configFile(config);
  if (cacheDir) env[SETTINGS.cacheDir.name] = resolve(cacheDir);
  if (save) env[SETTINGS.save.name] = writableFile(save);

  // The viewer's modules take a while to load, and most runs do not need them.
  const viewer = viewing && (await (await import('./run-viewer.js')).startRunViewer(command.join(' '), viewing));
  let result: number | NodeJS.Signals;
  try {
    result = await runApp(program, programArgs, settings, { emptyFirst: SETTINGS.save.name in variables });
    await viewer?.stayOpen();
  } finally {
    viewer?.close();
  }
  if (typeof result === 'number') return result;
  process.kill(process.pid, result);
  // Node ignores a few signals, so we may still be running. Exit with the code that a shell would report.
  return 128 + constants.signals[result];
};

/** Returns the exit code, or the signal that ended the command. */
async function runApp(program: string, programArgs: string[], settings: Settings, saving: { emptyFirst: boolean }) {
  const { env } = process;
  const { save } = settings;
  const replaying = isReplayWanted(settings) ? beginReplay(settings) : undefined;

  const folder = mkdtempSync(join(tmpdir(), 'spanchain-run-'));
  const preload = new URL(`./preload.js?${new URLSearchParams({ folder })}`, import.meta.url);
  env.NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} --import=${preload}`.trim();

  // `--save` starts a new file, while SPANCHAIN_SAVE appends. The file is emptied only once the command has started, so
  // that a mistyped command does not destroy the old run.
  const saved = save ? new SavedCommand(save) : undefined;
  const onStart = () => saved?.start(saving);
  const ending = await runChild(program, programArgs, { apps: () => appsIn(folder), onStart });
  const replayed = replaying && endRun(replaying, settings);
  if (replayed?.lacksProcess) saved?.noteMissingProcess();
  if (!('error' in ending)) saved?.end(ending);
  const [loaded, called, dropped] = ['loaded', 'called', 'dropped'].map((mark) => existsSync(join(folder, mark)));
  rmSync(folder, { recursive: true, force: true });

  if ('error' in ending) {
    const missing = ending.error.code === 'ENOENT';
    console.error(`spanchain: cannot run ${printable(program)}: ${missing ? 'no such command' : ending.error.code}`);
    if (/\.[cm]?[jt]s$/.test(program)) console.error('Put node before the script, as in: spanchain run -- node app.js');
    return missing ? 127 : 126;
  }
  if (dropped)
    console.error('\nspanchain: a sampler dropped spans, so what is printed and saved is only part of the run.');
  else if (!called) console.error(noCallNotice(loaded === true));
  if (replayed) console.error(`\n${replayed.text}`);
  // A replay miss fails the command even if the app caught the error.
  return 'code' in ending ? ending.code || (replayed?.hasMisses ? 1 : 0) : ending.signal;
}

/** The processes that loaded the preload, excluding those whose parent also loaded it. */
function appsIn(folder: string): number[] {
  const marks = readdirSync(folder).filter((name) => name.startsWith('pid-'));
  const isOutermost = (name: string) => !marks.includes(`pid-${readFileSync(join(folder, name), 'utf8')}`);
  return marks.filter(isOutermost).map((name) => Number(name.slice('pid-'.length)));
}

function beginReplay(settings: Settings): RunFolder {
  try {
    return beginRun(settings).folder;
  } catch (cause) {
    throw new (cause instanceof ReplayError ? FileError : UsageError)(errorMessage(cause), { cause });
  }
}

/** Returns the absolute path. */
function writableFile(path: string): string {
  if (isRecording(path)) throw new FileError(`${path} is a recording. Save the run to another file`);
  try {
    writeFileSync(path, '', { flag: 'a' });
  } catch (cause) {
    throw new FileError(`${path} cannot be written: ${reasonOf(cause)}`, { cause });
  }
  return resolve(path);
}

function readArguments(args: string[]) {
  const options = {
    ...Object.fromEntries(
      ALL_FLAGS.map(([flag, { takes }]) => [flag, { type: takes ? 'string' : 'boolean' } as const]),
    ),
    ...HELP_OPTION,
  };
  // npx and PowerShell can swallow the `--`, so the command also starts at the first word that is no option.
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const first = tokens.find(({ kind }) => kind !== 'option');
  const end = first?.index ?? args.length;
  const { help, ...values } = parseArgs({ args: args.slice(0, end), options }).values;

  const variables: Record<string, string> = {};
  for (const [flag, { name, parse }] of FLAGS) {
    const value = (values as Record<string, unknown>)[flag];
    if (value === undefined) continue;
    variables[name] = nonBlank(`--${flag}`, String(value)).trim();
    parse(`--${flag}`, variables[name]);
  }
  const { ui, ...given } = values as Record<string, unknown>;
  const needsUi = ['port', 'no-open'].find((flag) => flag in given);
  if (needsUi && !ui) throw new Error(`--${needsUi} needs --ui`);
  const viewing = ui ? readViewerOptions(given) : undefined;
  return { help, variables, viewing, command: args.slice(first?.kind === 'option-terminator' ? end + 1 : end) };
}

function noCallNotice(loaded: boolean): string {
  if (!loaded) {
    return `
spanchain: saw no model call, since it was not loaded into any app. Likely causes:
  - The command is not Node.js. Bun and Deno are not supported.
  - A wrapper script replaces NODE_OPTIONS, or runs the app in a container.`;
  }
  if (sdkDisabled()) return '\nspanchain: saw no model call, since OTEL_SDK_DISABLED is true.';
  return `
spanchain: saw no model call. Likely causes:
  - The app ended before it made one.
  - The call is made by another program, or by a native module such as a local model.
  - The request uses a wire format that spanchain does not know.`;
}

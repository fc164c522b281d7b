import { basename } from 'node:path';
import { parseArgs } from 'node:util';
import { FollowedFile } from '../viewer/server/followed-file.js';
import { type Command, HELP_OPTION, readingArguments } from './command.js';
import { readingRun } from './saved-run.js';
import { listenForStop, startViewer } from './start-viewer.js';
import { readViewerOptions } from './viewer-options.js';

/** Where OpenTelemetry's SDKs send OTLP over HTTP by default. */
const OTLP_PORT = 4318;

const HELP = `Usage: spanchain ui [file…] [options]

Starts the viewer on this machine. It follows saved runs as they grow, and
accepts OTLP over HTTP from an app in any language.

Options:
  --port <n>  Default: ${OTLP_PORT}, or a free port if that is in use. 0 takes a free one
  --no-open   Do not open a browser`;

const OPTIONS = { port: { type: 'string' }, 'no-open': { type: 'boolean' }, ...HELP_OPTION } as const;

export const ui: Command = async (args) => {
  const { values, positionals } = readingArguments(() => parseArgs({ args, options: OPTIONS, allowPositionals: true }));
  if (values.help) {
    console.log(HELP);
    return 0;
  }
  const options = readingArguments(() => readViewerOptions(values));
  const hasShortTitles = new Set(positionals.map((path) => basename(path))).size === positionals.length;
  const files: FollowedFile[] = [];
  for (const path of positionals) {
    const file = new FollowedFile(path, hasShortTitles ? basename(path) : path);
    await readingRun(path, () => file.start());
    files.push(file);
  }

  const { viewer, url } = await startViewer(files, options, OTLP_PORT);
  const { stopped } = listenForStop();
  console.log(
    `The viewer is at ${url}\nTo send traces to it, set OTEL_EXPORTER_OTLP_ENDPOINT=${url}\nCtrl-C stops it.`,
  );
  await stopped;
  viewer.close();
  return 0;
};

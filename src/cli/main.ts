#!/usr/bin/env node
import { createRequire } from 'node:module';
import { errorMessage } from '../core/errors.js';
import { printable } from '../core/util/text.js';
import { type Command, FileError, reasonOf, UsageError } from './command.js';

const HELP = `Usage: spanchain <command>

OpenTelemetry traces and metrics for LLM agent apps.

Commands:
  run [options] -- <command>  Run a Node command and print its traces
  ui [file…]                  Start the live viewer, for saved runs and for OTLP
  show <file>                 Print a saved run, or export it as HTML
  diff <before> <after>       Compare two saved runs, and gate on the change
  doctor                      Check the settings, the collector and the app's AI packages
  stack <folder>              Write a Jaeger and Grafana stack for Docker

Options:
  -h, --help                  Show this, or a command's help
  -v, --version               Show the version`;

const COMMANDS = new Map<string, () => Promise<Command>>([
  ['run', async () => (await import('./run.js')).run],
  ['ui', async () => (await import('./ui.js')).ui],
  ['show', async () => (await import('./show.js')).show],
  ['diff', async () => (await import('./diff.js')).diff],
  ['doctor', async () => (await import('./doctor.js')).doctor],
  ['stack', async () => (await import('./stack.js')).stack],
]);

async function main([name = '--help', ...args]: string[]): Promise<number> {
  const load = COMMANDS.get(name);
  if (load) return (await load())(args);

  if (['--help', '-h', 'help'].includes(name)) console.log(HELP);
  else if (['--version', '-v'].includes(name))
    console.log(createRequire(import.meta.url)('../../package.json').version);
  else throw new UsageError(`there is no command '${name}'. The commands are ${[...COMMANDS.keys()].join(', ')}`);
  return 0;
}

// If the reader closes the pipe early, as `head` does, the command still finishes with the same exit code.
process.stderr.on('error', () => {});
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') return;
  console.error(`spanchain: the output cannot be written: ${reasonOf(error)}`);
  process.exit(2);
});

const args = process.argv.slice(2);
try {
  process.exitCode = await main(args);
} catch (error) {
  console.error(`spanchain: ${printable(errorMessage(error))}`);
  process.exitCode = error instanceof UsageError || error instanceof FileError ? 2 : 1;
  if (error instanceof UsageError) {
    console.error(`See: spanchain ${COMMANDS.has(args[0] ?? '') ? `${args[0]} ` : ''}--help`);
  }
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

/** Runs `NAME=value node --import spanchain/register app.js` without a shell, and exits with the app's exit code. */
export async function launch(app, args, env) {
  const preload = import.meta.resolve('spanchain/register');
  const child = spawn(process.execPath, ['--import', preload, fileURLToPath(app), ...args], {
    env,
    stdio: 'inherit',
  });
  // Wait for the app, which delivers its telemetry as it ends. The terminal sends Ctrl-C to it directly.
  process.on('SIGINT', () => {});
  process.on('SIGTERM', () => child.kill('SIGTERM'));
  const [code] = await once(child, 'exit');
  process.exitCode = code ?? 1;
}

/** The user's environment, with the scripted provider replacing their own keys and endpoints. */
export function scriptedEnvironment(provider) {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(OPENAI|ANTHROPIC)_/i.test(name))),
    OPENAI_BASE_URL: provider.openaiUrl,
    OPENAI_API_KEY: 'scripted',
    ANTHROPIC_BASE_URL: provider.url,
    ANTHROPIC_API_KEY: 'scripted',
  };
}

/** Parses the command line, or exits with a message that says what is wrong. */
export function readArguments(usage, config) {
  try {
    return parseArgs(config);
  } catch (error) {
    exitWithUsage(error.message, usage);
  }
}

export function exitWithUsage(problem, usage) {
  console.error(`${problem}\nUsage: ${usage}`);
  process.exit(2);
}

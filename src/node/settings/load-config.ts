import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, resolve } from 'node:path';
import { isModuleNamespaceObject } from 'node:util/types';
import { isMainThread } from 'node:worker_threads';
import { warnOnce } from '../../core/diagnostics.js';
import { errorMessage } from '../../core/errors.js';
import { invalid, record } from '../../core/util/check.js';
import type { InstrumentOptions } from '../../index.js';
import type { SdkOptions } from '../sdk/sdk-options.js';
import { SETTINGS } from './settings.js';

export type Config = InstrumentOptions & SdkOptions;

/** The default export of the `SPANCHAIN_CONFIG` module, loaded before the app's first line can run. */
export function loadConfig(path: string): Config {
  try {
    return load(path);
  } catch (error) {
    if (isMainThread) throw error;
    // Threads inherit the preload, but not always the app's TypeScript loader. One thread may even be that loader,
    // compiling this file, and the main thread would wait forever if it died. Most threads make no model call, so warn
    // only at one.
    const warning = `this worker thread runs without its config. ${errorMessage(error)}`;
    return { hooks: { onLlmStart: () => warnOnce(load, warning) } };
  }
}

/** The absolute path of the config module. Throws if it does not exist. */
export function configFile(path: string): string {
  const file = resolve(path);
  if (!existsSync(file)) throw invalid(SETTINGS.config.name, `the path of a module, from ${process.cwd()}`, path);
  return file;
}

function load(path: string): Config {
  const { name } = SETTINGS.config;
  const file = configFile(path);
  try {
    const loaded = createRequire(file)(file);
    return record(
      'its default export',
      isModuleNamespaceObject(loaded) || loaded?.__esModule ? loaded.default : loaded,
    );
  } catch (cause) {
    const { code, message, stack = '' } = Object(cause) as NodeJS.ErrnoException;
    const line = stack.split(`${basename(file)}:`)[1]?.match(/^\d+/)?.[0];
    const reason = code === 'ERR_REQUIRE_ASYNC_MODULE' ? 'it must not use top-level await' : message;
    throw new Error(`${name}: cannot load ${file}: ${reason}${line ? ` (line ${line})` : ''}`, { cause });
  }
}

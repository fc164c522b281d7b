/* A subject is a preload and its settings. Every subject runs the same unchanged app. */
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { PEERS } from './peers.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const NODE_SDK = import.meta.resolve('./preloads/node-sdk.js');

export const BARE = { name: 'Bare SDK', isBare: true };

export const PEER_SUBJECTS = [
  ...Object.keys(PEERS).map((name) => ({ name, preload: NODE_SDK, env: { BENCH_PEER: name } })),
  { name: 'Sentry', preload: import.meta.resolve('./preloads/sentry.js') },
];

/** By default, OpenTelemetry's package also exports a log record for each message. spanchain has nothing like that. */
export const WITHOUT_LOGS = {
  name: 'OpenTelemetry, logs off',
  preload: NODE_SDK,
  env: { BENCH_PEER: 'OpenTelemetry', OTEL_LOGS_EXPORTER: 'none' },
};

/** Throws if the checkout has not been built. */
export function spanchain(name, env = {}, checkout = ROOT) {
  const preload = createRequire(join(resolve(checkout), 'package.json')).resolve('spanchain/register');
  return { name, preload: pathToFileURL(preload).href, env, isSpanchain: true };
}

/** Node's options and the whole environment. Your own variables could point an exporter elsewhere, so none is passed on. */
export function launchOptions({ preload, env }, receiverUrl, id) {
  return {
    execArgv: ['--disable-warning=ExperimentalWarning', ...(preload ? ['--import', preload] : [])],
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `${receiverUrl}/${id}`,
      SENTRY_DSN: `${receiverUrl.replace('//', '//key@')}/${id}/1`,
      ...env,
    },
  };
}

import type { ProxyTracerProvider } from '@opentelemetry/api';
import { backoffSecondsOf } from '../call/agent-state.js';
import { type Observation, openObservations } from '../call/observation.js';
import { currentScope } from '../call/scope.js';
import { systemClock, within } from '../core/clock.js';
import { guard, reportFault, warnOnce } from '../core/diagnostics.js';
import { activeContext, registered } from '../core/otel.js';
import type { RunningAgent } from '../core/subject.js';
import { knownOptions, nonNegative } from '../core/util/check.js';
import { shared } from '../core/util/shared.js';
import { endWaitingRuns } from '../telemetry/inference/infer.js';
import { flushRecorders } from './config/layers.js';
import { endJobs } from './fetch/background-jobs.js';
import { formatsLoaded } from './transports/pending-formats.js';

export interface FlushOptions {
  /** The longest wait for calls and streams in progress. With 0, only what has already ended is sent. Default: 300. */
  waitSeconds?: number;
}

/** Set by `startTelemetry`. Its own flush covers these providers and the recorders, and waits for the collector's answer. */
export const ownSdk = shared<{ flush?: () => Promise<void>; providers?: readonly object[] }>('own-sdk', () => ({}));

const DEFAULT_WAIT_SECONDS = 300;
const POLL_SECONDS = 0.01;
/** Work that makes no progress for this long is waiting for the caller of `flush`, or has been abandoned. */
const STALLED_SECONDS = 2;
/** The default time limit of an OTLP exporter. */
const EXPORT_SECONDS = 10;

/** Work that has stalled or hung must not delay every later flush too. */
const stalled = new WeakSet<Observation>();

const STALLED =
  'flush() stopped waiting for a stream that was abandoned or not yet read, or for the agent or tool that called it. ' +
  'Call it after those have ended, or pass its promise to waitUntil() and do not await it.';

/**
 * Waits for calls and streams in progress, then sends all spans and metrics through the registered SDK. Use it in a
 * serverless function that is frozen after it responds. It does not reject if sending fails.
 *
 * @example
 * ctx.waitUntil(flush());
 */
export function flush(options: FlushOptions = {}): Promise<void> {
  const { waitSeconds = DEFAULT_WAIT_SECONDS } = knownOptions('flush', options, ['waitSeconds']);
  nonNegative('flush: waitSeconds', waitSeconds);
  if (waitSeconds === 0) return send();
  const active = activeContext();
  return waitForOpenWork(waitSeconds).then(() => {
    guard('ending inferred runs', () => endWaitingRuns(active));
    guard('ending background jobs', () => endJobs(active));
    return send();
  });
}

/** Waits only for work that has already begun. On a busy server, waiting for later work too would never end. */
async function waitForOpenWork(waitSeconds: number): Promise<void> {
  const { serial } = currentScope();
  const startedAt = systemClock.now();
  // Give a stream that has just been returned time to make its first call.
  await systemClock.sleep(POLL_SECONDS);
  await formatsLoaded();
  let waiting = [...openObservations].filter((work) => !stalled.has(work));
  const agents = new Set(waiting.map(({ scope }) => scope.agent));
  const isAwaited = (agent: RunningAgent | undefined): boolean =>
    agent !== undefined && (agents.has(agent) || isAwaited(agent.parent));
  // A call that began before the caller's scope may enclose it, and then cannot end before this flush does.
  const isProgressing = ({ scope, stream }: Observation) =>
    scope.serial > serial && (stream?.reading !== false || backoffSecondsOf(scope.agent) > 0);
  const anyIsProgressing = () =>
    waiting.some(isProgressing) ||
    [...openObservations].some((work) => isProgressing(work) && isAwaited(work.scope.agent));

  for (let stillSeconds = 0; waiting.length > 0; waiting = waiting.filter((work) => openObservations.has(work))) {
    stillSeconds = anyIsProgressing() ? 0 : stillSeconds + POLL_SECONDS;
    const waitedSeconds = systemClock.now() - startedAt;
    if (stillSeconds >= STALLED_SECONDS) warnOnce(flush, STALLED);
    if (stillSeconds >= STALLED_SECONDS || waitedSeconds >= DEFAULT_WAIT_SECONDS)
      for (const work of waiting) stalled.add(work);
    if (stillSeconds >= STALLED_SECONDS || waitedSeconds >= waitSeconds) return;
    await systemClock.sleep(POLL_SECONDS);
  }
}

async function send(): Promise<void> {
  const { trace, metrics } = registered();
  const ofTheApp = [providerBehind(trace), metrics].filter((each) => each && !ownSdk.providers?.includes(each));
  const limited = (work: () => unknown) =>
    within(EXPORT_SECONDS, 'The backend', Promise.resolve().then(work)).catch((fault) =>
      reportFault('flushing', fault),
    );
  await Promise.all([
    ownSdk.flush?.().catch((fault) => reportFault('flushing', fault)) ?? limited(flushRecorders),
    ...ofTheApp.map((provider) => limited(() => (provider as { forceFlush?(): unknown }).forceFlush?.())),
  ]);
}

/** The API wraps each tracer provider in a proxy, and the preload adds another. */
function providerBehind(provider: object | undefined): object | undefined {
  const delegate = (provider as Partial<ProxyTracerProvider> | undefined)?.getDelegate?.();
  return delegate && delegate !== provider ? providerBehind(delegate) : provider;
}

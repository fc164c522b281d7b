import { setImmediate } from 'node:timers/promises';
import { INSTRUMENT_OPTIONS, type InstrumentOptions, type Layer, layerOf } from '../../adapters/config/options.js';
import { formatsLoaded } from '../../adapters/transports/pending-formats.js';
import { abandonAll } from '../../call/abandon.js';
import { type Capture, childScope, currentScope, runInScope } from '../../call/scope.js';
import { activeContext } from '../../core/otel.js';
import { callable, flag, knownOptions, optional } from '../../core/util/check.js';
import { instrument } from '../../instrument.js';
import { describePrompt, explain } from '../../telemetry/findings/explain.js';
import { useExplain } from '../../telemetry/findings/loader.js';
import { InMemoryRecorder } from '../../telemetry/metrics/in-memory-recorder.js';
import { SpanCollector } from './span-collector.js';
import { Telemetry } from './telemetry.js';

/**
 * The options of `instrument`, for this capture only. `middleware` runs on SDK calls, inside `instrument`'s middleware.
 */
export interface CaptureOptions extends Omit<InstrumentOptions, 'recorder'> {
  /** Expects the function to throw, and stores the error in `error`. Default: false, which rethrows the error. */
  expectError?: boolean;
}

const OWNER = 'captureTelemetry';
const OPTIONS = ['expectError' as const, ...INSTRUMENT_OPTIONS.filter((name) => name !== 'recorder')];
/** Captured now, before a test can install fake timers. */
const nextTurn = setImmediate;

/**
 * Runs `fn`, and returns the spans, events and metrics of the calls inside it. Nothing is sent to an exporter.
 *
 * @example
 * const telemetry = await captureTelemetry(() => research('Weather in Oslo?'));
 * expect(telemetry).toHaveSpan('execute_tool weather');
 */
export function captureTelemetry<Result>(
  fn: () => Result,
  options?: CaptureOptions & { expectError?: false },
): Promise<Telemetry<Awaited<Result>>>;
export function captureTelemetry<Result>(
  fn: () => Result,
  options: CaptureOptions,
): Promise<Telemetry<Awaited<Result> | undefined>>;
export async function captureTelemetry(fn: () => unknown, options: CaptureOptions = {}): Promise<Telemetry> {
  callable(`${OWNER}: fn`, fn);
  const { expectError, ...given } = knownOptions(OWNER, options, OPTIONS);
  optional(flag, `${OWNER}: expectError`, expectError);
  useExplain({ explain, describePrompt });
  const own = layerOf(OWNER, { ...given, explain: given.explain ?? true });
  // Inherit the outer capture's middleware, so that an outer replay still keeps these calls off the network.
  const around = currentScope().capture?.layer as Layer | undefined;
  const inherited = around?.middleware.filter((each) => !own.middleware.includes(each)) ?? [];
  const layer = { ...own, middleware: [...inherited, ...own.middleware] };

  const spans = new SpanCollector();
  const recorder = new InMemoryRecorder();
  const capture: Capture = { tracer: spans.tracer, recorder, options: layer.telemetry, layer, prompts: new Map() };
  // Needed for the frameworks, the transports below `fetch`, and a `fetch` that was replaced after this module loaded.
  const { uninstall } = instrument();
  const [ending] = await Promise.allSettled([
    runInScope(childScope(currentScope(), { capture }), activeContext(), async () => fn()),
  ]);
  await windDown(capture);
  uninstall();

  if (ending.status === 'rejected' && !expectError) throw ending.reason;
  if (ending.status === 'fulfilled' && expectError) {
    throw new Error(`${OWNER}: expectError is set, but the function did not throw`);
  }
  // A copy, because a call that the test did not await may still record measurements.
  const metrics = new InMemoryRecorder();
  for (const measurement of recorder.measurements) metrics.measurements.push(measurement);
  const outcome =
    ending.status === 'fulfilled' ? { result: ending.value } : { result: undefined, error: ending.reason };
  return new Telemetry(outcome, spans.finish(), metrics, given.explain === false ? undefined : capture.prompts);
}

/** Lets calls that are ending finish, then ends the abandoned streams and lets them report too. */
async function windDown(capture: Capture): Promise<void> {
  await formatsLoaded();
  await nextTurn();
  abandonAll(capture);
  await nextTurn();
}

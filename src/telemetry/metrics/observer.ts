import type { Attributes } from '@opentelemetry/api';
import type { Attempt, Call, Observer } from '../../call/call.js';
import type { CallSummary } from '../../call/ownership.js';
import { Claim, decidingAttempt } from '../../call/ownership.js';
import { countedUsage, estimateIn, type Report } from '../../call/report.js';
import type { Scope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { errorType } from '../../core/errors.js';
import { neutralFinish } from '../../core/finish.js';
import type { LLMConfig, LLMResponse } from '../../core/model.js';
import { operationOf } from '../../core/subject.js';
import type { CallContext, Outcome } from '../../core/types.js';
import { costOfAttempt, savingOf } from '../cost/cost.js';
import { pricerOf } from '../cost/pricer.js';
import { usesLatestConventions } from '../latest-conventions.js';
import { withoutAccountId } from '../model-name.js';
import { TOKEN_COUNTS } from '../names.js';
import { type MetricsOptions, recordersOf, withAppWide } from '../options.js';
import { isAmount, secondsToFirstChunk, set } from '../spans/attributes.js';
import { DIMENSION, METRICS } from './catalogue.js';
import { recordEvent } from './event-metrics.js';
import { InMemoryRecorder } from './in-memory-recorder.js';
import { LatestRecorder } from './latest-metrics.js';
import { OtelRecorder } from './otel-recorder.js';
import { ownAttributes } from './own-attributes.js';
import { destinationOf, type Metric, type MetricsRecorder } from './recorder.js';

export const defaultRecorder = new OtelRecorder();

/** Records the metrics of a model call, a tool call or an agent's run, and those of its events. */
export function metricsObserver(options: MetricsOptions): Observer {
  const currentSettings = withAppWide(options, (merged) => ({
    ...merged,
    recorders: recordersOf(merged) ?? [defaultRecorder],
    price: pricerOf(merged.prices),
    usesLatest: usesLatestConventions(),
  }));

  return (ctx, call) => {
    const settings = currentSettings(call.scope);
    if (settings.prices || !call.telemetry.price) call.addTelemetry({ price: settings.price });
    const meters = targetsOf(settings.recorders, call.scope).map(
      (recorder) => new CallMeter(recorder, call, ctx, settings, settings.usesLatest),
    );
    if (settings.timePerChunk) for (const meter of meters) meter.timeChunks();
    return {
      end(outcome) {
        for (const meter of meters) meter.end(outcome);
      },
    };
  };
}

/** Under a test's capture only in-memory recorders are used, so that nothing leaves the process. */
export function targetsOf(recorders: readonly MetricsRecorder[], { capture }: Scope): readonly MetricsRecorder[] {
  if (!capture) return recorders;
  return [capture.recorder as MetricsRecorder, ...recorders.filter((recorder) => recorder instanceof InMemoryRecorder)];
}

/** Reports one call to one recorder, unless another observer does so already. */
class CallMeter implements MetricsRecorder {
  readonly #recorder: MetricsRecorder;
  readonly #latest: LatestRecorder | undefined;
  readonly #call: Call;
  readonly #ctx: CallContext;
  readonly #options: MetricsOptions;
  readonly #claim: Claim | undefined;

  constructor(recorder: MetricsRecorder, call: Call, ctx: CallContext, options: MetricsOptions, usesLatest: boolean) {
    this.#latest = usesLatest ? new LatestRecorder(recorder) : undefined;
    this.#recorder = this.#latest ?? recorder;
    this.#call = call;
    this.#ctx = ctx;
    this.#options = options;
    this.#claim = Claim.take(call, destinationOf(recorder), (event) =>
      recordEvent(this, event, this.#spender(call.adapterFor(event.ctx).config(event.ctx))),
    );
  }

  /** If the recorder throws, only this measurement is lost. */
  record(metric: Metric, value: number, attributes: Attributes): void {
    guard('a metrics recorder', () => this.#recorder.record(metric, value, attributes));
  }

  timeChunks(): void {
    if (!this.#claim) return;
    const others = this.#call.telemetry.onChunk;
    const onChunk = (attempt: Attempt, seconds: number) => {
      others?.(attempt, seconds);
      if (attempt.inner.length === 0)
        this.record(METRICS.timePerChunk, seconds, clientAttributes(attempt, attempt.report()));
    };
    this.#call.addTelemetry({ onChunk });
  }

  end(outcome: Outcome<unknown>): void {
    if (!this.#claim) return;
    this.#call.listeners.announceEnd();
    this.#claim.release((summary) => guard('measuring a call', () => this.#report(outcome, summary)));
  }

  #report(outcome: Outcome<unknown>, summary: CallSummary): void {
    const { subject } = this.#call;
    const adapter = this.#call.adapterFor(this.#ctx);
    const config =
      decidingAttempt(summary.owned, outcome)?.request.config ?? sentConfig(summary) ?? adapter.config(this.#ctx);
    const failure = outcome.status === 'error' ? errorType(outcome.error) : undefined;

    if (this.#claim?.isOutermost) {
      const attributes = this.#spender(config);
      attributes[DIMENSION.operation] = operationOf(subject);
      attributes[DIMENSION.outcome] = outcome.status;
      attributes[DIMENSION.source] = summary.source;
      if (subject.kind === 'tool') attributes[DIMENSION.tool] = subject.name;
      set(attributes, DIMENSION.errorType, failure);
      this.record(METRICS.callDuration, outcome.durationSeconds, attributes);
    }
    if (subject.kind !== 'model') return;

    let secondsAtProvider = 0;
    for (const [index, attempt] of summary.owned.entries()) {
      const report = attempt.report();
      const client = clientAttributes(attempt, report);
      const following = summary.owned[index + 1];
      secondsAtProvider += attempt.seconds;
      this.#reportRequest(attempt, report, client);
      // Retries are one operation. A fallback to another model is a separate operation, so that each model has its own figures.
      const [next, own] = [following?.request.config, attempt.request.config];
      if (next && next.model === own.model && next.provider === own.provider) continue;
      const type = following || this.#call.hasFallenBack ? attempt.errorType : (failure ?? attempt.errorType);
      this.record(
        METRICS.operationDuration,
        secondsAtProvider,
        type ? { ...client, [DIMENSION.errorType]: type } : client,
      );
      secondsAtProvider = 0;
    }
    const response = outcome.status === 'ok' ? (outcome.response as LLMResponse) : undefined;
    const saved = savingOf(this.#call, summary, config, response, this.#options.prices);
    if (saved !== undefined) this.record(METRICS.costSaved, saved, this.#spending(this.#spender(config), response));
  }

  #reportRequest(attempt: Attempt, report: Report | undefined, client: Attributes): void {
    const firstChunk = secondsToFirstChunk(attempt);
    if (firstChunk !== undefined) this.record(METRICS.timeToFirstChunk, firstChunk, client);
    const of = this.#spender(attempt.request.config);
    const cost = costOfAttempt(attempt, this.#options.prices);
    const usage = countedUsage(report);
    if (!cost && attempt.mayBeBilled) {
      const hasUsage = isAmount(usage?.inputTokens ?? usage?.outputTokens) || report?.metadata?.billing;
      this.record(METRICS.unmeasured, 1, { [DIMENSION.reason]: hasUsage ? 'no_price' : 'no_usage', ...of });
    }
    if (!report) return;

    const finishReason = report.finishReason && neutralFinish(report.finishReason);
    if (finishReason) this.record(METRICS.finishes, 1, { [DIMENSION.finishReason]: finishReason, ...of });
    const spender = this.#spending(of, report);
    // The conventions allow only the provider's own counts in their metrics.
    const reported = estimateIn(report) ? undefined : usage;
    if (reported && this.#latest) guard('a metrics recorder', () => this.#latest?.recordUsage(reported, client));
    for (const { field, type } of TOKEN_COUNTS) {
      const tokens = usage?.[field];
      const isTotal = type === 'input' || type === 'output';
      if (!isAmount(tokens)) continue;
      // The spread comes last: on Node 20, adding a key after one costs more than the record does.
      if (isTotal && reported && !this.#latest)
        this.record(METRICS.tokenUsage, tokens, { [DIMENSION.tokenType]: type, ...client });
      if (isTotal || tokens > 0) this.record(METRICS.tokens, tokens, { [DIMENSION.tokenType]: type, ...spender });
    }
    if (cost) this.record(METRICS.cost, cost.usd, spender);
  }

  /** The attributes of a counter of tokens or money. */
  #spending(spender: Attributes, report: Report | undefined): Attributes {
    const attributes = estimateIn(report) ? { [DIMENSION.usageEstimated]: true, ...spender } : spender;
    const keys = this.#options.metricAttributes;
    return keys ? { ...ownAttributes(keys, this.#call.scope.attributes), ...attributes } : attributes;
  }

  #spender(config: LLMConfig | undefined): Attributes {
    const attributes: Attributes = {};
    set(attributes, DIMENSION.provider, config?.provider);
    set(attributes, DIMENSION.requestModel, withoutAccountId(config?.model));
    set(attributes, DIMENSION.agent, this.#ctx.agentName);
    return attributes;
  }
}

/** An explicit chain may not name its model, so this takes the config of the call inside it. */
function sentConfig({ attempts }: CallSummary): LLMConfig | undefined {
  const last = attempts.at(-1);
  return last?.inner.at(-1)?.attempts.at(-1)?.request.config ?? last?.request.config;
}

function clientAttributes(
  { call: { subject }, request: { config, endpoint } }: Attempt,
  report: Report | undefined,
): Attributes {
  const server = subject.kind === 'model' ? (endpoint?.server ?? subject.server) : undefined;
  const attributes: Attributes = { [DIMENSION.operation]: operationOf(subject) };
  set(attributes, DIMENSION.provider, config.provider);
  set(attributes, DIMENSION.requestModel, withoutAccountId(config.model));
  set(attributes, DIMENSION.responseModel, withoutAccountId(report?.model));
  set(attributes, DIMENSION.serverAddress, server?.address);
  set(attributes, DIMENSION.serverPort, server?.port);
  return attributes;
}

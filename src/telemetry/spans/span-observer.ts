import {
  type Attributes,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import type { Attempt, Call, Observer, Pricer } from '../../call/call.js';
import type { CallSummary } from '../../call/ownership.js';
import { Claim, decidingAttempt, requestsOf, SPANS } from '../../call/ownership.js';
import type { Scope } from '../../call/scope.js';
import { systemClock } from '../../core/clock.js';
import { guard } from '../../core/diagnostics.js';
import { errorType } from '../../core/errors.js';
import type { LLMConfig, LLMResponse } from '../../core/model.js';
import { addSpanEvent, INSTRUMENTATION_SCOPE, registered } from '../../core/otel.js';
import type { CallContext, Outcome } from '../../core/types.js';
import { type ContentCapture, contentCaptureOf } from '../content/capture.js';
import { local } from '../content/local.js';
import type { Prices } from '../cost/own-prices.js';
import { pricerOf } from '../cost/pricer.js';
import { explainAnswer, explainPrompt } from '../findings/loader.js';
import { countInRuns, joinRun } from '../inference/infer.js';
import { inLatestNames, usesLatestConventions } from '../latest-conventions.js';
import { ATTEMPT_SPAN, ATTRIBUTE, MIDDLEWARE_SPAN } from '../names.js';
import { type TracingOptions, withAppWide } from '../options.js';
import { setAgentOfSpan, whenTotalled } from './agent-totals.js';
import { addRequest, set, spanNameOf, startAttributes } from './attributes.js';
import { addModelResult } from './model-attributes.js';
import { addReply } from './reply-attributes.js';

interface Settings {
  content: ContentCapture | undefined;
  redact: TracingOptions['redact'];
  chainSpans: boolean | undefined;
  prices: Prices | undefined;
  price: Pricer;
  /** Renames attributes for the conventions version that the app has chosen. */
  named: (attributes: Attributes) => Attributes;
  explain: boolean | undefined;
  infers: boolean;
}

/** A second TracingMiddleware in one chain opens no span, but its settings apply to the first one's. */
const innerSettings = new WeakMap<Call, Settings>();

/** Opens the span of a model call, a tool call or an agent's run. */
export function spanObserver(options: TracingOptions): Observer {
  const currentSettings = withAppWide<Settings>(options, (merged) => ({
    content: contentCaptureOf(merged),
    redact: merged.redact,
    chainSpans: merged.chainSpans,
    prices: merged.prices,
    price: pricerOf(merged.prices),
    named: usesLatestConventions() ? inLatestNames : (attributes) => attributes,
    explain: merged.explain,
    infers: merged.inferAgents ?? true,
  }));

  return (ctx, call, parent) => {
    const settings = currentSettings(call.scope);
    if (settings.redact) call.addTelemetry({ redact: settings.redact });
    if (settings.prices || !call.telemetry.price) call.addTelemetry({ price: settings.price });
    if (settings.explain && call.subject.kind === 'model') {
      call.addTelemetry({ onAnswer: explainAnswer, outerTraceId: trace.getSpanContext(parent)?.traceId });
    }
    const tracer = tracerOf(call.scope);
    if (!tracer) return undefined;
    if (settings.content) call.collectOutput();
    if (settings.chainSpans) call.addTelemetry({ chainSpan: (of) => chainSpanObserver(tracer, of) });

    let span: Span | undefined;
    const claim = Claim.take(call, SPANS, ({ name, attributes }) => addSpanEvent(span, name, attributes));
    if (!claim) {
      innerSettings.set(call, settings);
      return undefined;
    }
    const { subject } = call;
    const config = call.adapterFor(ctx).config(ctx);
    const infers = settings.infers && claim.isOutermost;
    const joined = infers
      ? guard('inferring a run', () => joinRun(call, ctx, parent, tracer, settings.content))
      : undefined;
    const kind = subject.kind === 'model' ? SpanKind.CLIENT : SpanKind.INTERNAL;
    span = tracer.startSpan(
      spanNameOf(subject, config),
      {
        kind,
        attributes: settings.named(startAttributes(call, ctx, config)),
        startTime: milliseconds(call.startedAt),
        links: joined?.links,
      },
      joined?.parent ?? parent,
    );
    call.addTelemetry({ span });
    if (subject.kind === 'agent') setAgentOfSpan(span, subject.agent);
    const open = new OpenSpan(span, call, ctx, config, settings);
    const end = (outcome: Outcome<unknown>) => {
      if (joined) guard('inferring a run', () => joined.end(outcome));
      open.end(outcome, claim);
    };
    return { span, end };
  };
}

class OpenSpan {
  readonly #span: Span;
  readonly #call: Call;
  readonly #ctx: CallContext;
  /** The config at the start of the call. */
  readonly #config: LLMConfig | undefined;
  readonly #askedModel: string | undefined;
  readonly #settings: Settings;
  readonly #count: ((attributes: Attributes | undefined) => void) | undefined;

  constructor(span: Span, call: Call, ctx: CallContext, config: LLMConfig | undefined, settings: Settings) {
    this.#config = config;
    this.#askedModel = config?.model;
    this.#span = span;
    this.#call = call;
    this.#ctx = ctx;
    this.#settings = settings;
    this.#count = call.subject.kind === 'model' ? countInRuns(call) : undefined;
    if (local.output) call.addTelemetry({ onAttempt: (attempt) => this.#capture()?.recordRequest(span, attempt) });
  }

  /** An inner TracingMiddleware's settings win, unless it captures only for the viewer. */
  #capture(): ContentCapture | undefined {
    if (!this.#span.isRecording()) return undefined;
    const [inner, own] = [innerSettings.get(this.#call)?.content, this.#settings.content];
    return own?.isExported && !inner?.isExported ? own : (inner ?? own);
  }

  end(outcome: Outcome<unknown>, claim: Claim): void {
    this.#call.listeners.announceEnd();
    const span = this.#span;
    const { subject } = this.#call;
    const endTime = milliseconds(this.#call.endedAt) ?? performance.now();
    const inner = innerSettings.get(this.#call);
    const capture = this.#capture();
    const content = capture?.allowsCall(this.#call, this.#ctx, outcome) ? capture : undefined;
    this.#call.addTelemetry({ chainSpan: undefined });

    // Record now, because by the time the summary is ready the app may have added to its messages.
    content?.recordCall(span, this.#call, this.#ctx, outcome);
    if (outcome.status === 'ok') guard('explaining a call', () => this.#explainReplay(outcome.response));
    if (this.#call.telemetry.onAnswer) explainPrompt(this.#call, this.#ctx, content?.isExported ? content : undefined);
    if (outcome.status === 'error') {
      const message = content?.recordError(span, outcome.error, () => this.#credential());
      span.setStatus({ code: SpanStatusCode.ERROR, message });
    }

    claim.release((summary) => {
      const prices = inner?.prices ?? this.#settings.prices;
      const attributes = guard('describing a call', () => this.#resultOf(outcome, summary, prices));
      const close = (totals?: Attributes) =>
        guard('ending a span', () =>
          span
            .setAttributes(this.#settings.named(totals ? { ...attributes, ...totals } : (attributes ?? {})))
            .end(endTime),
        );
      if (subject.kind === 'agent') whenTotalled(subject.agent, close);
      else close();
      this.#count?.(summary.delegated ? undefined : attributes);
    });
  }

  /** The last request's credential, which a provider's error may quote. */
  #credential(): unknown {
    const last = this.#call.attempts.at(-1);
    return last?.adapter.identity(last.ctx).credential;
  }

  /** Runs the findings on a replayed call, so that a test can find what the recorded run wasted. */
  #explainReplay(response: unknown): void {
    const call = this.#call;
    const { stored, telemetry } = call;
    if (stored?.source !== 'replay' || !telemetry.onAnswer) return;
    const [{ ctx }, now] = [stored, systemClock.now()];
    const { config, text: body } = call.adapterFor(ctx).request(ctx);
    telemetry.onAnswer(call, { ctx, config, body, report: response as LLMResponse, startedAt: now, endedAt: now });
  }

  #resultOf(outcome: Outcome<unknown>, summary: CallSummary, prices: Prices | undefined): Attributes {
    const { subject } = this.#call;
    const attributes = outcomeAttributes(outcome);
    attributes[ATTRIBUTE.source] = summary.source;
    if (summary.attempts.length > 0) attributes[ATTRIBUTE.attempts] = summary.attempts.length;
    if (subject.kind !== 'model') return attributes;

    const sent = decidingAttempt(summary.attempts, outcome)?.request;
    const config: LLMConfig | undefined = sent?.config ?? this.#call.adapterFor(this.#ctx).config(this.#ctx);
    // The span describes the request that was sent, which middleware may have changed.
    if (config && config !== this.#config) {
      addRequest(attributes, { ...subject, server: sent?.endpoint?.server ?? subject.server }, config);
      this.#span.updateName(spanNameOf(subject, config));
      if (config.model !== this.#askedModel) set(attributes, ATTRIBUTE.originalModel, this.#askedModel);
    }
    addReply(attributes, decidingAttempt(requestsOf(summary.attempts), outcome), outcome);
    addModelResult(
      attributes,
      this.#call,
      summary,
      config,
      outcome.status === 'ok' ? (outcome.response as LLMResponse) : undefined,
      prices,
    );
    return attributes;
  }
}

/** A failed middleware or attempt gets `error.type` but no error status, because a retry may still succeed. */
function chainSpanObserver(tracer: Tracer, of: string | Attempt): Observer {
  const [name, attempt] = typeof of === 'string' ? [`${MIDDLEWARE_SPAN} ${of}`] : [ATTEMPT_SPAN, of];
  return (_ctx, call, parent) => {
    const span = tracer.startSpan(
      name,
      { attributes: call.scope.attributes, startTime: milliseconds(call.startedAt) },
      parent,
    );
    return {
      span,
      end(outcome) {
        const attributes = outcomeAttributes(outcome);
        if (attempt?.reply) addReply(attributes, attempt, outcome);
        span.setAttributes(attributes).end(milliseconds(call.endedAt));
      },
    };
  };
}

const milliseconds = (seconds: number | undefined) => seconds && seconds * 1000;

function outcomeAttributes(outcome: Outcome<unknown>): Attributes {
  const attributes: Attributes = { [ATTRIBUTE.outcome]: outcome.status };
  if (outcome.status === 'error') attributes[ATTRIBUTE.errorType] = errorType(outcome.error);
  return attributes;
}

let cached: { provider: TracerProvider; tracer: Tracer } | undefined;

/** Undefined while there is no SDK, and then tracing costs nothing. */
export function tracerOf(scope: Scope): Tracer | undefined {
  if (scope.capture) return scope.capture.tracer;
  const provider = registered().trace;
  if (!provider) return undefined;
  if (cached?.provider !== provider) cached = { provider, tracer: provider.getTracer(INSTRUMENTATION_SCOPE) };
  return cached.tracer;
}

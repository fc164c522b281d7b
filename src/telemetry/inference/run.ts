import {
  type Attributes,
  type Context,
  type Span,
  type SpanContext,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import type { Scope } from '../../call/scope.js';
import { systemClock } from '../../core/clock.js';
import { errorType } from '../../core/errors.js';
import type { RunningAgent } from '../../core/subject.js';
import type { Ending } from '../../core/types.js';
import { ATTRIBUTE, OPERATION } from '../names.js';
import { setAgentOfSpan, whenTotalled } from '../spans/agent-totals.js';

/** Used if the SDK has no service name. */
const DEFAULT_NAME = 'agent';

/**
 * The span of an agent run that was inferred, not declared in code. Calls inside it do not get its name as `agentName`.
 */
export class InferredRun {
  /** The key for its totals and findings. */
  readonly agent: RunningAgent;
  readonly #span: Span;
  readonly #parentId: string | undefined;
  #lastActiveAt: number;
  #isOpen = true;

  constructor(tracer: Tracer, scope: Scope, parent: Context, startedAt: number) {
    const attributes = { ...scope.attributes, [ATTRIBUTE.operation]: OPERATION.agent, [ATTRIBUTE.inferred]: true };
    const span = tracer.startSpan(OPERATION.agent, { attributes, startTime: startedAt * 1000 }, parent);
    const name = serviceNameOf(span);
    span.updateName(`${OPERATION.agent} ${name}`).setAttribute(ATTRIBUTE.agent, name);
    this.#span = span;
    this.#lastActiveAt = startedAt;
    this.#parentId = trace.getSpanContext(parent)?.spanId;
    this.agent = { name, parent: scope.inferredRun };
    setAgentOfSpan(span, this.agent);
  }

  /** The context for a span inside the run. It keeps everything else from `active`, such as baggage. */
  contextIn(active: Context): Context {
    return trace.setSpan(active, this.#span);
  }

  isUnder({ spanId }: SpanContext): boolean {
    return spanId === this.#parentId;
  }

  noteActivity(at = systemClock.now()): void {
    this.#lastActiveAt = at;
  }

  /** Ends the run at the time of its last activity, with the outcome of its last model call. */
  end(ending: Ending<unknown>): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    const attributes: Attributes = { [ATTRIBUTE.outcome]: ending.status };
    if (ending.status === 'error') {
      attributes[ATTRIBUTE.errorType] = errorType(ending.error);
      this.#span.setStatus({ code: SpanStatusCode.ERROR });
    }
    const endTime = this.#lastActiveAt * 1000;
    whenTotalled(this.agent, (totals) => this.#span.setAttributes({ ...attributes, ...totals }).end(endTime));
  }
}

/** Only an SDK span exposes its resource. */
function serviceNameOf(span: Span): string {
  const name = (span as { resource?: { attributes?: Attributes } }).resource?.attributes?.['service.name'];
  if (typeof name === 'string' && !name.startsWith('unknown_service')) return name;
  return process.env.OTEL_SERVICE_NAME?.trim() || DEFAULT_NAME;
}

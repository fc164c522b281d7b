import { LRUCache } from 'lru-cache';
import type { AnyContext, CallContext, Clock, Ending, NextFn, StreamNextFn, Traits } from '../../protocol.js';
import {
  callOf,
  check,
  emit,
  errorType,
  isRetryable,
  ProviderError,
  watchResult,
  watchStream,
} from '../../protocol.js';
import { keyText, PASS_THROUGH } from '../common.js';
import { credentialIdOf } from '../credential.js';
import { reachedProvider } from '../reached-provider.js';
import { ROUNDING } from '../timer.js';
import { Circuit, type CircuitRules, type StateListener, type Ticket } from './circuit.js';
import { failureKindOf } from './failures.js';

export interface CircuitBreakerOptions {
  /** Consecutive failures that open the circuit. Rate limit and quota errors are counted per credential. Default: 5. */
  failureThreshold?: number;
  /** How long an open circuit refuses calls before it lets one through as a probe. Default: 30. */
  openSeconds?: number;
  /**
   * Calls with the same key share a circuit. Default: one circuit per server, provider and model, or per tool or agent.
   */
  key?(ctx: AnyContext): string | undefined;
  clock?: Clock;
}

interface Admission {
  circuit: Circuit;
  ticket: Ticket;
  /** Set if this circuit counts the rate limit and quota errors of one credential. */
  credentialId?: string;
}

const OWNER = 'CircuitBreakerMiddleware';
/** Beyond this many circuits, the least recently used is dropped. */
const CIRCUIT_LIMIT = { maxSize: 10_000, sizeCalculation: () => 1 };

/**
 * Fails calls immediately while their provider and model keep failing, and sends probes until they recover.
 *
 * @example
 * new CircuitBreakerMiddleware({ failureThreshold: 5, openSeconds: 30 });
 */
export class CircuitBreakerMiddleware {
  readonly name: string = 'circuit_breaker';
  readonly traits: Traits = { ...PASS_THROUGH, declaredBy: CircuitBreakerMiddleware };
  readonly #rules: CircuitRules;
  readonly #key: (ctx: AnyContext) => string | undefined;
  readonly #sharedCircuits = new LRUCache<string, Circuit>(CIRCUIT_LIMIT);
  /** A separate cache, so that many credentials cannot evict the circuit of a provider that is down. */
  readonly #credentialCircuits = new LRUCache<string, Circuit>(CIRCUIT_LIMIT);

  constructor(options: CircuitBreakerOptions = {}) {
    check.knownOptions(OWNER, options, ['failureThreshold', 'openSeconds', 'key', 'clock']);
    const { failureThreshold = 5, openSeconds = 30 } = options;
    this.#rules = {
      failureThreshold: check.positiveInteger(`${OWNER}: failureThreshold`, failureThreshold),
      openSeconds: check.positive(`${OWNER}: openSeconds`, openSeconds),
      clock: check.clock(`${OWNER}: clock`, options.clock),
    };
    this.#key = check.optional(check.callable, `${OWNER}: key`, options.key) ?? targetOf;
  }

  async process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    const admissions = this.#admit(ctx);
    return watchResult(
      ctx,
      () => next(ctx),
      (ending) => record(ctx, admissions, ending),
    );
  }

  async *stream<Context extends CallContext, Event>(
    ctx: Context,
    next: StreamNextFn<Context, Event>,
  ): AsyncIterable<Event> {
    const admissions = this.#admit(ctx);
    const probes = admissions.filter(({ ticket }) => ticket.period.state !== 'closed');
    return yield* watchStream<Event>(ctx, () => ({
      open: () => next(ctx),
      // A probe succeeds at its first output. Waiting for its end could refuse all other calls for minutes.
      onEvent() {
        if (probes.length === 0 || !reachedProvider(ctx)) return;
        for (const { circuit, ticket } of probes.splice(0)) circuit.recordSuccess(ticket, emitState(ctx));
      },
      onEnd: (ending) => record(ctx, admissions, ending),
    }));
  }

  /** Checks both circuits before admitting, so that a call refused by one does not use up the other's probe. */
  #admit(ctx: CallContext): Admission[] {
    const key = keyText(OWNER, this.#key(ctx as AnyContext));
    const credentialId = credentialIdOf(ctx);
    const shared = this.#circuitIn(this.#sharedCircuits, key);
    const own = credentialId && this.#circuitIn(this.#credentialCircuits, `${credentialId} ${key}`);

    const longest = own && own.secondsUntilProbe > shared.secondsUntilProbe ? own : shared;
    const retryAfterSeconds = longest.secondsUntilProbe;
    if (retryAfterSeconds > ROUNDING) {
      emit(ctx, 'spanchain.circuit.rejected');
      const { failureThreshold } = this.#rules;
      const reason =
        longest === shared
          ? `the circuit opened after ${failureThreshold} failures in a row`
          : `the circuit of its credential opened after ${failureThreshold} rate limit or quota errors in a row (${longest.openedBy})`;
      const message = `${OWNER} refused the call: ${reason}. The next probe is due in ${Math.ceil(retryAfterSeconds)} s`;
      throw new ProviderError(message, { status: 503, code: 'circuit_open', retryable: false, retryAfterSeconds });
    }
    const admissions: Admission[] = [{ circuit: shared, ticket: shared.admit(emitState(ctx)) }];
    if (own) admissions.push({ circuit: own, ticket: own.admit(emitState(ctx)), credentialId });
    return admissions;
  }

  #circuitIn(circuits: LRUCache<string, Circuit>, key: string): Circuit {
    const circuit = circuits.get(key) ?? new Circuit(this.#rules);
    circuits.set(key, circuit);
    return circuit;
  }
}

/** A success counts for each of the call's circuits. A failure counts for at most one. */
function record(ctx: CallContext, admissions: Admission[], ending: Ending<unknown>): void {
  const counts = reachedProvider(ctx);
  const error = ending.status === 'error' ? ending.error : undefined;
  const failed = counts ? admissionFailedBy(ctx, admissions, error) : undefined;
  for (const admission of admissions) {
    const { circuit, ticket } = admission;
    if (admission === failed) circuit.recordFailure(ticket, errorType(error), emitState(ctx));
    else if (counts && ending.status === 'ok') circuit.recordSuccess(ticket, emitState(ctx));
    else circuit.release(ticket);
  }
}

function admissionFailedBy(ctx: CallContext, [shared, own]: Admission[], error: unknown): Admission | undefined {
  const kind = failureKindOf(error);
  if (kind === undefined) return undefined;
  if (kind === 'outage') return shared;
  // A non-HTTP call has no visible credential, so one caller's exhausted quota must not lock out all the others.
  if (!own) return isRetryable(error) ? shared : undefined;
  // If an inner middleware replaced the credential, the error says nothing about the credential that we admitted.
  return credentialIdOf(ctx) === own.credentialId ? own : undefined;
}

function emitState(ctx: CallContext): StateListener {
  return (state, type) => emit(ctx, `spanchain.circuit.${state}`, type === undefined ? {} : { 'error.type': type });
}

/** The key includes the server, because all compatible servers on unknown hosts have the same provider name. */
function targetOf(ctx: AnyContext): string {
  const call = callOf(ctx);
  if (call.kind === 'agent') return `agent ${ctx.agentName}`;
  if (ctx.toolName !== undefined) return `tool ${ctx.toolName}`;
  const { provider, model } = call.config(ctx) ?? {};
  return JSON.stringify([call.http && new URL(call.http.url).origin, provider, model]);
}

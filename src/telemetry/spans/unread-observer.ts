import { type Attributes, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import type { Observer } from '../../call/call.js';
import { guard } from '../../core/diagnostics.js';
import { errorType } from '../../core/errors.js';
import type { Server } from '../../core/util/server.js';
import { countInRuns } from '../inference/infer.js';
import { inLatestNames, usesLatestConventions } from '../latest-conventions.js';
import { DIMENSION, METRICS } from '../metrics/catalogue.js';
import { defaultRecorder, targetsOf } from '../metrics/observer.js';
import { destinationOf } from '../metrics/recorder.js';
import { ATTRIBUTE, UNREAD_SPAN } from '../names.js';
import { recordersOf, type TelemetryOptions, withAppWide } from '../options.js';
import { set } from './attributes.js';
import { addReply } from './reply-attributes.js';
import { tracerOf } from './span-observer.js';

/** A request that may be billed, and that no format reads. */
export interface UnreadRequest {
  /** `GET` opens a WebSocket. */
  readonly method: 'POST' | 'GET';
  /** Includes the port, unless it is the default. */
  readonly host: string;
  readonly server: Server;
  /** The path with its ids masked. */
  readonly route: string;
  readonly provider: string | undefined;
}

/**
 * Returns a factory for the observer of an unread call, which opens its span, counts it, and flags its agents' totals.
 */
export function unreadObserverOf(options: TelemetryOptions): (request: UnreadRequest) => Observer {
  const recorders = withAppWide(options, (merged) => recordersOf(merged) ?? [defaultRecorder]);
  return (request) => (ctx, call, parent) => {
    const { scope } = call;
    let spender: Attributes = {};
    set(spender, DIMENSION.provider, request.provider);
    set(spender, DIMENSION.agent, ctx.agentName);
    if (usesLatestConventions()) spender = inLatestNames(spender);
    const attributes = { ...scope.attributes, ...spender, ...attributesOf(request) };
    set(attributes, ATTRIBUTE.conversationId, scope.agent?.conversationId);
    const span = tracerOf(scope)?.startSpan(
      `${UNREAD_SPAN} ${request.host}${request.route}`,
      { kind: SpanKind.CLIENT, attributes, startTime: call.startedAt && call.startedAt * 1000 },
      parent,
    );
    const count = span && countInRuns(call);
    return {
      span,
      end(outcome) {
        const [attempt] = call.attempts;
        const ending: Attributes = { [ATTRIBUTE.outcome]: outcome.status };
        addReply(ending, attempt, outcome);
        if (outcome.status === 'error') {
          ending[ATTRIBUTE.errorType] = errorType(outcome.error);
          span?.setStatus({ code: SpanStatusCode.ERROR });
        }
        span?.setAttributes(ending).end();
        // A request that the server has refused is not billed.
        const isRefused = (attempt?.reply?.status ?? 0) >= 400;
        count?.(isRefused ? undefined : attributes);
        if (isRefused) return;
        const targets = new Map(targetsOf(recorders(scope), scope).map((each) => [destinationOf(each), each]));
        const dimensions = { ...spender, [DIMENSION.reason]: 'unread' };
        for (const recorder of targets.values())
          guard('a metrics recorder', () => recorder.record(METRICS.unmeasured, 1, dimensions));
      },
    };
  };
}

function attributesOf({ method, server, route }: UnreadRequest): Attributes {
  return {
    [ATTRIBUTE.unread]: true,
    [ATTRIBUTE.method]: method,
    [ATTRIBUTE.route]: route,
    [ATTRIBUTE.serverAddress]: server.address,
    [ATTRIBUTE.serverPort]: server.port,
  };
}

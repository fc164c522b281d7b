/* A request that may be billed and that no format reads. It has a span and is counted, so that no total hides it. */

import { functionAdapter } from '../../call/adapter.js';
import { Call } from '../../call/call.js';
import { type OpenAttempt, type OpenCall, openCall } from '../../call/lifecycle.js';
import type { Scope } from '../../call/scope.js';
import { warnOnce } from '../../core/diagnostics.js';
import type { Ending } from '../../core/types.js';
import type { UnreadRequest } from '../../telemetry/spans/unread-observer.js';
import { readFailure } from '../../wire/failure.js';
import type { Plan } from '../fetch/plan.js';
import { providerError } from '../fetch/reply/failures.js';
import { emptyResponse } from '../fetch/reply/reply.js';
import { whileSending } from '../transports/already-seen.js';
import { refusalIn } from '../transports/skipped-middleware.js';

const SUBJECT = { kind: 'model', operation: 'unread', stream: false } as const;

/** The most routes that we warn about. */
const MAX_WARNINGS = 20;
const warned = new Set<string>();

export class UnreadCall {
  /** Set if a middleware is required, so that the request must not be sent. The call has then ended with this error. */
  readonly refusal: Error | undefined;
  readonly #open: OpenCall;
  readonly #started: OpenAttempt;

  constructor(request: UnreadRequest, plan: Plan, scope: Scope, startedAt?: number) {
    const call = new Call(SUBJECT, scope, functionAdapter, startedAt);
    call.useSteps({ observers: [plan.unreadObserver(request)], middleware: [] });
    this.#open = openCall(call, { agentName: scope.agent?.name ?? '', metadata: {} });
    this.#started = this.#open.startAttempt();
    this.refusal = refusalIn(plan, scope, `spanchain cannot read ${request.host}${request.route}`);
    if (this.refusal) this.end({ status: 'error', error: this.refusal });
    else warnOf(request);
  }

  async send(href: string, fetch: () => Promise<Response>): Promise<Response> {
    const { attempt, observation } = this.#started;
    return observation.enter(() => whileSending(href, undefined, fetch, attempt));
  }

  /** The call ends at the response headers, because its body is not read. */
  receiveHeaders(status: number, headers: Headers): void {
    this.#started.attempt.receiveHeaders({ status, headers });
    if (status < 400) this.end({ status: 'ok', response: emptyResponse() });
    else this.end({ status: 'error', error: providerError(readFailure(status, undefined, () => undefined, 0)) });
  }

  end(ending: Ending<unknown>): void {
    this.#open.end(ending);
  }
}

function warnOf({ method, host, route }: UnreadRequest): void {
  if (warned.size >= MAX_WARNINGS) return;
  warned.add(host + route);
  warnOnce(
    warned,
    `${method === 'GET' ? 'the WebSocket' : method} ${host}${route} may be billed, but spanchain cannot read it, so ` +
      'tokens and cost leave it out. Describe it with instrument({ formats }), or make the call in the handler of ' +
      'buildChain(). If it is free, list it in instrument({ exclude }).',
  );
}

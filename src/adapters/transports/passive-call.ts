import { guard } from '../../core/diagnostics.js';
import { FetchAdapter } from '../fetch/adapter.js';
import { ObservedCall } from '../fetch/observed-call.js';
import type { ModelRequest } from '../fetch/request/request.js';
import { preventDoubleCount } from '../fetch/sdk-span.js';
import type { Origin } from './origin.js';
import { bypassOf, refusalIn, reportSkipped, type Transport } from './skipped-middleware.js';

export interface PassiveCall {
  readonly adapter: FetchAdapter;
  readonly call: ObservedCall;
  /** Set if the request must not be sent. The call has then ended with this error. */
  readonly refusal: Error | undefined;
}

/** Opens a model call seen at a transport. It has the same observers as a `fetch` call, but no middleware. */
export function openPassiveCall(request: ModelRequest, origin: Origin, transport: Transport): PassiveCall {
  const { plan, scope, startedAt } = origin;
  return origin.enter(() => {
    guard("checking an SDK's span", preventDoubleCount);
    const adapter = new FetchAdapter(undefined, request, plan, { scope, startedAt });
    const call = new ObservedCall(adapter, adapter.newContext());
    reportSkipped(adapter.call, adapter.skipped, transport);
    const refusal = refusalIn(plan, scope, bypassOf(transport), transport);
    if (refusal) call.end({ status: 'error', error: refusal });
    else adapter.noteSent(call.started.attempt);
    return { adapter, call, refusal };
  });
}

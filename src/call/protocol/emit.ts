import { type Attributes, trace } from '@opentelemetry/api';
import { guard } from '../../core/diagnostics.js';
import type { EventMetric } from '../../core/metric.js';
import { addSpanEvent } from '../../core/otel.js';
import type { CallContext } from '../../core/types.js';
import type { Call } from '../call.js';
import { SPANS } from '../ownership.js';
import { currentScope, parentContext } from '../scope.js';
import { callOf } from './call-of.js';

/**
 * Reports an event on the call's span, or on the active span if the call has none. With a `metric`, each of the call's
 * recorders also gets a measurement. It never changes the call, and never throws.
 *
 * @example
 * emit(ctx, 'router.choice', { model: 'gpt-4o-mini' });
 */
export function emit(ctx: CallContext, name: string, attributes: Attributes = {}, metric?: EventMetric): void {
  guard(`the event ${name}`, () => {
    const notified = new Set<object>();
    for (let call: Call | undefined = callOf(ctx).state; call; call = call.outer?.call) {
      call.listeners.notify({ ctx, name, attributes, metric }, notified);
    }
    if (!notified.has(SPANS)) addSpanEvent(trace.getSpan(parentContext(currentScope())), name, attributes);
  });
}

import { type Attributes, type Context, ROOT_CONTEXT, type Span } from '@opentelemetry/api';
import { registered } from './otel-internals/registry.js';

export { registered };

export function activeContext(): Context {
  return registered().context?.active() ?? ROOT_CONTEXT;
}

export function withContext<T>(context: Context, fn: () => T): T {
  const manager = registered().context;
  return manager ? manager.with(context, fn) : fn();
}

/** The only place that calls `addEvent`, because OpenTelemetry plans to replace span events with logs. */
export function addSpanEvent(span: Span | undefined, name: string, attributes: Attributes): void {
  if (span?.isRecording()) span.addEvent(name, attributes);
}

/** The name of our tracer and our meter. */
export const INSTRUMENTATION_SCOPE = 'spanchain';

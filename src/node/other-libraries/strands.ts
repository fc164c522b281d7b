/*
 * Strands opens a span for each model call but never activates it, so our span for the call would start a separate
 * trace.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { SpanKind } from '@opentelemetry/api';
import type { Span } from '@opentelemetry/sdk-trace';
import { addScopeFinder, childScope, currentScope, type Scope } from '../../call/scope.js';
import { ATTRIBUTE } from '../../telemetry/names.js';

let scopes: AsyncLocalStorage<Scope> | undefined;

/** Strands names both its tracer and its provider after the service, if that has a name. */
function isStrandsModelCall({ name, kind, attributes, instrumentationScope }: Span): boolean {
  const provider = attributes['gen_ai.system'] ?? attributes[ATTRIBUTE.provider];
  return name === 'chat' && kind === SpanKind.INTERNAL && provider === instrumentationScope.name;
}

/** Strands sends the request from the async function that starts the span, so the scope entered here is active then. */
export function enterStrandsModelCall(span: Span): void {
  if (!isStrandsModelCall(span)) return;
  if (!scopes) {
    scopes = new AsyncLocalStorage();
    addScopeFinder(() => {
      const scope = scopes?.getStore();
      return scope?.span?.isRecording() ? scope : undefined;
    });
  }
  scopes.enterWith(childScope(currentScope(), { span }));
}

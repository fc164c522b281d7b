import type { AsyncLocalStorage } from 'node:async_hooks';
import type { Context } from '@opentelemetry/api';
import { registered } from './registry.js';

/** Activates the context for the rest of the calling function. OpenTelemetry's API can only do so inside a callback. */
export function enterContext(context: Context): void {
  const manager = registered().context as { _asyncLocalStorage?: AsyncLocalStorage<Context> } | undefined;
  manager?._asyncLocalStorage?.enterWith(context);
}

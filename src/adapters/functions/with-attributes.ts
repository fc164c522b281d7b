import type { Attributes } from '@opentelemetry/api';
import { childScope, currentScope, parentContext, runInScope } from '../../call/scope.js';
import { callable, record } from '../../core/util/check.js';

/**
 * Puts `attributes` on every span that spanchain opens inside `fn`. Metrics get only the keys in `metricAttributes`.
 *
 * @example
 * await withAttributes({ 'user.id': user.id }, () => research(question));
 */
export function withAttributes<T>(attributes: Attributes, fn: () => T): T {
  record('withAttributes: attributes', attributes);
  callable('withAttributes: fn', fn);
  const around = currentScope();
  const scope = childScope(around, { attributes: { ...around.attributes, ...attributes } });
  return runInScope(scope, parentContext(around), fn);
}

import { type Span, trace } from '@opentelemetry/api';
import { warnOnce } from '../../core/diagnostics.js';
import { activeContext } from '../../core/otel.js';
import { keepUsageOffAnthropicSpan } from '../sdks/anthropic/own-span.js';

/** Matches the scopes of the instrumentations that also record the `gen_ai.client.*` metrics. */
const SAME_METRICS = /^@opentelemetry\/instrumentation-(openai|aws-sdk)$/;

/** An SDK or another instrumentation may have its own span around the request, and count the tokens too. */
export function preventDoubleCount(): void {
  const span: (Span & { instrumentationScope?: { name: string } }) | undefined = trace.getSpan(activeContext());
  const scope = span?.instrumentationScope?.name;
  if (!scope) return;
  keepUsageOffAnthropicSpan(span, scope);
  const name = SAME_METRICS.exec(scope)?.[1];
  if (!name) return;
  warnOnce(
    SAME_METRICS,
    `${scope} records the same model calls in gen_ai.client.token.usage and gen_ai.client.operation.duration, so a ` +
      `sum of those counts them twice. Set OTEL_NODE_DISABLED_INSTRUMENTATIONS=${name}, or leave it out of your instrumentations.`,
  );
}

import type { Span } from '@opentelemetry/api';

const USAGE_PREFIX = 'gen_ai.usage.';

/** Anthropic's SDK sets the usage on its own span, which would count it twice. The span's other attributes are kept. */
export function keepUsageOffAnthropicSpan(span: Span, instrumentationScope: string): void {
  if (!instrumentationScope.startsWith('com.anthropic.sdk') || Object.hasOwn(span, 'setAttribute')) return;
  const setAttribute = span.setAttribute.bind(span);
  span.setAttribute = (name, value) => (name.startsWith(USAGE_PREFIX) ? span : setAttribute(name, value));
}

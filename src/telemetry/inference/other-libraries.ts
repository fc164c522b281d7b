/* The span that is active at a model call may be another library's span of that same call. */
import { type Attributes, type Context, type Span, type SpanContext, trace } from '@opentelemetry/api';
import { INSTRUMENTATION_SCOPE } from '../../core/otel.js';
import { shared } from '../../core/util/shared.js';

/** The fields that SDK spans have beyond the API. SDK 1.x uses the second name of each pair. */
interface SdkSpan extends Span {
  readonly attributes?: Attributes;
  readonly instrumentationScope?: { name: string };
  readonly instrumentationLibrary?: { name: string };
  readonly parentSpanContext?: SpanContext;
  readonly parentSpanId?: string;
}

/** The instrumentations that have a span for each request of one client, and none for agents or tools. */
const OF_ONE_CLIENT = /^com\.anthropic\.sdk|instrumentation-(?:openai|anthropic|aws-sdk|bedrock|cohere|vertexai)$/;

const AI_SCOPE = /^(?:ai|genkit.*|gcp\.vertex\.agent|strands.*|com\.anthropic.*)$/;
const AI_ATTRIBUTES = ['gen_ai.operation.name', 'gen_ai.system', 'openinference.span.kind', 'traceloop.span.kind'];

const MODEL_OPERATIONS: unknown[] = ['chat', 'generate_content', 'text_completion'];

/** For each span that we saw start, whether it has another library's AI span as an ancestor. */
const isInsideAiSpan = shared('inside-ai-spans', () => new WeakMap<Span, boolean>());

const scopeOf = (span: SdkSpan) => (span.instrumentationScope ?? span.instrumentationLibrary)?.name;

function isOthersAiSpan(span: SdkSpan): boolean {
  const scope = scopeOf(span);
  if (!scope || scope === INSTRUMENTATION_SCOPE) return false;
  return AI_SCOPE.test(scope) || AI_ATTRIBUTES.some((name) => span.attributes?.[name] !== undefined);
}

/** A span knows only its parent's id, so we record its ancestry when it starts. */
export function noteAncestors(span: Span, parentContext: Context): void {
  const parent = trace.getSpan(parentContext);
  isInsideAiSpan.set(span, parent !== undefined && (isInsideAiSpan.get(parent) || isOthersAiSpan(parent)));
}

/** Whether it is a span for one model call, with no framework's span for an agent above it. */
function isLoneModelSpan(span: SdkSpan): boolean {
  const isModelCall = MODEL_OPERATIONS.includes(span.attributes?.['gen_ai.operation.name']);
  const mayBeInsideAiSpan = isInsideAiSpan.get(span) ?? Boolean(span.parentSpanContext ?? span.parentSpanId);
  return isModelCall && !mayBeInsideAiSpan && !AI_SCOPE.test(scopeOf(span) ?? '');
}

function contextAround(span: SdkSpan, active: Context): Context {
  const { parentSpanContext, parentSpanId: spanId } = span;
  const parent = parentSpanContext ?? (spanId && { ...span.spanContext(), spanId });
  return parent ? trace.setSpanContext(active, parent) : trace.deleteSpan(active);
}

/**
 * The parent context for inferred spans, and whether to infer a run. Undefined inside a framework that traces its own
 * agents and tools, unless `isCaptured`, because a test's capture does not get that framework's spans.
 */
export function placeInApp(active: Context, isCaptured: boolean): { context: Context; infersRun: boolean } | undefined {
  const span: SdkSpan | undefined = trace.getSpan(active);
  if (!span || !isOthersAiSpan(span)) return { context: active, infersRun: true };
  if (OF_ONE_CLIENT.test(scopeOf(span) ?? '')) return { context: contextAround(span, active), infersRun: true };
  if (isCaptured) return { context: trace.deleteSpan(active), infersRun: true };
  // Infer no run: it would move our span out from under this one, which may be the only sign that they are one call.
  return isLoneModelSpan(span) ? { context: contextAround(span, active), infersRun: false } : undefined;
}

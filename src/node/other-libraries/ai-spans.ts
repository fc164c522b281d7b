/* Distinguishes other libraries' AI spans from spanchain's spans, the app's own, and HTTP or database spans. */
import { type Context, trace } from '@opentelemetry/api';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { INSTRUMENTATION_SCOPE } from '../../core/otel.js';
import { ATTRIBUTE } from '../../telemetry/names.js';

/** Tracers that make nothing but AI spans, some of which have no attribute that says so. */
const AI_TRACER =
  /^(ai|gen_ai|genkit-tracer|gcp\.vertex\.agent|strands-agents|langfuse-sdk|langsmith)$|^(@traceloop\/|@arizeai\/|com\.anthropic\.)/;

/**
 * Attributes that say what kind of AI work a span is, or that hold a conversation. Conversation ids and token counts
 * are not listed, because apps put those on their own spans.
 */
const AI_ATTRIBUTES = [
  ...[ATTRIBUTE.operation, ATTRIBUTE.provider, 'gen_ai.system', ATTRIBUTE.mcpMethod],
  ...[ATTRIBUTE.inputMessages, ATTRIBUTE.outputMessages, ATTRIBUTE.systemInstructions],
  ...[ATTRIBUTE.toolArguments, ATTRIBUTE.toolResult],
  ...['gen_ai.prompt', 'gen_ai.completion', 'gen_ai.prompt.0.content', 'gen_ai.completion.0.content'],
  ...['openinference.span.kind', 'traceloop.span.kind', 'llm.request.type', 'ai.operationId', 'agent_loop.cycle_id'],
  ...['langfuse.observation.type', 'langsmith.span.kind', 'mastra.span.type'],
];

/** Ax uses the app's tracer, and marks neither a program's span nor a tool's. Each has such a pair of attributes. */
const AI_ATTRIBUTE_PAIRS = [
  ['signature_name', 'input_field_count'],
  ['tool.mode', 'function.id'],
];

const stepsOfAiSpans = new WeakSet<ReadableSpan>();

/** Uses the span's current attributes. Libraries keep adding attributes until a span ends. */
export function isAiSpan(span: ReadableSpan): boolean {
  const tracer = span.instrumentationScope.name;
  if (tracer === INSTRUMENTATION_SCOPE) return false;
  return (
    AI_TRACER.test(tracer) ||
    stepsOfAiSpans.has(span) ||
    AI_ATTRIBUTES.some((name) => span.attributes[name] !== undefined) ||
    AI_ATTRIBUTE_PAIRS.some((pair) => pair.every((name) => span.attributes[name] !== undefined)) ||
    span.events.some(({ name }) => name.startsWith('gen_ai.'))
  );
}

/**
 * A span that a tracer starts inside one of its own AI spans is a step of the same library, whatever its attributes.
 * The exception is a tracer named after the service, because Strands shares that one with the app.
 */
export function noteStepOfAiSpan(span: ReadableSpan, parentContext: Context): void {
  const tracer = span.instrumentationScope.name;
  const parent = trace.getSpan(parentContext) as ReadableSpan | undefined;
  if (parent?.instrumentationScope?.name !== tracer || !isAiSpan(parent)) return;
  if (tracer !== span.resource.attributes['service.name']) stepsOfAiSpans.add(span);
}

import { SpanKind, type SpanOptions, SpanStatusCode } from '@opentelemetry/api';
import type { Observer } from '../../call/call.js';
import { errorType } from '../../core/errors.js';
import type { ToolContext } from '../../core/types.js';
import { contentCaptureOf } from '../../telemetry/content/capture.js';
import { joinRun } from '../../telemetry/inference/infer.js';
import { inLatestNames, usesLatestConventions } from '../../telemetry/latest-conventions.js';
import { ATTRIBUTE } from '../../telemetry/names.js';
import { withAppWide } from '../../telemetry/options.js';
import { tracerOf } from '../../telemetry/spans/span-observer.js';

const currentContent = withAppWide({}, contentCaptureOf);

/** Opens a span with a custom name and kind. It handles errors and content as the GenAI spans do. */
export function outcomeSpan(name: string, options: SpanOptions): Observer {
  return (ctx, call, parent) => {
    const { scope } = call;
    const given = { ...scope.attributes, ...options.attributes };
    const attributes = usesLatestConventions() ? inLatestNames(given) : given;
    const tracer = tracerOf(scope);
    if (!tracer) return undefined;
    // An MCP client's request may be the tool call that an inferred run asked for.
    const joined = options.kind === SpanKind.CLIENT ? joinRun(call, ctx, parent, tracer) : undefined;
    const span = tracer.startSpan(name, { ...options, attributes, links: joined?.links }, joined?.parent ?? parent);
    if (!call.telemetry.span) call.addTelemetry({ span });
    return {
      span,
      end(outcome) {
        joined?.end(outcome);
        const capture = span.isRecording() ? currentContent(scope) : undefined;
        const content = capture?.allowsCall(call, ctx, outcome) ? capture : undefined;
        span.setAttribute(ATTRIBUTE.outcome, outcome.status);
        if (outcome.status === 'error') {
          const message = content?.recordError(span, outcome.error);
          span.setAttribute(ATTRIBUTE.errorType, errorType(outcome.error));
          span.setStatus({ code: SpanStatusCode.ERROR, message });
        }
        const result = outcome.status === 'ok' ? outcome.response : undefined;
        content?.recordTool(span, (ctx as ToolContext).args, result);
        span.end();
      },
    };
  };
}

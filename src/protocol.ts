/*
 * The public API for middleware. The built-in middleware imports nothing else from this package, so your own middleware
 * can do everything that the built-ins do.
 */
export type { FallbackTarget, Redirect, Refusal, RequestIdentity, ResultCodec } from './call/adapter.js';
export { endingOfError } from './call/ending.js';
export type { InnerCall } from './call/inner-calls.js';
export { type AttemptInfo, type CallInfo, callOf, type HttpExchange } from './call/protocol/call-of.js';
export { copyContext } from './call/protocol/context.js';
export { emit } from './call/protocol/emit.js';
export { replayInnerCalls, trackInnerCalls } from './call/protocol/inner-calls.js';
export { ObservingMiddleware } from './call/protocol/observing-middleware.js';
export { type StreamWatcher, watchResult, watchStream } from './call/protocol/watch.js';
export type { Source, StoredSource } from './call/report.js';
export { type Clock, ioClock, systemClock, within } from './core/clock.js';
export { reportFault, warnOnce } from './core/diagnostics.js';
export {
  errorMessage,
  errorType,
  isRetryable,
  MiddlewareTermination,
  ProviderError,
  type ProviderErrorOptions,
  ToolError,
} from './core/errors.js';
export { isUsable } from './core/finish.js';
export type { EventMetric, Metric } from './core/metric.js';
export { isMiddleware, isStreamMiddleware } from './core/middleware.js';
export type {
  Billing,
  BillingUnit,
  Extensible,
  LLMConfig,
  LLMResponse,
  LLMResponseInit,
  Message,
  OtherOutput,
  OutputEvent,
  Part,
  Quota,
  StreamEvent,
  StreamEventInit,
  ToolCall,
  ToolDefinition,
  Usage,
} from './core/model.js';
export type * from './core/types.js';
export * as check from './core/util/check.js';
export { onAbort, untilAborted } from './core/util/signals.js';
export { printable } from './core/util/text.js';
export { isTimeIn, isUuid, type Period, periodSoFar, replaceTimesAndIds } from './core/util/volatile.js';

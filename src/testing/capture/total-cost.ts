import type { Attributes } from '@opentelemetry/api';
import { canCarryOut } from '../../call/call.js';
import { METRICS } from '../../telemetry/metrics/catalogue.js';
import type { Measurement } from '../../telemetry/metrics/in-memory-recorder.js';
import { ATTRIBUTE, OPERATION } from '../../telemetry/names.js';
import type { CapturedSpan } from './span-collector.js';
import { lineOf } from './trace-tree.js';

/** What the call cost, or did cost when it was recorded. */
export function spanCost({ attributes }: CapturedSpan): number | undefined {
  return (attributes[ATTRIBUTE.cost] ?? attributes[ATTRIBUTE.replayedCost]) as number | undefined;
}

/** The sum over all model calls, or why there is none. A sum that left a call out would let a budget pass unearned. */
export function totalCost(
  spans: readonly CapturedSpan[],
  measurements: readonly Measurement[],
): { usd: number } | { unknown: string } {
  const calls = spans.filter(({ attributes }) => isModelCall(attributes));
  const measured = measurements.filter(
    ({ name, attributes }) => name === METRICS.callDuration.name && isModelCall(attributes),
  );
  if (calls.length === 0 || calls.length < measured.length) {
    const what = measured.length > 0 ? 'a model call has no span' : 'no model call was captured';
    return { unknown: `${what}. An explicit chain needs a TracingMiddleware.` };
  }
  // Where one call passed two chains, the inner one has the figures.
  const delegating = new Set(calls.map((call) => callAround(call, spans)));
  const unpriced = calls.find((call) => spanCost(call) === undefined && wasServed(call) && !delegating.has(call));
  const partial = calls.find(({ attributes }) => attributes[ATTRIBUTE.costPartial]);
  if (partial) return { unknown: `${lineOf(partial)} was cut short, or was charged for something that has no price.` };
  if (!unpriced) return { usd: calls.reduce((sum, call) => sum + (spanCost(call) ?? 0), 0) };
  return {
    unknown: hasTokens(unpriced)
      ? `${lineOf(unpriced)} has no price. Give its model one in the \`prices\` option.`
      : `${lineOf(unpriced)} reported no usage. An OpenAI stream needs \`stream_options: { include_usage: true }\`.`,
  };
}

function isModelCall(attributes: Attributes): boolean {
  const operation = attributes[ATTRIBUTE.operation];
  return (
    operation !== undefined &&
    operation !== OPERATION.workflow &&
    operation !== OPERATION.agent &&
    operation !== OPERATION.tool
  );
}

/** The model call that this one carries out. */
function callAround(call: CapturedSpan, spans: readonly CapturedSpan[]): CapturedSpan | undefined {
  const parentOf = ({ parentSpanId }: CapturedSpan) => spans.find(({ spanId }) => spanId === parentSpanId);
  const operationOf = ({ attributes }: CapturedSpan) => attributes[ATTRIBUTE.operation];
  let around = parentOf(call);
  while (around && !(ATTRIBUTE.operation in around.attributes)) around = parentOf(around);
  return around && !hasTokens(around) && canCarryOut(operationOf(around), operationOf(call)) ? around : undefined;
}

function hasTokens({ attributes }: CapturedSpan): boolean {
  const { inputTokens, outputTokens, replayedInputTokens, replayedOutputTokens } = ATTRIBUTE;
  return [inputTokens, outputTokens, replayedInputTokens, replayedOutputTokens].some((name) => name in attributes);
}

function wasServed(call: CapturedSpan): boolean {
  const source = call.attributes[ATTRIBUTE.source] ?? 'provider';
  return hasTokens(call) || ((source === 'provider' || source === 'replay') && call.status !== 'error');
}

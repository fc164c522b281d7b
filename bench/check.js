import assert from 'node:assert/strict';
import { INPUT_TOKENS, OUTPUT_TOKENS, USD_PER_CALL } from './workloads.js';

/** A subject that loses telemetry does less work, so its figure must not count. */
export function checkReceived({ name, isBare, isSpanchain, env }, received, { calls, inferredSpans = 0 }) {
  const expect = (what, actual, expected) =>
    assert.ok(Math.abs(actual - expected) < 1e-6, `${name}: the receiver got ${actual} ${what}, not ${expected}`);
  expect('spans of model calls', received.modelSpans, isBare ? 0 : calls);
  if (name.startsWith('OpenTelemetry'))
    assert.ok(received.hasTokenMetric, `${name}: the receiver got no metric of tokens`);
  if (!isSpanchain) return;
  expect('inferred spans', received.inferredSpans, env.SPANCHAIN_INFER_AGENTS === 'false' ? 0 : inferredSpans);
  expect('tokens on spans', received.tokens, calls * (INPUT_TOKENS + OUTPUT_TOKENS));
  expect('tokens in metrics', received.metricTokens, calls * (INPUT_TOKENS + OUTPUT_TOKENS));
  expect('dollars on spans', received.usd, calls * USD_PER_CALL);
  expect('dollars in metrics', received.metricUsd, calls * USD_PER_CALL);
}

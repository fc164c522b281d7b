/* The recipes of docs/guides/production.md, checked against what the two examples export. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startReceiver } from '../support/otlp-receiver.js';
import { ROOT, runNode } from '../support/run-node.js';

describe('the chat service', () => {
  let receiver, lines, said;
  beforeAll(async () => {
    receiver = await startReceiver();
    const { stdout, stderr, code } = await runNode(['examples/chat-service/start.js'], { env: receiver.env });
    expect([code, stderr.match(/^spanchain.*/m)]).toEqual([0, null]);
    [lines, said] = [stdout.trim().split('\n').map(JSON.parse), stderr];
  });
  afterAll(() => receiver.close());

  const spans = (name, attributes = {}) =>
    receiver.spans.filter(
      (span) => span.name === name && Object.entries(attributes).every(([key, is]) => span.attributes[key] === is),
    );
  const chats = (attributes) => spans('chat gpt-4o', attributes);
  const parentOf = (span) => receiver.spans.find(({ spanId }) => spanId === span.parentSpanId);

  test("What do I send to the provider's support?", () => {
    expect(chats({ 'error.type': 'server_error' }).map(({ attributes }) => attributes)).toMatchObject([
      { 'http.response.status_code': 503, 'spanchain.request_id': 'req_5', 'spanchain.attempts': 2 },
    ]);
  });

  test('Are answers being cut off or filtered?', () => {
    const count = (reason) => receiver.total('spanchain.finishes', { 'spanchain.finish_reason': reason });
    expect(['stop', 'tool_calls', 'length', 'content_filter'].map(count)).toEqual([2, 1, 1, 0]);
  });

  test('Why did that call time out?', () => {
    const [{ events, attributes }] = chats({ 'error.type': 'TimeoutError' });
    expect(attributes).not.toHaveProperty(['spanchain.attempts']);
    expect(events).toMatchObject([
      { name: 'spanchain.rate_limit.wait', attributes: { 'spanchain.rate_limit.limit': 'concurrency' } },
    ]);
    expect(receiver.total('spanchain.rate_limit.wait')).toBe(events[0].attributes['spanchain.rate_limit.wait_seconds']);
  });

  test('Which customer spent this?', () => {
    const spent = (tenant) => receiver.total('spanchain.cost', { 'tenant.id': tenant });
    // The stream that its reader left is estimated, in a series of its own.
    const estimated = receiver.total('spanchain.cost', { 'tenant.id': 'north', 'spanchain.usage.estimated': true });
    expect(estimated).toBeGreaterThan(0);
    expect([spent('north') - estimated, spent('south')]).toEqual([
      expect.closeTo(3 * 0.0012, 9),
      expect.closeTo(0.0752, 9),
    ]);
    expect(receiver.total('spanchain.tokens', { 'tenant.id': 'south', 'gen_ai.token.type': 'input' })).toBe(30_000);
  });

  test('How do I cap spend?', () => {
    expect(said.match(/south: .* → (\d+)/g).map((line) => line.slice(-3))).toEqual(['200', '402']);
    expect(chats({ 'error.type': 'BudgetError', 'tenant.id': 'south' })).toHaveLength(1);
  });

  test('What did the model say in the bad turn?', () => {
    const [left] = chats({ 'spanchain.outcome': 'cancelled' });
    expect(left.attributes['gen_ai.output.messages']).toContain('Once ');
    expect(parentOf(left).attributes['gen_ai.input.messages']).toContain('Tell me a long story.');
    expect(chats({ 'error.type': 'server_error' })[0].status.message).toBe('The engine is overloaded');
    expect(JSON.stringify(chats())).toContain('1, 2, ');
    expect(JSON.stringify(receiver.spans)).not.toMatch(/shipped|Done\./);
  });

  test('Was the answer any good?', () => {
    const [score] = spans('score thumbs', {
      'gen_ai.evaluation.score.value': 0,
      'gen_ai.evaluation.score.label': 'down',
    });
    expect([parentOf(score).name, score.traceId]).toEqual(['invoke_agent Support', 'a'.repeat(32)]);
    expect(receiver.metric('spanchain.score', { 'gen_ai.agent.name': 'Support' })).toMatchObject([
      { count: 1, value: 0 },
    ]);
  });

  test('Where is the request that caused it, and its logs?', () => {
    const [first] = chats().filter(({ traceId }) => traceId === 'a'.repeat(32));
    const request = parentOf(parentOf(first));
    expect([request.name, request.parentSpanId]).toEqual(['POST', 'b'.repeat(16)]);
    expect(lines.filter((line) => line.trace_id === first.traceId).slice(0, 3)).toMatchObject([
      { msg: 'a question has come', span_id: request.spanId },
      { span_id: first.spanId, model: 'gpt-4o', 'tenant.id': 'north' },
      { span_id: first.spanId, outcome: 'ok', input_tokens: 400, cost_usd: expect.closeTo(0.0012, 9) },
    ]);
  });

  test('Can I sample and keep the failures? The recipe goes by attributes that are exported', () => {
    const recipe = /tail_sampling:[^`]+/.exec(readFileSync(join(ROOT, 'docs/guides/production.md'), 'utf8'))[0];
    const keys = [...recipe.matchAll(/(?:attributes\["|key: )([\w.]+)/g)].map(([, key]) => key);
    expect(keys).toHaveLength(3);
    for (const key of keys)
      expect(
        receiver.spans.some(({ attributes }) => key in attributes),
        key,
      ).toBe(true);
    expect(chats({ 'spanchain.outcome': 'error' }).map(({ status }) => status.code)).toEqual([2, 2, 2]);
  });
});

test('Can I stop a batch and go on without paying twice?', { timeout: 180_000 }, async () => {
  await using receiver = await startReceiver();
  const { stdout, code } = await runNode(['examples/batch-job/start.js'], { env: receiver.env });
  const requests = Number(/got (\d+) requests for 2000 tickets/.exec(stdout)[1]);
  expect([code, stdout.includes('Classified 2000 tickets.')]).toEqual([0, true]);
  expect(requests - 2000).toBeOneOf(Array.from({ length: 21 }, (_, inFlight) => inFlight));
  expect(receiver.total('spanchain.cache.lookups', { 'spanchain.cache.result': 'hit' })).toBeGreaterThan(980);
  expect(receiver.total('spanchain.cost.saved')).toBeGreaterThan(0);
});

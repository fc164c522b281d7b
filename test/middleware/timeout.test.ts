import { buildChain, RateLimitMiddleware, RetryMiddleware, TimeoutMiddleware, ToolError, wrapTool } from 'spanchain';
import { ManualClock } from 'spanchain/testing';
import { describe, expect, test } from 'vitest';
import { failure, follow, rig, SHAPES } from './rig.js';

const limited = (shape, options) => rig(shape, (clock) => new TimeoutMiddleware({ ...options, clock }));

describe.each(SHAPES)('%s', (shape) => {
  test('aborts the request at the limit, and fails with a retryable error', async () => {
    const { start, clock, requests, events, recorder, sdk } = limited(shape, { attemptSeconds: 5 });
    const call = await start();
    await clock.advance(4.99);
    expect(call.status).toBe('pending');
    await clock.advance(0.01);
    expect(call.error).toMatchObject({ name: 'TimeoutError', code: 'timeout', status: 408, retryable: true });
    expect([requests[0].ctx.signal.aborted, requests[0].closed]).toEqual([true, true]);
    expect(events()).toEqual([{ name: 'timeout', limit: 'attempt', seconds: 5 }]);
    expect(recorder.values('spanchain.timeouts', { 'spanchain.timeout.limit': 'attempt' })).toEqual([1]);
    expect(sdk.ended[0].attributes['error.type']).toBe('timeout');
  });

  test('leaves no timer after an answer, an error or an abort', async () => {
    const { call, start, clock, requests, outcomes, events } = limited(shape, { attemptSeconds: 5, idleSeconds: 1 });
    await call();
    expect((await call({}, failure(500))).error.status).toBe(500);
    await (await start()).abort('enough');
    expect(requests.map(({ ctx }) => ctx.signal.reason)).toEqual([undefined, undefined, 'enough']);
    expect([clock.pending, outcomes(), events()]).toEqual([0, ['ok', 'error', 'cancelled'], []]);
  });

  test('inside a retry, each attempt has the whole time', async () => {
    const { start, clock, requests } = rig(shape, (clock) => [
      new RetryMiddleware({ clock }),
      new TimeoutMiddleware({ attemptSeconds: 5, clock }),
    ]);
    const call = await start();
    await clock.advance(5 + 1 + 4.9);
    await requests[1].answer();
    expect(call.status).toBe('ok');
  });

  test('outside a retry, it limits the attempts and the waits together', async () => {
    const { call, clock, requests } = rig(shape, (clock) => [
      new TimeoutMiddleware({ attemptSeconds: 5, clock }),
      new RetryMiddleware({ backoffBaseSeconds: 10, clock }),
    ]);
    const state = await call({}, failure(500));
    await clock.advance(5);
    expect([state.error.code, requests.length, clock.pending]).toEqual(['timeout', 1, 0]);
  });
});

describe('a stream', () => {
  test.each([
    [{ firstChunkSeconds: 3, idleSeconds: 1 }, 3],
    [{ idleSeconds: 1 }, 1],
  ])('with %o waits %s s for its first output', async (options, seconds) => {
    const { start, clock, events } = limited('streaming', options);
    const call = await start();
    await clock.advance(seconds - 0.01);
    expect(call.status).toBe('pending');
    await clock.advance(0.01);
    expect(events()).toEqual([{ name: 'timeout', limit: 'first_chunk', seconds }]);
  });

  test('may go on for as long as chunks come, and fails at the first silence', async () => {
    const { start, clock, requests, events } = limited('streaming', { firstChunkSeconds: 30, idleSeconds: 1 });
    const call = await start();
    for (let count = 0; count < 50; count++) {
      await requests[0].send('.');
      await clock.advance(0.9);
    }
    expect(call.status).toBe('pending');
    await clock.advance(0.1);
    expect(call.error.message).toBe('TimeoutMiddleware aborted the call: it gave no further output for 1 s');
    expect(events()).toEqual([{ name: 'timeout', limit: 'idle', seconds: 1 }]);
  });

  test('is not idle while its reader is busy, but the limit of the attempt runs on', async () => {
    const { open, clock, requests } = limited('streaming', { idleSeconds: 1, attemptSeconds: 60 });
    const { read } = await open();
    await requests[0].send('a');
    await requests[0].send('b');
    await clock.advance(30);
    expect((await read()).value.value.text).toBe('b');
    await clock.advance(30);
    expect(requests[0].ctx.signal.aborted).toBe(true);
    expect((await read()).error.code).toBe('timeout');
    expect(requests[0].closed).toBe(true);
  });

  test('whose reader is stuck gives up its slot at the limit, and only once', async () => {
    const { open, start, clock, requests } = rig('streaming', (clock) => [
      new RateLimitMiddleware({ maxConcurrent: 1, clock }),
      new TimeoutMiddleware({ attemptSeconds: 60, clock }),
    ]);
    const { read } = await open();
    await requests[0].send('a');
    await start();
    await start();
    await clock.advance(60);
    expect(requests).toHaveLength(2);
    expect([(await read()).error.code, requests.length]).toEqual(['timeout', 2]);
  });

  test('leaves no timer at a break', async () => {
    const { open, clock, requests, outcomes } = limited('streaming', { attemptSeconds: 60 });
    const { leave } = await open();
    await requests[0].send('a');
    await leave();
    expect([requests[0].closed, clock.pending, outcomes()]).toEqual([true, 0, ['cancelled']]);
  });
});

test('the limits of a stream do not apply to a unary call', async () => {
  const { start, clock } = limited('unary', { idleSeconds: 1 });
  const call = await start();
  await clock.advance(100);
  expect(call.status).toBe('pending');
});

test('work that ignores its signal is left behind, and a tool fails with a ToolError', async () => {
  const clock = new ManualClock();
  const middleware = [new TimeoutMiddleware({ attemptSeconds: 1, clock })];
  const hang = () => new Promise(() => {});
  const [model, tool] = [buildChain(middleware, hang)({}), wrapTool({ name: 'hang', middleware }, hang)()].map(follow);
  await clock.advance(1);
  expect(model.error.code).toBe('timeout');
  expect(tool.error).toBeInstanceOf(ToolError);
});

/* `waiting` calls join the limiter's queue at once. They are let through one at a time, or give up, last first. */
import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';

export async function setUp({ waiting, abort, build }) {
  const { buildChain, RateLimitMiddleware } = await import(build);
  const limiter = new RateLimitMiddleware({ maxPerSecond: Infinity, maxConcurrent: 1, maxQueue: waiting });
  const chain = buildChain([limiter], async ({ metadata }) => ({ content: await metadata.opened }));
  const reason = new Error('No longer needed');

  async function run() {
    const first = chain({ metadata: { opened: setImmediate('Hello') } });
    const controllers = Array.from({ length: waiting }, () => (abort ? new AbortController() : undefined));
    const calls = controllers.map((controller) => chain({ signal: controller?.signal }));
    if (abort) for (const controller of controllers.reverse()) controller.abort(reason);
    const [results] = await Promise.all([Promise.allSettled(calls), first]);
    return results.filter(({ status }) => status === (abort ? 'rejected' : 'fulfilled')).length;
  }
  return { run, check: (_runs, count) => assert.equal(count, waiting) };
}

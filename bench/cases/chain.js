/* Five middleware that only pass the call on, around a handler that answers at once. */
import assert from 'node:assert/strict';
import compose from 'koa-compose';

const five = (make) => Array.from({ length: 5 }, make);
const handler = async () => ({ content: 'Hello', toolCalls: [], metadata: {} });

const CHAINS = {
  'koa-compose': (awaits) =>
    compose([...five(() => (awaits ? async (_ctx, next) => await next() : (_ctx, next) => next())), handler]),
  spanchain: (awaits, { buildChain }) =>
    buildChain(
      five(() => ({ process: awaits ? async (ctx, next) => await next(ctx) : (ctx, next) => next(ctx) })),
      handler,
    ),
};

export async function setUp({ subject, awaits, build }) {
  const chain = CHAINS[subject](awaits, await import(build));
  const messages = [{ role: 'user', content: 'Hi' }];
  return {
    run: () => chain({ agentName: 'Bot', messages, metadata: {} }),
    check: (_calls, answer) => assert.equal(answer.content, 'Hello'),
  };
}

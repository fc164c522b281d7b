/** A stream's pieces, from a stored entry or from a request that is under way. */
import { type CallContext, callOf, type StreamEvent } from '../../protocol.js';
import type { CacheEntry } from './entry.js';
import type { Subscription } from './single-flight.js';

export async function* replay({ signal }: CallContext, { pieces, result }: CacheEntry): AsyncGenerator<unknown> {
  for (const piece of pieces) {
    signal?.throwIfAborted();
    yield piece;
  }
  return result;
}

export async function* follow(ctx: CallContext, subscription: Subscription): AsyncGenerator<unknown> {
  try {
    const events = callOf(ctx).codec.unpackStream(ctx, piecesOf(subscription));
    if (callOf(ctx).kind !== 'model') return yield* events;
    for await (const event of events) {
      // Finish now, so that the answer is stored even if the reader stops at `done`. The next read throws any error.
      if ((event as StreamEvent | undefined)?.type === 'done') await subscription.finish().catch(() => {});
      yield event;
    }
  } finally {
    await subscription.leave();
  }
}

async function* piecesOf(subscription: Subscription): AsyncGenerator<unknown> {
  for (;;) {
    const { done, value } = await subscription.read();
    if (done) return value;
    yield value;
  }
}

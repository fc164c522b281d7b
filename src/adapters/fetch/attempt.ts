/* The end of a `fetch` call's chain: one request to the provider. Every failure is thrown as a `ProviderError`. */

import type { Attempt } from '../../call/call.js';
import { within } from '../../core/clock.js';
import type { LLMResponse, StreamEvent } from '../../core/model.js';
import type { FetchAdapter } from './adapter.js';
import { readerOf } from './reply/body-stream.js';
import { connectionError, noteRetried } from './reply/failures.js';
import type { Head } from './reply/reply.js';
import { headOf, replyOf } from './reply/reply.js';
import type { StreamFollower } from './stream/follower.js';
import { framingOf } from './stream/framing.js';
import { eventsOf } from './stream/pieces.js';
import type { Piece } from './stream/writer.js';

/** How long we wait for the body to end after the last frame. Reading it to the end lets the connection be reused. */
const LINGER_SECONDS = 0.25;

export async function askProvider(attempt: Attempt): Promise<LLMResponse> {
  const fetched = attempt.adapter as FetchAdapter;
  return await readWhole(fetched, attempt, await fetched.send(attempt).catch(onBreak(fetched, attempt)));
}

export function streamFromProvider(attempt: Attempt): AsyncIterable<StreamEvent> {
  const fetched = attempt.adapter as FetchAdapter;
  return eventsOf(fetched, attempt.ctx, (follower) => receive(fetched, attempt, follower), attempt);
}

function onBreak(fetched: FetchAdapter, attempt: Attempt, head?: Head): (error: unknown) => never {
  return (error) => {
    throw noteRetried(fetched.call, connectionError(error, fetched.signalOf(attempt), head));
  };
}

async function readWhole(fetched: FetchAdapter, attempt: Attempt, response: Response): Promise<LLMResponse> {
  const head = headOf(response);
  const body = await bytesOf(response).catch(onBreak(fetched, attempt, head));
  return fetched.replies.read(replyOf(head, body), attempt);
}

/** This takes half the time of `arrayBuffer()`. */
async function bytesOf(response: Response): Promise<Buffer> {
  if (!(response.body instanceof ReadableStream)) return Buffer.from(await response.arrayBuffer());
  const reader = response.body.getReader();
  const chunks: Uint8Array[] = [];
  for (let read = await reader.read(); !read.done; read = await reader.read()) chunks.push(read.value);
  return Buffer.concat(chunks);
}

async function* receive(fetched: FetchAdapter, attempt: Attempt, follower: StreamFollower): AsyncGenerator<Piece> {
  const response = await fetched.send(attempt).catch(onBreak(fetched, attempt));
  if (!response.ok) await readWhole(fetched, attempt, response);
  const head = headOf(response);
  const reader = readerOf(response);
  const decode = framingOf(fetched.original.endpoint.format, head.headers['content-type']).createDecoder(true);
  const broke = onBreak(fetched, attempt, head);
  const linger = () => within(LINGER_SECONDS, 'The provider', reader.read()).catch(() => undefined);
  try {
    yield head;
    for (;;) {
      const read = await (follower.isOver ? linger() : reader.read().catch(broke));
      if (!read || read.done) break;
      yield decode(read.value);
    }
    yield decode(undefined);
  } finally {
    reader.cancel().catch(() => {});
  }
}

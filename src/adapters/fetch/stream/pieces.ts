/* Converts a response's pieces to chain events, and back. A cache does both again, because it stores pieces. */

import type { Attempt, Call } from '../../../call/call.js';
import { copyContext } from '../../../call/protocol/context.js';
import type { LLMResponse, OutputEvent, StreamEvent } from '../../../core/model.js';
import type { CallContext, StreamNextFn } from '../../../core/types.js';
import { providerError, rawFailureOf } from '../reply/failures.js';
import { emptyResponse, UNKNOWN_FORMAT } from '../reply/reply.js';
import type { ModelRequest } from '../request/request.js';
import { StreamFollower } from './follower.js';
import { FrameSplitter } from './frame-splitter.js';
import { framingOf } from './framing.js';
import type { Segment } from './tape.js';
import { type Piece, StreamWriter, type Upstream } from './writer.js';

export const WRITER = Symbol('spanchain.writer');

/** The part of the fetch adapter that this file needs. */
interface Fetched {
  readonly original: ModelRequest;
  readonly call: Call;
  readonly readsOutput: boolean;
}

/** A placeholder for output that no middleware will read. */
const UNDECODED: OutputEvent[] = [{ type: 'text', text: '' }];

/** The events of a response. Its raw text bypasses the chain, and goes to the writer of the nearest `piecesOf`. */
export async function* eventsOf(
  { original, call, readsOutput }: Fetched,
  ctx: CallContext,
  open: (follower: StreamFollower) => AsyncIterable<Piece>,
  attempt?: Attempt,
): AsyncGenerator<StreamEvent> {
  const writer = (ctx as CallContext & { [WRITER]: StreamWriter })[WRITER];
  const follower = new StreamFollower(original, readsOutput || call.wantsOutput, attempt);
  // Where a middleware may edit the events, the output is what comes out of the chain.
  if (!readsOutput) call.readOutputWith(() => follower.response());
  const splitter = readsOutput ? new FrameSplitter() : undefined;

  const segmentOf = (text: string, isLast = false): Segment => {
    const { outputs, last, isOver: isTrailing } = follower;
    // The parser cannot know that no line feed is coming.
    follower.feed(splitter && text.endsWith('\r') ? `${text}\n` : text);
    if (isLast) follower.finish();
    const failed = (isLast || follower.isOver) && follower.failure !== undefined;
    const waits = failed || follower.isOver || (follower.isComplete && !splitter);
    if (!splitter) return { text, events: follower.outputs > outputs ? UNDECODED : [], waits };
    const read = follower.last !== last && follower.hasFrames ? follower.last : undefined;
    return {
      text,
      frame: read?.frame,
      events: read?.reading.events ?? [],
      waits: waits || read?.reading.waits,
      failed,
      isTrailing,
    };
  };

  let upstream: Upstream | undefined;
  for await (const piece of open(follower)) {
    if (typeof piece !== 'string') upstream = writer.open(piece);
    const texts = typeof piece === 'string' ? (splitter?.push(piece) ?? [piece]) : [];
    for (const [index, text] of texts.entries()) {
      writer.hasBufferedFrames = index < texts.length - 1;
      for (const event of record(text)) yield event;
    }
  }
  for (const event of record(splitter?.rest() ?? '', true)) yield event;
  if (follower.failure) throw providerError(follower.failure, { kind: 'streamed' });
  const response = follower.response();
  upstream?.finish(response, !follower.hasFrames);
  if (follower.hasUnknownFormat) writer.hasUnknownFormat = true;
  yield { type: 'done', response };

  function record(text: string, isLast?: boolean): OutputEvent[] {
    return upstream?.record(segmentOf(text, isLast)) ?? [];
  }
}

/**
 * Runs the rest of the chain, and yields its output as response pieces. A failed stream's pieces come before its error.
 */
export async function* piecesOf<Context extends CallContext>(
  { original: request, call, readsOutput }: Fetched,
  ctx: Context,
  next: StreamNextFn<Context, unknown>,
): AsyncGenerator<Piece, typeof UNKNOWN_FORMAT | undefined> {
  const { format } = request.endpoint;
  const encoder = readsOutput ? format.chat?.createStreamEncoder(request) : undefined;
  const writer = new StreamWriter(encoder, () => call.holdsOutput, framingOf(format).contentType);
  const events = next(copyContext(ctx, { [WRITER]: writer }))[Symbol.asyncIterator]() as AsyncIterator<StreamEvent>;
  let response: LLMResponse | undefined;
  let reading = false;
  let isLeft = false;
  /** Writes everything from one provider read, so that it reaches the app as one piece. Returns false at the end. */
  const writeNext = async () => {
    do {
      const { done, value } = await events.next();
      if (done) return false;
      if (value.type === 'done') response = value.response;
      else writer.write(value);
    } while (writer.hasBufferedFrames && !isLeft);
    return true;
  };
  const settle = () => {
    reading = false;
    writer.onReady?.();
  };
  /**
   * The next tick runs once the chain has no immediate work, so a middleware that waits does not hold back earlier
   * output.
   */
  const untilReady = (resolve: () => void) => {
    writer.onReady = () => {
      if (reading && writer.hasBufferedFrames) {
        process.nextTick(resolve);
        writer.onReady = () => !reading && resolve();
      } else resolve();
    };
  };
  try {
    for (let isOpen = true; isOpen; ) {
      reading = true;
      const read = writeNext();
      read.then(settle, settle);
      // Headers, pings and the like have no event, and must not wait for one.
      while (reading) {
        const pieces = writer.take();
        if (pieces.length === 0) await new Promise<void>(untilReady);
        for (const piece of pieces) yield piece;
      }
      isOpen = await read;
      for (const piece of writer.take()) yield piece;
    }
    // End only now, because the SDK disconnects at the last frame, and a middleware may still have work after `done`.
    writer.end(response ?? emptyResponse());
    yield* writer.take();
    return writer.hasUnknownFormat ? UNKNOWN_FORMAT : undefined;
  } catch (error) {
    const raw = rawFailureOf(error);
    if (raw?.kind === 'streamed' || (raw?.kind === 'thrown' && raw.head)) writer.flush();
    yield* writer.take();
    throw error;
  } finally {
    isLeft = true;
    const returned = events.return?.().catch(() => {});
    // While a read is pending, `return()` settles only after that read, which may be never.
    if (!reading) await returned;
  }
}

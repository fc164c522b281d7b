/* Carries out a call after the lookup: plays back its entry, or makes the call and records it. */
import type { CallContext, NextFn, StreamNextFn } from '../../protocol.js';
import { callOf, emit, printable, replayInnerCalls } from '../../protocol.js';
import { fromStorable } from '../storable.js';
import { type RecordedLine, ReplayError } from './file.js';
import { Recorder } from './recorder.js';
import { unpackError } from './stored-error.js';

/** The matching line of the file at `path`, or a recorder for a live call. */
export type LookupResult = { line: RecordedLine; path: string } | Recorder;

export async function answerPlain<Context extends CallContext, Result>(
  ctx: Context,
  next: NextFn<Context, Result>,
  found: LookupResult,
): Promise<Result> {
  const { codec } = callOf(ctx);
  if (found instanceof Recorder) return codec.unpack(await found.plain(() => codec.pack(ctx, next))) as Result;
  reportHit(ctx, found.line);
  return codec.unpack(resultOf(ctx, found)) as Result;
}

export function answerStream<Context extends CallContext, Event>(
  ctx: Context,
  next: StreamNextFn<Context, Event>,
  found: LookupResult,
): AsyncIterable<Event> {
  const { codec } = callOf(ctx);
  if (!(found instanceof Recorder)) reportHit(ctx, found.line);
  const pieces = found instanceof Recorder ? found.stream(codec.packStream(ctx, next)) : piecesOf(ctx, found);
  return codec.unpackStream(ctx, pieces) as AsyncIterable<Event>;
}

/** A replayed tool does not run, but the run must still show the cost of the calls inside it. */
function reportHit(ctx: CallContext, { entry: { inside } }: RecordedLine): void {
  callOf(ctx).setStoredSource(ctx, 'replay');
  emit(ctx, 'spanchain.replay.hit');
  if (inside) replayInnerCalls(ctx, inside);
}

async function* piecesOf(ctx: CallContext, found: Exclude<LookupResult, Recorder>): AsyncGenerator<unknown> {
  for (const piece of found.line.entry.pieces ?? []) {
    yield fromStorable(piece);
    ctx.signal?.throwIfAborted();
  }
  return resultOf(ctx, found);
}

function resultOf(ctx: CallContext, { line: { number, entry }, path }: Exclude<LookupResult, Recorder>): unknown {
  if (entry.result !== undefined) return fromStorable(entry.result);
  if (entry.error !== undefined) throw unpackError(fromStorable(entry.error), callOf(ctx).codec);
  throw new ReplayError(
    `The stream on line ${number} of the recording ${printable(path)} was read only this far when it was recorded. Record it again.`,
  );
}

import type { CallContext, Ending, InnerCall, StreamEvent } from '../../protocol.js';
import { callOf, endingOfError, errorMessage, onAbort, trackInnerCalls } from '../../protocol.js';
import { type Json, toStorable } from '../storable.js';
import type { RecordedOutcome } from './entry.js';
import { ReplayError } from './file.js';
import { packError } from './stored-error.js';

/** `inside` has the calls that a tool has made, if any. */
type Save = (answer: RecordedOutcome, inside: InnerCall[] | undefined) => void;

/** After each blank line of an event stream. */
const FRAME_END = /(?<=\n\n|\r\n\r\n)/;

/** Records one live call. It saves the answer once, as soon as the answer is known. */
export class Recorder {
  readonly #ctx: CallContext;
  readonly #isFetched: boolean;
  #save: ((answer: RecordedOutcome) => void) | undefined;
  readonly #store: (value: unknown) => Json;
  #pieces: Json[] | undefined;
  readonly #stopListening: () => void;
  /** An error from saving inside the abort listener, kept for later because throwing there would end the process. */
  #fault: unknown;

  constructor(ctx: CallContext, isFetched: boolean, save: Save, store = toStorable) {
    const innerCalls = trackInnerCalls(ctx);
    this.#ctx = ctx;
    this.#isFetched = isFetched;
    this.#store = store;
    this.#save = (answer) => save(answer, innerCalls.length > 0 ? innerCalls : undefined);
    // Save at the abort, not when the handler gives up, so that a timed-out attempt is written before its retry.
    this.#stopListening = onAbort(ctx.signal, () => {
      try {
        this.#end(endingOfError(ctx.signal?.reason, ctx.signal));
      } catch (fault) {
        this.#fault = fault;
      }
    });
  }

  async plain(run: () => Promise<unknown>): Promise<unknown> {
    const response = await run().catch((error) => this.#fail(error));
    this.#end({ status: 'ok', response });
    return response;
  }

  async *stream(live: AsyncIterable<unknown>): AsyncGenerator<unknown> {
    const pieces: Json[] = [];
    this.#pieces = pieces;
    const iterator = live[Symbol.asyncIterator]();
    try {
      for (;;) {
        const { done, value } = await iterator.next().catch((error) => this.#fail(error));
        if (done) {
          this.#end({ status: 'ok', response: value });
          return value;
        }
        pieces.push(this.#copy(value));
        // A reader may stop at `done`, and by then it has the whole answer.
        const isWhole = callOf(this.#ctx).kind === 'model' && (value as StreamEvent | undefined)?.type === 'done';
        if (isWhole) this.#end({ status: 'ok', response: undefined });
        yield value;
      }
    } finally {
      await iterator.return?.();
      this.#end({ status: 'cancelled' });
    }
  }

  #fail(error: unknown): never {
    // Don't record an error from an inner replay.
    if (error instanceof ReplayError) this.#close();
    this.#end(endingOfError(error, this.#ctx.signal));
    throw this.#fault ?? error;
  }

  #end(ending: Ending<unknown>): void {
    const save = this.#close();
    if (!save) return;
    const pieces = this.#pieces && { pieces: this.#isFetched ? inFrames(this.#pieces) : this.#pieces };
    if (ending.status === 'ok') save({ ...pieces, result: this.#copy(this.#bare(ending.response)) });
    else if (ending.status === 'error') {
      save({ ...pieces, error: this.#copy(packError(ending.error, callOf(this.#ctx).codec)) });
    } else if (pieces?.pieces.length) save({ ...pieces, unfinished: true });
  }

  #close(): ((answer: RecordedOutcome) => void) | undefined {
    const save = this.#save;
    this.#save = undefined;
    this.#stopListening();
    return save;
  }

  /** Removes the mark that keeps a response in an unknown format out of caches, since a recording should include it. */
  #bare(result: unknown): unknown {
    if (!this.#isFetched) return result;
    if (this.#pieces) return null;
    const { unparsed: _, ...reply } = result as { unparsed?: symbol };
    return reply;
  }

  #copy(value: unknown): Json {
    try {
      return this.#store(value);
    } catch (error) {
      this.#close();
      throw new ReplayError(`ReplayMiddleware cannot record this call's answer: ${errorMessage(error)}.`);
    }
  }
}

/** Network chunks can split anywhere, even inside a secret, so the file stores one piece per event. */
function inFrames(pieces: Json[]): Json[] {
  const text = pieces.filter((piece) => typeof piece === 'string').join('');
  return [...pieces.filter((piece) => typeof piece !== 'string'), ...text.split(FRAME_END).filter(Boolean)];
}

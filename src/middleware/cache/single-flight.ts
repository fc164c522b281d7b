import { AsyncResource } from 'node:async_hooks';
import type { Clock } from '../../protocol.js';
import { type CallInfo, untilAborted } from '../../protocol.js';
import { restore, snapshot, writeEntry } from './entry.js';

export interface SharedRequestOptions {
  /** The call that makes the request. */
  readonly call: CallInfo;
  readonly maxBytes: number;
  readonly ttlSeconds: number;
  readonly clock: Clock;
  /** Starts the request. A plain one has no pieces, only a return value. */
  open(signal: AbortSignal): AsyncIterator<unknown>;
  /** The answer is complete. Callers hear of its end only after this, so that their next call is a hit. */
  store(entry: string): Promise<void>;
  onUnstorable(reason: 'unstorable' | 'too_large'): void;
  /** Nobody may join any more. */
  onClosed(): void;
}

/** The answer is a linked list that grows as it is read, so what no caller can reach any more is freed. */
interface ListNode {
  chunk?: Promise<Chunk>;
}

interface Chunk {
  readonly done: boolean;
  readonly value: unknown;
  /** Taken before any caller could change the value. */
  readonly snapshot: string | undefined;
  readonly next: ListNode;
}

/** One caller's share in the request. */
export interface Subscription {
  /** `shared` marks a value that could not be copied, and is the very one that the first caller got. */
  read(): Promise<{ done: boolean; value: unknown; shared: boolean }>;
  /** Lets the request run to its end, whatever this caller still reads of it. */
  finish(): Promise<void>;
  leave(): Promise<void>;
}

/** One abort may be a caller's whim. A second, with nothing heard in between, suggests a request that hangs. */
const ABORTS_UNTIL_STALLED = 2;

/** One request that equal calls share. It goes at the pace of its fastest reader, and is aborted when the last leaves. */
export class SharedRequest {
  readonly call: CallInfo;
  readonly #options: SharedRequestOptions;
  readonly #controller = new AbortController();
  /** The first caller's span and metrics wait for this: the request may still be queued when that caller leaves. */
  readonly #letCallEnd: () => void;
  /** In the first caller's async context, whoever asks for the next piece. */
  readonly #pull = AsyncResource.bind(() => this.#advance());
  /** Undefined once the request is closed to new callers. */
  #kept: { start: ListNode; pieces: string[]; bytes: number } | undefined = { start: {}, pieces: [], bytes: 0 };
  #iterator: AsyncIterator<unknown> | undefined;
  #state: 'idle' | 'reading' | 'ended' = 'idle';
  #subscribers = 0;
  /** When the last piece came, and how many callers have aborted while waiting for the next. */
  #progress = { at: Infinity, aborts: 0 };

  constructor(options: SharedRequestOptions) {
    this.call = options.call;
    this.#options = options;
    this.#letCallEnd = this.call.keepOpen();
  }

  /**
   * Whether a new call is better off with a request of its own. A steady run of callers would keep one that hangs alive
   * for ever, and a stream that its reader has put aside holds an answer that grows old.
   */
  get stalled(): boolean {
    const { clock, ttlSeconds } = this.#options;
    const { at, aborts } = this.#progress;
    return this.#state === 'idle' ? clock.now() - at >= ttlSeconds : aborts >= ABORTS_UNTIL_STALLED;
  }

  /** The first caller gets the values themselves, all others copies. Only before `onClosed`. */
  join(signal: AbortSignal | undefined): Subscription {
    const isFirst = this.#subscribers++ === 0 && !this.#iterator;
    let node = this.#kept?.start as ListNode;
    let left: Promise<void> | undefined;
    const chunkAt = (at: ListNode) => {
      signal?.throwIfAborted();
      at.chunk ??= this.#pull();
      return untilAborted(at.chunk, signal);
    };
    return {
      read: async () => {
        const { done, value, snapshot: text, next } = await chunkAt(node);
        node = next;
        if (isFirst || text === undefined) return { done, value, shared: !isFirst };
        return { done, value: restore(text), shared: false };
      },
      finish: async () => {
        for (let chunk = await chunkAt(node); !chunk.done; ) chunk = await chunkAt(chunk.next);
      },
      leave: () => (left ??= this.#leave(signal?.reason)),
    };
  }

  async #advance(): Promise<Chunk> {
    const { signal } = this.#controller;
    try {
      signal.throwIfAborted();
      this.#state = 'reading';
      this.#iterator ??= this.#options.open(signal);
      const { done = false, value } = await this.#iterator.next();
      // A handler may answer an abort by just stopping, which must not pass for a whole answer.
      signal.throwIfAborted();
      this.#state = done ? 'ended' : 'idle';
      this.#progress = { at: this.#options.clock.now(), aborts: 0 };
      if (done) this.#letCallEnd();
      const chunk = { done, value, snapshot: snapshot(value), next: {} };
      await this.#keep(chunk);
      return chunk;
    } catch (error) {
      this.#state = 'ended';
      this.#close();
      this.#letCallEnd();
      throw error;
    }
  }

  async #keep({ done, snapshot: text }: Chunk): Promise<void> {
    const kept = this.#kept;
    if (!kept) return;
    kept.bytes += Buffer.byteLength(text ?? '') + 1;
    if (text === undefined || kept.bytes > this.#options.maxBytes) {
      this.#options.onUnstorable(text === undefined ? 'unstorable' : 'too_large');
      this.#close();
    } else if (done) {
      await this.#options.store(writeEntry(kept.pieces, text));
      this.#close();
    } else {
      kept.pieces.push(text);
    }
  }

  async #leave(reason: unknown): Promise<void> {
    if (reason !== undefined && this.#state === 'reading') this.#progress.aborts++;
    if (--this.#subscribers > 0 || this.#state === 'ended') return;
    this.#close();
    this.#controller.abort(reason);
    this.#letCallEnd();
    const returned = Promise.resolve(this.#iterator?.return?.()).catch(() => {});
    // The iterator answers only after the read that is under way, which may be never.
    if (this.#state === 'idle') await returned;
  }

  #close(): void {
    if (!this.#kept) return;
    this.#kept = undefined;
    this.#options.onClosed();
  }
}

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
  /** Starts the request. A non-streaming request has no pieces, only a return value. */
  open(signal: AbortSignal): AsyncIterator<unknown>;
  /** Stores the complete answer. Callers see the end only after this, so that their next call is a hit. */
  store(entry: string): Promise<void>;
  onUnstorable(reason: 'unstorable' | 'too_large'): void;
  /** Called when no more callers may join. */
  onClosed(): void;
}

/** The answer is a linked list that grows as it is read, so chunks that every caller has passed can be freed. */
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

/** One caller's view of the shared request. */
export interface Subscription {
  /** `shared` is true if the value could not be copied, and so is the same object that the first caller got. */
  read(): Promise<{ done: boolean; value: unknown; shared: boolean }>;
  /** Runs the request to its end, even if this caller stops reading. */
  finish(): Promise<void>;
  leave(): Promise<void>;
}

/** One abort can have any cause. Two aborts with no output in between suggest that the request hangs. */
const ABORTS_UNTIL_STALLED = 2;

/**
 * One request that identical calls share. Its fastest reader sets the pace, and it is aborted when the last reader
 * leaves.
 */
export class SharedRequest {
  readonly call: CallInfo;
  readonly #options: SharedRequestOptions;
  readonly #controller = new AbortController();
  /**
   * Keeps the first caller's span and metrics open, because the request may still be queued when that caller leaves.
   */
  readonly #letCallEnd: () => void;
  /** Always runs in the first caller's async context, whichever caller asks for the next piece. */
  readonly #pull = AsyncResource.bind(() => this.#advance());
  /** Undefined once the request is closed to new callers. */
  #kept: { start: ListNode; pieces: string[]; bytes: number } | undefined = { start: {}, pieces: [], bytes: 0 };
  #iterator: AsyncIterator<unknown> | undefined;
  #state: 'idle' | 'reading' | 'ended' = 'idle';
  #subscribers = 0;
  /** When the last piece arrived, and how many callers have aborted while waiting for the next one. */
  #progress = { at: Infinity, aborts: 0 };

  constructor(options: SharedRequestOptions) {
    this.call = options.call;
    this.#options = options;
    this.#letCallEnd = this.call.keepOpen();
  }

  /**
   * Whether a new call should start its own request instead of joining. Otherwise a steady flow of callers would keep a
   * hung request alive forever, or would get an outdated answer from a stream that its reader has paused.
   */
  get stalled(): boolean {
    const { clock, ttlSeconds } = this.#options;
    const { at, aborts } = this.#progress;
    return this.#state === 'idle' ? clock.now() - at >= ttlSeconds : aborts >= ABORTS_UNTIL_STALLED;
  }

  /** The first caller gets the original values, and the others get copies. Must be called before `onClosed`. */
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
      // A handler may react to an abort by just stopping, which must not count as a complete answer.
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
    // While a read is pending, `return()` settles only after that read, which may be never.
    if (this.#state === 'idle') await returned;
  }

  #close(): void {
    if (!this.#kept) return;
    this.#kept = undefined;
    this.#options.onClosed();
  }
}

import type {
  AnyContext,
  CallContext,
  CallInfo,
  Clock,
  LLMResponse,
  NextFn,
  StreamNextFn,
  Traits,
} from '../../protocol.js';
import {
  callOf,
  check,
  copyContext,
  emit,
  untilAborted,
  warnOnce,
  watchResult,
  watchStream,
  within,
} from '../../protocol.js';
import { callsOf, PASS_THROUGH, reportStoreFault } from '../common.js';
import { type CacheEntry, readEntry } from './entry.js';
import { type KeyOptions, keyOf } from './key.js';
import { follow, replay } from './pieces.js';
import type { Subscription } from './single-flight.js';
import { SharedRequest } from './single-flight.js';
import { type CacheStore, MemoryStore } from './store.js';
import { reasonNotToCache } from './usable.js';

export interface CacheOptions extends KeyOptions {
  /** How long an answer is reused. Default: the store's `defaultTtlSeconds`, or 300. */
  ttlSeconds?: number;
  /** The maximum number of answers kept in memory. Default: 1,000. */
  maxEntries?: number;
  /** The maximum bytes of JSON kept in memory. It also limits the size of one answer in a `store`. Default: 64 MiB. */
  maxBytes?: number;
  /** Where to keep the answers. Default: this process's memory. */
  store?: CacheStore;
  /** How long a call waits for `store` before it continues uncached. Default: 1. */
  storeTimeoutSeconds?: number;
  /**
   * Return false to skip caching this answer. It is also called with tool and agent results, but not with unusable
   * answers.
   */
  shouldCache?(response: LLMResponse, ctx: AnyContext): boolean | Promise<boolean>;
  clock?: Clock;
}

/** Starts the request and yields its storable form. `onResult` is called with the decoded result, and returns it. */
type Open<Context> = (ctx: Context, onResult: (result: unknown) => unknown) => AsyncIterator<unknown>;

const OWNER = 'CacheMiddleware';

/**
 * Answers repeated calls from a store, and lets identical concurrent calls share one request.
 *
 * @example
 * new CacheMiddleware({ ttlSeconds: 600 });
 */
export class CacheMiddleware {
  readonly name: string = 'cache';
  readonly traits: Traits = { ...PASS_THROUGH, declaredBy: CacheMiddleware };
  readonly #ttlSeconds: number;
  readonly #maxBytes: number;
  readonly #store: CacheStore;
  readonly #storeTimeoutSeconds: number;
  readonly #keyOptions: KeyOptions;
  readonly #shouldCache: CacheOptions['shouldCache'];
  readonly #clock: Clock;
  readonly #inFlight = new Map<string, SharedRequest>();
  /** For each call, the keys for which it has already received an answer. */
  readonly #answered = new WeakMap<CallInfo, Set<string>>();

  constructor(options: CacheOptions = {}) {
    check.knownOptions(OWNER, options, [
      'ttlSeconds',
      'maxEntries',
      'maxBytes',
      'store',
      'storeTimeoutSeconds',
      'key',
      'scope',
      'shouldCache',
      'clock',
    ]);
    const { maxEntries = 1000, maxBytes = 64 * 2 ** 20, store, storeTimeoutSeconds = 1, key, scope } = options;
    const { ttlSeconds = store?.defaultTtlSeconds ?? 300 } = options;
    this.#clock = check.clock(`${OWNER}: clock`, options.clock);
    check.positiveInteger(`${OWNER}: maxEntries`, maxEntries);
    this.#ttlSeconds = check.positive(`${OWNER}: ttlSeconds`, ttlSeconds);
    this.#maxBytes = check.positiveInteger(`${OWNER}: maxBytes`, maxBytes);
    this.#storeTimeoutSeconds = check.positive(`${OWNER}: storeTimeoutSeconds`, storeTimeoutSeconds);
    if (typeof scope !== 'function') check.optional(check.nonBlank, `${OWNER}: scope`, scope);
    this.#keyOptions = { key: check.optional(check.callable, `${OWNER}: key`, key), scope };
    this.#shouldCache = check.optional(check.callable, `${OWNER}: shouldCache`, options.shouldCache);
    this.#store =
      store === undefined
        ? new MemoryStore(maxEntries, maxBytes, this.#clock)
        : check.withMethods(`${OWNER}: store`, store, ['get', 'set', 'clear']);
  }

  async process<Context extends CallContext, Result>(ctx: Context, next: NextFn<Context, Result>): Promise<Result> {
    const { codec } = callOf(ctx);
    const found = await this.#lookUp(ctx, false, (inner, onResult) => {
      const noted = async (given: Context) => onResult(await next(given));
      return { next: async () => ({ done: true, value: await codec.pack(inner, noted) }) };
    });
    if (!found) return next(ctx);
    if ('pieces' in found) return codec.unpack(found.result) as Result;

    const { value, shared } = await watchResult(ctx, found.read, found.leave);
    if (!shared) return codec.unpack(value) as Result;
    // The value could not be copied, and may be usable only once, like the body of a `Response`.
    bypass(ctx, 'unstorable');
    return next(ctx);
  }

  async *stream<Context extends CallContext, Event>(
    ctx: Context,
    next: StreamNextFn<Context, Event>,
  ): AsyncIterable<Event> {
    const { codec } = callOf(ctx);
    const found = await this.#lookUp(ctx, true, (inner, onResult) => {
      callOf(ctx).collectOutput();
      const noted = (given: Context) =>
        watchStream(given, () => ({
          open: () => next(given),
          onEnd: (ending) => ending.status === 'ok' && onResult(ending.response),
        }));
      return codec.packStream(inner, noted)[Symbol.asyncIterator]();
    });
    if (!found) return yield* next(ctx);
    if ('pieces' in found) return yield* codec.unpackStream(ctx, replay(ctx, found)) as AsyncIterable<Event>;
    return yield* watchStream(ctx, () => ({
      open: () => follow(ctx, found) as AsyncIterable<Event>,
      onEnd: found.leave,
    }));
  }

  /** Removes every answer. Requests in flight will not be stored. Rejects if `store` cannot be cleared. */
  async clear(): Promise<void> {
    this.#inFlight.clear();
    await this.#store.clear();
  }

  /** A stored answer, a subscription to a shared request, or undefined for a call that must go uncached. */
  async #lookUp<Context extends CallContext>(
    ctx: Context,
    stream: boolean,
    open: Open<Context>,
  ): Promise<CacheEntry | Subscription | undefined> {
    // Reset the source, in case an earlier pass of this call was answered from a store.
    callOf(ctx).setStoredSource(ctx, undefined);
    const [editor] = callOf(ctx).clientEditorsAfter(this);
    if (editor !== undefined) {
      warnOnce(this, unseenEditsWarning(editor));
      return bypass(ctx, 'client_middleware');
    }
    const agents = callOf(ctx).agentsAround(this);
    const keyed = keyOf(ctx, stream, this.#keyOptions, agents.inside);
    if ('bypass' in keyed) return bypass(ctx, keyed.bypass);
    const { key } = keyed;
    const stored = () => this.#ask(ctx, (store) => store.get(key));
    // If an agent's outer middleware repeats the call, it has rejected the answer, so don't return that answer again.
    // The user cannot solve this by reordering, since an agent's middleware cannot be listed inside a client's cache.
    const isRejected = agents.outside.length > 0 && this.#answered.get(callOf(ctx))?.has(key);
    const entry = isRejected || this.#joinable(key) ? undefined : readEntry(await untilAborted(stored(), ctx.signal));
    ctx.signal?.throwIfAborted();
    if (entry) {
      this.#noteAnswer(ctx, key);
      callOf(ctx).setStoredSource(ctx, 'cache');
      emit(ctx, 'spanchain.cache.hit');
      return entry;
    }

    const request = this.#joinable(key);
    // A call that passes through this cache twice would wait for itself.
    if (request && callsOf(ctx).includes(request.call)) return undefined;
    callOf(ctx).setStoredSource(ctx, request && 'coalesced');
    emit(ctx, request ? 'spanchain.cache.coalesced' : 'spanchain.cache.miss');
    const subscription = (request ?? this.#start(ctx, key, open)).join(ctx.signal);
    const read = async () => {
      const piece = await subscription.read();
      this.#noteAnswer(ctx, key);
      return piece;
    };
    return { ...subscription, read };
  }

  #noteAnswer(ctx: CallContext, key: string): void {
    const call = callOf(ctx);
    this.#answered.set(call, (this.#answered.get(call) ?? new Set<string>()).add(key));
  }

  #joinable(key: string): SharedRequest | undefined {
    const request = this.#inFlight.get(key);
    return request?.stalled ? undefined : request;
  }

  #start<Context extends CallContext>(ctx: Context, key: string, open: Open<Context>) {
    const call = callOf(ctx);
    let reasonNotToStore: Promise<string | undefined> | undefined;
    const onResult = (result: unknown) => {
      reasonNotToStore = reasonNotToCache(result, ctx, this.#shouldCache);
      return result;
    };
    const isCurrent = () => this.#inFlight.get(key) === request;
    const request: SharedRequest = new SharedRequest({
      call,
      maxBytes: this.#maxBytes,
      ttlSeconds: this.#ttlSeconds,
      clock: this.#clock,
      open: (signal) => open(copyContext(ctx, { signal }), onResult),
      store: async (entry) => {
        const reason = await reasonNotToStore;
        if (reason) bypass(ctx, reason);
        else if (isCurrent())
          await this.#ask(ctx, (store) => store.set(key, entry, Math.ceil(this.#ttlSeconds * 1000)));
      },
      onUnstorable: (reason) => bypass(ctx, reason),
      onClosed: () => isCurrent() && this.#inFlight.delete(key),
    });
    this.#inFlight.set(key, request);
    return request;
  }

  /** If the store fails, the call continues uncached. */
  async #ask(ctx: CallContext, command: (store: CacheStore) => unknown): Promise<unknown> {
    if (this.#store instanceof MemoryStore) return command(this.#store);
    try {
      return await within(this.#storeTimeoutSeconds, 'The store', command(this.#store));
    } catch (fault) {
      return reportStoreFault(ctx, this.name, fault);
    }
  }
}

function unseenEditsWarning(editor: string): string {
  return (
    `an agent's ${OWNER} is not used, because the middleware "${editor}" of the client or the tool runs after it and may ` +
    "change the request or its key. One caller could then get another's answer. List the cache after that middleware."
  );
}

function bypass(ctx: CallContext, reason: string): undefined {
  emit(ctx, 'spanchain.cache.bypass', { 'spanchain.cache.reason': reason });
}

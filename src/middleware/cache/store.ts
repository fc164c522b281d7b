import { LRUCache } from 'lru-cache';
import type { Clock } from '../../protocol.js';

/** Where a cache keeps its entries: `RedisStore` from `spanchain/redis`, `FileStore`, a Keyv instance, or your own. */
export interface CacheStore {
  /** Used if the cache has no `ttlSeconds`. */
  readonly defaultTtlSeconds?: number;
  /** Returns the text that was set, or a promise of it. Any other value counts as a miss. */
  get(key: string): unknown;
  /** The TTL is in milliseconds, as in Keyv. */
  set(key: string, text: string, ttlMilliseconds: number): unknown;
  clear(): unknown;
}

/** Evicts the least recently used entry when full. An expired entry is removed when it is next requested. */
export class MemoryStore implements CacheStore {
  readonly #entries: LRUCache<string, { text: string; expiresAt: number }>;
  readonly #maxEntries: number;
  readonly #clock: Clock;

  constructor(maxEntries: number, maxBytes: number, clock: Clock) {
    // Not the library's `max`, which allocates room for all entries at once.
    this.#entries = new LRUCache({ maxSize: maxBytes, sizeCalculation: ({ text }) => Buffer.byteLength(text) });
    this.#maxEntries = maxEntries;
    this.#clock = clock;
  }

  get(key: string): string | undefined {
    const entry = this.#entries.get(key);
    if (!entry || this.#clock.now() < entry.expiresAt) return entry?.text;
    this.#entries.delete(key);
    return undefined;
  }

  set(key: string, text: string, ttlMilliseconds: number): void {
    this.#entries.set(key, { text, expiresAt: this.#clock.now() + ttlMilliseconds / 1000 });
    if (this.#entries.size > this.#maxEntries) this.#entries.pop();
  }

  clear(): void {
    this.#entries.clear();
  }
}

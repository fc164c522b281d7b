import { randomUUID } from 'node:crypto';
import { invalid, knownOptions, positive } from '../../../core/util/check.js';
import { maskUrl } from '../../../core/util/text.js';
import type { CacheStore } from '../../../middleware/cache/store.js';
import { canonicalHash } from '../../../middleware/canonical-json.js';
import type { Adjustment, Grant, RateLimitStore, Rates } from '../../../middleware/rate-limit/buckets.js';
import { Connection } from './connection.js';
import { grantOf, LIMITER_SCRIPT, scriptArguments } from './limiter-script.js';

export interface RedisStoreOptions {
  /** `redis://[user:password@]host[:port][/database]`, or `rediss://` for TLS. For a Cluster, any of its nodes. */
  url: string;
  /** Stores share entries and limits only within a namespace. Default: `default`. */
  namespace?: string;
  /** How long a command may take before the call continues without Redis. Default: 0.25. */
  timeoutSeconds?: number;
}

const OWNER = 'RedisStore';
/** Colons and wildcards are not allowed, so that one namespace's pattern cannot match another's keys. */
const NAMESPACE = /^[\w.-]{1,100}$/;
const SCAN_COUNT = 500;

/**
 * Shares a cache and a rate limit between processes. It connects on first use, and does not keep the process alive.
 *
 * @example
 * const store = new RedisStore({ url: 'redis://localhost:6379' });
 * const middleware = [new CacheMiddleware({ store }), new RateLimitMiddleware({ maxPerSecond: 50, store })];
 */
export class RedisStore implements CacheStore, RateLimitStore {
  readonly #connection: Connection;
  readonly #prefix: string;
  /** Lets Redis count the processes that share a limit. */
  readonly #id = randomUUID();

  constructor(options: RedisStoreOptions) {
    // If a URL is passed instead of the options, mask it so that the error does not show its password.
    if (typeof options === 'string') throw invalid(`${OWNER}: options`, 'an object such as { url }', maskUrl(options));
    knownOptions(OWNER, options, ['url', 'namespace', 'timeoutSeconds']);
    const { url, namespace = 'default', timeoutSeconds = 0.25 } = options;
    if (typeof namespace !== 'string' || !NAMESPACE.test(namespace)) {
      throw invalid(`${OWNER}: namespace`, '1 to 100 letters, digits, dots, dashes or underscores', namespace);
    }
    this.#prefix = `spanchain:${namespace}`;
    this.#connection = new Connection(checkUrl(url), positive(`${OWNER}: timeoutSeconds`, timeoutSeconds));
  }

  get(key: string): Promise<unknown> {
    return this.#connection.run(({ commands }) => commands.get(this.#cacheKey(key)));
  }

  async set(key: string, text: string, ttlMilliseconds: number): Promise<void> {
    const milliseconds = Math.min(Math.ceil(ttlMilliseconds), Number.MAX_SAFE_INTEGER);
    await this.#connection.run(({ commands }) => commands.pSetEx(this.#cacheKey(key), milliseconds, text));
  }

  /** Removes the cached answers of this namespace, a few at a time. Rate limits and all other keys stay. */
  async clear(): Promise<void> {
    const pattern = { MATCH: this.#cacheKey('*'), COUNT: SCAN_COUNT };
    for (const shard of await this.#connection.run((server) => server.shards())) {
      let cursor = '0';
      do {
        const { keys, cursor: next } = await this.#connection.run(() => shard.scan(cursor, pattern));
        // One command per key, because a Cluster rejects a command whose keys are in several slots.
        await this.#connection.run(({ commands }) => Promise.all(keys.map((key) => commands.unlink(key))));
        cursor = next;
      } while (cursor !== '0');
    }
  }

  take(key: string, rates: Rates, tokens: readonly number[], hosts: readonly string[] = []): Promise<Grant> {
    return this.#limit(key, rates, { refundTokens: 0, pauseSeconds: 0 }, tokens, hosts);
  }

  async adjust(key: string, rates: Rates, adjustment: Adjustment): Promise<void> {
    await this.#limit(key, rates, adjustment, [], []);
  }

  /** Closes the connection. The process can exit without this call. */
  close(): void {
    this.#connection.close();
  }

  #cacheKey(key: string): string {
    return `${this.#prefix}:cache:${key}`;
  }

  /** Limiters with different rates get different buckets. The hash keeps keys such as e-mail addresses out of Redis. */
  async #limit(
    key: string,
    rates: Rates,
    adjustment: Adjustment,
    tokens: readonly number[],
    hosts: readonly string[],
  ): Promise<Grant> {
    const keys = [`${this.#prefix}:limit:v1:${canonicalHash({ key, rates })}`];
    const options = { keys, arguments: scriptArguments(this.#id, rates, adjustment, tokens, hosts) };
    return grantOf(await this.#connection.run(({ commands }) => commands.eval(LIMITER_SCRIPT, options)));
  }
}

function checkUrl(given: unknown): string {
  const text = given instanceof URL ? given.href : given;
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined;
  const shown = typeof text === 'string' ? maskUrl(text) : text;
  if (!url?.hostname || !/^rediss?:$/.test(url.protocol) || !/^\/?\d*$/.test(url.pathname)) {
    throw invalid(`${OWNER}: url`, 'a URL like redis://host:6379 or rediss://user:password@host:6380/0', shown);
  }
  if (/%(?![\da-f]{2})/i.test(url.username + url.password)) {
    throw invalid(`${OWNER}: url`, 'a URL with each % of its password written as %25', shown);
  }
  return url.href;
}

import { CacheMiddleware } from '../../middleware/cache/cache.js';
import { RateLimitMiddleware } from '../../middleware/rate-limit/rate-limit.js';
import { RetryMiddleware } from '../../middleware/retry.js';
import type { Settings } from '../settings/settings.js';
import { FileStore } from '../stores/file-store.js';
import type { RedisStore } from '../stores/redis/index.js';

/** The middleware that the settings ask for. In this order, a cache hit uses no rate limit, and each retry does. */
export function middlewareOf(settings: Settings, store: RedisStore | undefined) {
  const { cacheTtlSeconds, cacheDir, cacheScope, maxRetries, maxPerSecond } = settings;
  const files = cacheDir === undefined ? undefined : new FileStore({ path: cacheDir });
  return [
    cacheTtlSeconds || files
      ? new CacheMiddleware({ ttlSeconds: cacheTtlSeconds, store: files ?? store, scope: cacheScope })
      : [],
    maxRetries === undefined ? [] : new RetryMiddleware({ maxRetries, jitter: true }),
    maxPerSecond === undefined ? [] : new RateLimitMiddleware({ maxPerSecond, store }),
  ].flat();
}

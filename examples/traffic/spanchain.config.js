import {
  CacheMiddleware,
  CircuitBreakerMiddleware,
  FallbackMiddleware,
  RateLimitMiddleware,
  RetryMiddleware,
  TimeoutMiddleware,
} from 'spanchain';

const { ANTHROPIC_BASE_URL: baseUrl, ANTHROPIC_API_KEY: apiKey } = process.env;

// The limits are tighter than in production, so that each middleware acts within seconds.
export default {
  explain: true,
  metricAttributes: ['tenant.id'],
  middleware: [
    new CacheMiddleware({ ttlSeconds: 10 }),
    // Fall back only when the quota is used up, so that the other failures still show on the dashboards.
    new FallbackMiddleware({
      targets: [{ format: 'anthropic', baseUrl, apiKey, model: 'claude-haiku-4-5' }],
      when: (error) => error.code === 'insufficient_quota',
    }),
    new RetryMiddleware({ maxRetries: 2, backoffBaseSeconds: 0.2 }),
    new CircuitBreakerMiddleware({ failureThreshold: 3, openSeconds: 2 }),
    // Lower than the number of calls that a round starts at once, so that some call waits even on a slow machine.
    new RateLimitMiddleware({ maxPerSecond: 3 }),
    new TimeoutMiddleware({ attemptSeconds: 3, firstChunkSeconds: 2, idleSeconds: 2 }),
  ],
};

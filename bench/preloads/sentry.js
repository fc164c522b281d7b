/* Sentry with its defaults and tracing on. It sends only to SENTRY_DSN, which is the receiver on loopback. */
import * as Sentry from '@sentry/node';

Sentry.init({ tracesSampleRate: 1 });
process.once('beforeExit', () => Sentry.flush());

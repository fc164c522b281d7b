import { metrics } from '@opentelemetry/api';
import { registered } from '../../core/otel.js';

/**
 * The config module is loaded before the SDK starts, because it configures the SDK. A meter that it gets in the
 * meantime would never record anything, so it gets a proxy that queues calls until the SDK has started.
 */
export function withEarlyMeters<Config>(load: () => Config, start: (config: Config) => void): Config {
  let waiting: (() => void)[] | undefined = [];
  const later = (target: () => object): never => {
    const method =
      (name: string | symbol) =>
      (...args: unknown[]) => {
        const call = () => Reflect.apply(Reflect.get(target(), name), target(), args);
        if (!waiting) return call();
        let result: object;
        waiting.push(() => (result = call() as object));
        return later(() => result);
      };
    return new Proxy({}, { get: (_, name) => method(name) }) as never;
  };
  metrics.getMeterProvider = () => registered().metrics ?? later(() => metrics.getMeterProvider());
  let config: Config;
  try {
    config = load();
  } finally {
    Reflect.deleteProperty(metrics, 'getMeterProvider');
  }
  start(config);
  const calls = waiting;
  waiting = undefined;
  for (const call of calls) call();
  return config;
}

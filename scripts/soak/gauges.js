// Counters only: anything that kept a record for each call would grow the heap that the soak measures.
import { DiagLogLevel, diag } from '@opentelemetry/api';

/** Counts the errors reported to `diag`, such as a span that is ended twice. Failed exports are expected. */
export function countFaults() {
  const seen = { faults: 0 };
  const count = (message) => {
    if (!String(message).startsWith('spanchain: sending')) seen.faults++;
  };
  diag.setLogger({ error: count, warn: count }, DiagLogLevel.WARN);
  return seen;
}

/** Reads the number of lost spans from the warnings that a user sees. The last line for each cause has its total. */
export function readLosses() {
  const byReason = new Map();
  const { warn } = console;
  console.warn = (line) => {
    warn(line);
    const [, count] = /(?:Lost so far|lost in total): ([\d,]+) spans?/.exec(line) ?? [];
    if (count)
      byReason.set(/\((?:it rejected some of the data: )?(.*?)\)/.exec(line)[1], Number(count.replaceAll(',', '')));
  };
  return () => [...byReason.values()].reduce((sum, count) => sum + count, 0);
}

/** Ends the process if it exceeds a cap. Returns a function that reads the peak memory in MB. */
export function capProcess({ maxRssMb, maxMinutes }) {
  const peakMb = () => Math.round(process.resourceUsage().maxRSS / 1024);
  setInterval(() => {
    if (peakMb() <= maxRssMb && process.uptime() <= maxMinutes * 60) return;
    console.error(`FAIL the run passed its cap of ${maxRssMb} MB or ${maxMinutes} minutes: ${peakMb()} MB`);
    process.exit(1);
  }, 1000).unref();
  return peakMb;
}

/** A middleware to put just inside the limiter. For each call, it passes the number of running calls to `onPass`. */
export function turnstile(onPass) {
  const running = new Set();
  const enter = ({ signal }) => {
    const call = { signal };
    running.add(call);
    for (const each of running) if (each.signal?.aborted) running.delete(each);
    onPass(running.size);
    return () => running.delete(call);
  };
  return {
    process(ctx, next) {
      const leave = enter(ctx);
      return next(ctx).finally(leave);
    },
    async *stream(ctx, next) {
      const leave = enter(ctx);
      try {
        for await (const event of next(ctx)) {
          if (event.type === 'done') leave();
          yield event;
        }
      } finally {
        leave();
      }
    },
  };
}

/** Measures what the limiter lets through, with an independent token bucket. */
export function gaugeLimits({ maxPerSecond }) {
  const seen = { mostAtOnce: 0, overRate: 0 };
  let bucket = { level: maxPerSecond, at: performance.now() };
  const link = turnstile((running) => {
    seen.mostAtOnce = Math.max(seen.mostAtOnce, running);
    const at = performance.now();
    bucket = { level: Math.min(maxPerSecond, bucket.level + ((at - bucket.at) / 1000) * maxPerSecond) - 1, at };
    if (bucket.level < -1) seen.overRate++;
  });
  return { link, seen };
}

import { guard, reportFault, warnOnce } from '../../core/diagnostics.js';
import { registered } from '../../core/otel.js';
import { SIGNALS, type Signal } from '../settings/settings.js';
import { adviceFor, adviceForOverflow, adviceForWarning, counted } from './advice.js';
import type { PlainPoint } from './batching/items.js';
import type { OtlpEndpoint } from './endpoint.js';
import type { Failure, Notice } from './messages.js';

/** A warning is delayed this long, so that it can count a whole burst, and so that a short outage needs no warning. */
const DELAY_SECONDS = 10;
const NOUNS = { traces: 'span', metrics: 'metric point' };

/** All the failures that have one cause. */
interface Tally {
  endpoint: OtlpEndpoint;
  first: Failure;
  lost: Record<Signal, number>;
  /** The signals that have not recovered. */
  failing: Set<Signal>;
  /** How many had been lost at the last warning. */
  said?: number;
}

/**
 * Counts lost telemetry, and warns once per cause on stderr. If more is lost after that, the total is printed at the
 * end.
 */
export class LossReport {
  readonly #endpoints: OtlpEndpoint[];
  readonly #expectsCollector: () => boolean;
  readonly #tallies = new Map<string, Tally>();
  #overflow?: { points: PlainPoint[]; said: boolean };
  #timer?: NodeJS.Timeout;

  /** While `expectsCollector` returns false, a missing collector at the default address gets no warning. */
  constructor(endpoints: OtlpEndpoint[], expectsCollector: () => boolean) {
    this.#endpoints = endpoints;
    this.#expectsCollector = expectsCollector;
  }

  add(notice: Notice): void {
    if (notice.type === 'failed') this.#count(notice);
    else if (notice.type === 'recovered') this.#tallies.get('unreachable')?.failing.delete(notice.signal);
    else {
      const advice = adviceForWarning(notice.text);
      if (advice) warnOnce(this, advice);
      else guard('logging', () => registered().diag?.[notice.level](notice.text));
    }
  }

  overflowed(points: PlainPoint[]): void {
    if (this.#overflow?.said) return;
    this.#overflow = { points, said: false };
    this.#warnLater();
  }

  /** Prints the warnings that have not been printed yet. */
  say(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const tally of this.#tallies.values()) {
      if (tally.said !== undefined || this.#needsNoWarning(tally)) continue;
      tally.said = totalOf(tally);
      const count = tally.said > 0 ? ` Lost so far: ${amountOf(tally)}.` : '';
      warnOnce(this, `${adviceFor(tally.endpoint, tally.first)}${count}`);
    }
    if (this.#overflow && !this.#overflow.said && !this.#hasNoCollector()) {
      this.#overflow.said = true;
      warnOnce(this, adviceForOverflow(this.#overflow.points));
    }
  }

  /** Also prints the total for each cause that has lost more since its warning. */
  finish(): void {
    this.say();
    for (const tally of this.#tallies.values()) {
      if (tally.said === undefined || tally.said === totalOf(tally)) continue;
      tally.said = totalOf(tally);
      warnOnce(this, `lost in total: ${amountOf(tally)} (${tally.first.reason}).`);
    }
  }

  #count(failure: Failure): void {
    const { signal, cause, reason, lost } = failure;
    reportFault(`sending ${signal}`, lost > 0 ? `${reason}; lost ${counted(lost, NOUNS[signal])}` : reason);
    const endpoint = this.#endpoints.find((each) => each.signal === signal);
    if (!endpoint) return;
    // Each status has its own remedy. The text after it can differ with every request.
    const key = cause === 'refused' ? `${cause} ${reason.split(':')[0]}` : cause;
    let tally = this.#tallies.get(key);
    if (!tally || isOver(tally)) {
      tally = { endpoint, first: failure, lost: { traces: 0, metrics: 0 }, failing: new Set() };
      this.#tallies.set(key, tally);
    }
    tally.lost[signal] += lost;
    tally.failing.add(signal);
    if (tally.said === undefined) this.#warnLater();
  }

  #warnLater(): void {
    this.#timer ??= setTimeout(() => this.say(), DELAY_SECONDS * 1000).unref();
  }

  #needsNoWarning(tally: Tally): boolean {
    return isOver(tally) || (tally.first.cause !== 'refused' && !tally.endpoint.configured && this.#hasNoCollector());
  }

  #hasNoCollector(): boolean {
    const outage = this.#tallies.get('unreachable');
    return outage !== undefined && outage.failing.size > 0 && !outage.endpoint.configured && !this.#expectsCollector();
  }
}

const totalOf = ({ lost }: Tally) => lost.traces + lost.metrics;

/** True for an outage that ended before its warning was printed, with nothing lost. */
const isOver = (tally: Tally) => tally.said === undefined && tally.failing.size === 0 && totalOf(tally) === 0;

function amountOf({ lost }: Tally): string {
  return SIGNALS.filter((signal) => lost[signal] > 0)
    .map((signal) => counted(lost[signal], NOUNS[signal]))
    .join(' and ');
}

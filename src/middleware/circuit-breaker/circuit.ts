import type { Clock } from '../../protocol.js';

export interface CircuitRules {
  readonly failureThreshold: number;
  readonly openSeconds: number;
  readonly clock: Clock;
}

export type StateListener = (state: 'closed' | 'open' | 'half_open', errorType?: string) => void;

interface ClosedPeriod {
  state: 'closed';
  failures: number;
}

/** Lasts from when the circuit opens until it closes, through any number of probes. */
interface OpenPeriod {
  state: 'open' | 'half_open';
  refusesUntil: number;
  latestProbe?: Ticket;
}

/** A call that the circuit has let through. Its result is ignored if the period in which it began has ended. */
export interface Ticket {
  period: ClosedPeriod | OpenPeriod;
}

/**
 * The state of one circuit. `onChange` is called with each new state.
 *
 * While it is open, one probe starts every `openSeconds`, whether or not the earlier ones have ended. A limit on the
 * probes under way would let requests that hang keep the circuit open after the provider has recovered.
 */
export class Circuit {
  /** The `error.type` of the failure that last opened it. */
  openedBy: string | undefined;
  readonly #rules: CircuitRules;
  #period: Ticket['period'] = { state: 'closed', failures: 0 };

  constructor(rules: CircuitRules) {
    this.#rules = rules;
  }

  /** Zero or less if a call may start now. */
  get secondsUntilProbe(): number {
    return this.#period.state === 'closed' ? 0 : this.#period.refusesUntil - this.#rules.clock.now();
  }

  admit(onChange: StateListener): Ticket {
    const period = this.#period;
    const ticket = { period };
    if (period.state === 'closed') return ticket;
    const wasOpen = period.state === 'open';
    period.state = 'half_open';
    period.refusesUntil = this.#nextProbeAt();
    period.latestProbe = ticket;
    if (wasOpen) onChange('half_open');
    return ticket;
  }

  /** Any probe's success closes the circuit, since answers may take longer than the time between probes. */
  recordSuccess(ticket: Ticket, onChange: StateListener): void {
    if (ticket.period !== this.#period) return;
    if (ticket.period.state === 'closed') {
      ticket.period.failures = 0;
      return;
    }
    // A stream continues after it has succeeded as a probe. If it fails later, that counts as an ordinary failure.
    ticket.period = this.#period = { state: 'closed', failures: 0 };
    onChange('closed');
  }

  /** A probe's failure is ignored if a newer probe has started, so it does not delay the next probe. */
  recordFailure(ticket: Ticket, errorType: string, onChange: StateListener): void {
    const period = this.#period;
    if (ticket.period !== period) return;
    if (period.state === 'closed') {
      if (++period.failures < this.#rules.failureThreshold) return;
      this.#period = { state: 'open', refusesUntil: this.#nextProbeAt() };
    } else {
      if (period.latestProbe !== ticket) return;
      period.state = 'open';
      period.refusesUntil = this.#nextProbeAt();
    }
    this.openedBy = errorType;
    onChange('open', errorType);
  }

  /** The call neither succeeded nor failed. If it was the latest probe, the next call may probe immediately. */
  release(ticket: Ticket): void {
    const period = this.#period;
    if (period.state !== 'closed' && period.latestProbe === ticket) period.refusesUntil = this.#rules.clock.now();
  }

  #nextProbeAt(): number {
    return this.#rules.clock.now() + this.#rules.openSeconds;
  }
}

import { systemClock, within } from '../../../core/clock.js';
import { warnOnce } from '../../../core/diagnostics.js';
import { errorMessage, errorType } from '../../../core/errors.js';
import redis from './client.cjs';
import { type Address, type Server, Session } from './session.js';

/** After a failure, commands fail immediately for this long, so that a hung Redis does not slow every call. */
const FAIL_FAST_SECONDS = 1;

/** Connects when a command needs it, applies a timeout to each command, and reconnects after a failure. */
export class Connection {
  readonly #url: string;
  readonly #timeoutSeconds: number;
  #session: Session | undefined;
  #members: Address[] = [];
  /** Set from a failure until a command succeeds. */
  #outage: { cause: unknown; probeAt: number } | undefined;
  #warned = false;

  constructor(url: string, timeoutSeconds: number) {
    this.#url = url;
    this.#timeoutSeconds = timeoutSeconds;
  }

  async run<T>(command: (server: Server) => Promise<T>): Promise<T> {
    const outage = this.#outage;
    if (outage && systemClock.now() < outage.probeAt) throw outage.cause;
    // This command is the probe. Other commands fail fast until it finishes.
    if (outage) outage.probeAt = systemClock.now() + this.#timeoutSeconds;

    if (!this.#session || this.#session.ended) this.#session = new Session(this.#url, this.#members);
    const session = this.#session;
    let stage: 'connecting' | 'sent' | 'given up' = 'connecting';
    const answer = session.ready.then((server) => {
      // The call has already continued without Redis, so a late command must not charge or store anything.
      if (stage === 'given up') throw new Error('Redis connected too late');
      stage = 'sent';
      this.#members = session.members;
      return command(server).finally(() => session.unref());
    });
    try {
      const result = await within(this.#timeoutSeconds, 'Redis', answer);
      this.#outage = undefined;
      return result;
    } catch (cause) {
      const sent = stage !== 'connecting';
      stage = 'given up';
      this.#fail(session, cause, sent);
      throw cause;
    }
  }

  /** A later command connects again. */
  close(): void {
    this.#session?.end();
  }

  #fail(session: Session, cause: unknown, sent: boolean): void {
    this.#warn(cause);
    // Redis is up and rejected only this command. READONLY is different: a demoted master needs a new connection.
    if (sent && cause instanceof redis.ErrorReply && !cause.message.includes('READONLY')) {
      this.#outage = undefined;
      return;
    }
    if (session !== this.#session) return;
    // A connection that is slow to open has its own timeout, and may still serve later commands.
    if (sent) session.end();
    this.#outage = { cause, probeAt: systemClock.now() + FAIL_FAST_SECONDS };
  }

  /** Without a warning, a wrong password or port would look like a cache that never hits. */
  #warn(cause: unknown): void {
    if (this.#warned) return;
    this.#warned = true;
    warnOnce(
      this,
      `Redis at ${new URL(this.#url).host} failed: ${errorMessage(cause) || errorType(cause)}. ` +
        'While it fails, calls continue uncached and each process uses only its share of the rate limit.',
    );
  }
}

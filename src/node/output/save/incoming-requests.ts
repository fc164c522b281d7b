import { subscribe } from 'node:diagnostics_channel';
import type { IncomingMessage, ServerResponse } from 'node:http';

interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
}

/** A GET whose response has started is treated as an event stream, which stays open for as long as the server runs. */
const isUnanswered = ({ request, response }: Exchange) =>
  !response.writableEnded && !response.destroyed && !(request.method === 'GET' && response.headersSent);

/**
 * Distinguishes a server, which can only end by a signal, from a script that a signal interrupts. A server starts its
 * calls after a request has arrived. A mock provider in the script's process only gets requests from calls that have
 * already started.
 */
export class IncomingRequests {
  isServer = false;
  #arrivedWhileIdle = false;
  #exchanges: Exchange[] = [];
  #pruneAt = 0;

  constructor(isIdle: () => boolean) {
    const onArrival = () => {
      this.#arrivedWhileIdle ||= isIdle();
    };
    subscribe('net.server.socket', onArrival);
    subscribe('http.server.request.start', (message) => {
      onArrival();
      // Pruned in batches, since a listener on each response would count towards the app's limit of listeners.
      if (this.#exchanges.push(message as Exchange) > this.#pruneAt) this.#pruneAt = 2 * this.countUnanswered();
    });
  }

  onCallStart(): void {
    this.isServer ||= this.#arrivedWhileIdle;
  }

  countUnanswered(): number {
    this.#exchanges = this.#exchanges.filter(isUnanswered);
    return this.#exchanges.length;
  }
}

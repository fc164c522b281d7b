/*
 * Observes node:http and node:https. Their diagnostics channels have no bodies, and on Node 20 report a request only
 * after its body is written. So we wrap `write` and `end` on their shared request class, which works for any import
 * style.
 */
import type { ClientRequest, IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { guard } from '../../../core/diagnostics.js';
import { type Exchange, watchRequest } from '../exchange.js';
import { beforeMethod, toHeaders, wrapMethod } from '../patch.js';
import { type SocketCalls, watchSocket } from '../websocket/socket-calls.js';
import { attachToWs } from '../ws/index.js';
import { IdleTimeout, reasonOf, watchPushes, writeThrough } from './streams.js';

/** The value is undefined for a request that was checked and is not a model call. */
const exchanges = new WeakMap<ClientRequest, Exchange | undefined>();

/** Returns an undo function. */
export function watchHttp(): () => void {
  const { prototype } = process.getBuiltinModule('node:http').ClientRequest;
  let isOn = true;
  const undo = ['write', 'end'].map((name) =>
    wrapMethod(
      prototype,
      name,
      (original) =>
        function (...args) {
          const request = this as ClientRequest;
          const exchange = isOn ? exchangeOf(request) : undefined;
          return exchange
            ? writeThrough(exchange, request, original, args, name === 'end')
            : original.apply(this, args);
        },
    ),
  );
  return () => {
    isOn = false;
    for (const each of undo) each();
  };
}

function exchangeOf(request: ClientRequest): Exchange | undefined {
  if (request.method !== 'POST' && !isWebSocket(request)) return undefined;
  if (!exchanges.has(request))
    exchanges.set(
      request,
      guard('reading a request', () => begin(request)),
    );
  return exchanges.get(request);
}

function isWebSocket(request: ClientRequest): boolean {
  return request.method === 'GET' && String(request.getHeader('upgrade')).toLowerCase() === 'websocket';
}

function begin(request: ClientRequest): Exchange | undefined {
  if (request.destroyed) return undefined;
  const { protocol, path } = request;
  // A request through a plain HTTP proxy has the whole URL as its path.
  const href = path.startsWith('/') ? `${protocol}//${request.getHeader('host') ?? request.host}${path}` : path;
  const headers = () => toHeaders(request.getHeaders());
  const method = request.method === 'POST' ? 'POST' : 'GET';
  const calls = method === 'GET' && watchSocket(href, headers());
  if (calls) return void followSocket(request, calls);
  const exchange = watchRequest({ transport: 'node:http', method, href, headers });
  if (!exchange || exchange.isIgnored) return undefined;
  follow(request, exchange);
  return exchange;
}

/** Wraps `emit` instead of adding listeners, because Node behaves differently if these events have listeners. */
function follow(request: ClientRequest, exchange: Exchange): void {
  const timeout = new IdleTimeout(() => request.socket?.destroyed ?? request.destroyed);
  let reply: IncomingMessage | undefined;
  // Node destroys these streams itself too, but only once their socket is gone.
  const onDestroy = (error: unknown) => {
    if (!request.socket?.destroyed && !reply?.complete) exchange.cancel(reasonOf(error, timeout.hasEndedRequest));
  };
  beforeMethod(request, 'destroy', onDestroy);
  beforeMethod(request, 'emit', (event: string, value: unknown) => {
    if (event === 'timeout') timeout.note();
    else if (event === 'error' && timeout.hasEndedRequest) exchange.cancel(reasonOf(value, true));
    else if (event === 'error') exchange.fail(value);
    else if (event === 'close' && !reply?.complete) exchange.fail(reply?.errored ?? new Error('The connection closed'));
    else if (event === 'response' || event === 'upgrade') {
      reply = value as IncomingMessage;
      exchange.responseHead(reply.statusCode ?? 0, toHeaders(reply.rawHeaders));
      watchPushes(exchange, reply);
      beforeMethod(reply, 'destroy', onDestroy);
    }
  });
}

function followSocket(request: ClientRequest, calls: SocketCalls): void {
  const handshakeRefusal = calls.refusal();
  if (handshakeRefusal) request.destroy(handshakeRefusal);
  wrapMethod(
    request,
    'emit',
    (original) =>
      function (...args) {
        if (args[0] !== 'upgrade') return original.apply(this, args);
        const socket = args[2] as Duplex;
        let result: unknown;
        const isRead = attachToWs(socket, calls, () => (result = original.apply(this, args)));
        const refusal = isRead || socket.destroyed ? undefined : calls.countUnread();
        if (refusal) socket.destroy(refusal);
        return result;
      },
  );
}

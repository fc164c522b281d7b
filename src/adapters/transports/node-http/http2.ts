/* node:http2, which the AWS client and gRPC use. Node 20 has no diagnostics channel for it, so we wrap `connect`. */
import type { ClientHttp2Session, ClientHttp2Stream, OutgoingHttpHeaders } from 'node:http2';
import { guard } from '../../../core/diagnostics.js';
import { type Exchange, watchRequest } from '../exchange.js';
import { beforeMethod, toHeaders, wrapMethod } from '../patch.js';
import { isUndiciSession } from '../undici/http2-session.js';
import { IdleTimeout, reasonOf, watchPushes, writeThrough } from './streams.js';

/** Returns an undo function. */
export function watchHttp2(): () => void {
  const { syncBuiltinESMExports } = process.getBuiltinModule('node:module');
  let isOn = true;
  const undo = wrapMethod(
    process.getBuiltinModule('node:http2'),
    'connect',
    // A proxy keeps what `util.promisify` looks for.
    (original) =>
      new Proxy(original, {
        apply(connect, module, args) {
          const session = Reflect.apply(connect, module, args) as ClientHttp2Session;
          guard('observing a connection', () => watchSession(session, args[0], () => isOn));
          return session;
        },
      }),
  );
  syncBuiltinESMExports();
  return () => {
    isOn = false;
    undo();
    syncBuiltinESMExports();
  };
}

function watchSession(session: ClientHttp2Session, authority: string | URL, isOn: () => boolean): void {
  const origin = URL.parse(String(authority))?.origin;
  wrapMethod(
    session,
    'request',
    (original) =>
      function (...args) {
        const stream = original.apply(this, args) as ClientHttp2Stream;
        // Later versions of Node also take the headers as a list of names and values.
        const given = (Array.isArray(args[0]) ? stream.sentHeaders : args[0]) as OutgoingHttpHeaders | undefined;
        if (!origin || given?.[':method'] !== 'POST' || !isOn() || isUndiciSession(session)) return stream;
        const href = `${origin}${given[':path'] ?? '/'}`;
        const exchange = watchRequest({
          transport: 'node:http2',
          method: 'POST',
          href,
          headers: () => toHeaders(given),
        });
        if (exchange && !exchange.isIgnored) guard('observing a request', () => follow(stream, session, exchange));
        return stream;
      },
  );
}

function follow(stream: ClientHttp2Stream, session: ClientHttp2Session, exchange: Exchange): void {
  for (const name of ['write', 'end']) {
    wrapMethod(
      stream,
      name,
      (original) =>
        (...args) =>
          writeThrough(exchange, stream, original, args, name === 'end'),
    );
  }
  const timeout = new IdleTimeout(() => stream.destroyed);
  // Node closes the stream before it destroys one that the server has ended, and the session before one that has broken.
  const isByApp = () => !stream.closed && !stream.destroyed && !session.destroyed;
  beforeMethod(stream, 'close', () => isByApp() && exchange.cancel(reasonOf(undefined, timeout.hasEndedRequest)));
  beforeMethod(
    stream,
    'destroy',
    (error: unknown) => isByApp() && exchange.cancel(reasonOf(error, timeout.hasEndedRequest)),
  );

  beforeMethod(stream, 'emit', (event: string, value: unknown) => {
    if (event === 'timeout') timeout.note();
    else if (event === 'response') exchange.responseHead(Number(Object(value)[':status']), toHeaders(value));
    else if (event === 'error') exchange.fail(value);
    else if (event === 'close') exchange.fail(new Error('The stream closed'));
  });
  watchPushes(exchange, stream, () => Boolean(stream.rstCode) || stream.destroyed || session.destroyed);
}

/* The `ws` package connects through node:http, and keeps its object on the socket under a private symbol. */
import type { Duplex } from 'node:stream';
import { guard } from '../../../core/diagnostics.js';
import { beforeMethod, wrapMethod } from '../patch.js';
import type { SocketCalls } from '../websocket/socket-calls.js';

const OPEN = 1;

/**
 * Runs `upgrade`, during which `ws` takes over the socket and the app may already send its first message. By the time
 * `ws` listens for data, it has put its object on the socket. Returns false if another package owns the socket.
 */
export function attachToWs(socket: Duplex, calls: SocketCalls, upgrade: () => void): boolean {
  let isAttached = false;
  const attach = (event: string | symbol) => {
    const key =
      event === 'data' && Object.getOwnPropertySymbols(socket).find((each) => each.description === 'websocket');
    const ws = key && Reflect.get(socket, key);
    if (isAttached || typeof ws?.send !== 'function') return;
    isAttached = true;
    follow(ws, calls);
  };
  socket.on('newListener', attach);
  try {
    upgrade();
  } finally {
    socket.off('newListener', attach);
  }
  return isAttached;
}

function follow(ws: { readonly readyState: number }, calls: SocketCalls): void {
  wrapMethod(
    ws,
    'send',
    (original) =>
      function (...args) {
        const refusal = guard('observing a WebSocket', () => ws.readyState === OPEN && calls.send(args[0]));
        if (refusal) throw refusal;
        return original.apply(this, args);
      },
  );
  for (const name of ['close', 'terminate']) {
    // `ws` itself calls `close` to answer the server's close frame.
    beforeMethod(ws, name, () => Reflect.get(ws, '_closeFrameReceived') || calls.leave());
  }
  beforeMethod(ws, 'emit', (event: string, data: unknown) => {
    if (event === 'message') calls.receive(data);
    else if (event === 'close') calls.close();
  });
}

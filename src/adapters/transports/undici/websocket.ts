/* The global `WebSocket` is undici's. Its handshake is announced like any request, but without the socket object. */
import { guard } from '../../../core/diagnostics.js';
import { beforeMethod, wrapMethod } from '../patch.js';
import { type SocketCalls, watchSocket } from '../websocket/socket-calls.js';

interface GlobalSocket extends EventTarget {
  readonly url: string;
  readonly readyState: number;
}

const OPEN = 1;
const sockets = new WeakMap<object, SocketCalls | undefined>();

/** Set while `send` of the global class runs. */
let isSending = false;
let restore: (() => void)[] = [];

/** Calls `listener` when the server accepts the handshake. The method was renamed in undici 8. */
export function onUpgrade(request: object, listener: (socket: object) => void): void {
  const name = ['onUpgrade', 'onRequestUpgrade'].find((each) => each in request);
  if (name) beforeMethod(request, name, (_status, _headers, socket: object) => listener(socket));
}

/** Undefined if the socket is not on a route that we read. */
export function watchHandshake(request: object, href: string): SocketCalls | undefined {
  const calls = watchSocket(href, new Headers());
  if (!calls) return undefined;
  patchGlobalClass();
  onUpgrade(request, (socket) => watchWrites(socket, calls));
  return calls;
}

/** A socket whose first message does not come through the global class belongs to another copy of undici, and is unread. */
function watchWrites(socket: object, calls: SocketCalls): void {
  const stop = wrapMethod(
    socket,
    'write',
    (original) =>
      function (...args) {
        const opcode = Number(Object(args[0])[0]) & 0x0f;
        if (opcode === 1 || opcode === 2) {
          const refusal = isSending ? undefined : calls.countUnread();
          if (refusal) throw refusal;
          stop();
        }
        return original.apply(this, args);
      },
  );
}

/** Patched lazily, because reading the global loads all of undici. */
function patchGlobalClass(): void {
  const prototype = Object(Reflect.get(globalThis, 'WebSocket')).prototype;
  if (restore.length > 0 || !(prototype instanceof EventTarget)) return;
  restore = [
    wrapMethod(
      prototype,
      'send',
      (original) =>
        function (...args) {
          const socket = this as GlobalSocket;
          const refusal = guard(
            'observing a WebSocket',
            () => socket.readyState === OPEN && callsOf(socket)?.send(args[0]),
          );
          if (refusal) throw refusal;
          isSending = true;
          try {
            return original.apply(this, args);
          } finally {
            isSending = false;
          }
        },
    ),
    wrapMethod(
      prototype,
      'close',
      (original) =>
        function (...args) {
          sockets.get(this as object)?.leave();
          return original.apply(this, args);
        },
    ),
  ];
}

export function restoreGlobalClass(): void {
  for (const undo of restore.splice(0)) undo();
}

function callsOf(socket: GlobalSocket): SocketCalls | undefined {
  if (sockets.has(socket)) return sockets.get(socket);
  const calls = watchSocket(socket.url, new Headers());
  sockets.set(socket, calls);
  if (!calls) return undefined;
  socket.addEventListener('message', (event) => calls.receive((event as MessageEvent).data));
  socket.addEventListener('close', () => calls.close());
  return calls;
}

import { wholeRun } from '../../call/pipeline.js';
import { warnOnce } from '../../core/diagnostics.js';
import { invalid } from '../../core/util/check.js';
import { shared } from '../../core/util/shared.js';
import type { PeerInfo, Transport } from './messages.js';
import { replayTransport } from './replay.js';
import { traceTransport } from './transport.js';

interface Peer {
  /** The high-level server keeps the low-level one here. */
  server?: Peer;
  transport?: Transport;
  connect(transport: Transport, ...rest: unknown[]): Promise<unknown>;
  request?(...args: unknown[]): unknown;
  getNegotiatedProtocolVersion?(): string | undefined;
  /** Version 2 sets this for `openTelemetry: true`. */
  _instrumentation?: object;
}

const UNSUPPORTED_WARNING =
  'this version of the MCP SDK sets no onmessage() on its transport, so its tool calls are not traced';

/**
 * Gives each tool call of an MCP client or server a span, and propagates the trace from client to server. Call it
 * before or after `connect`. Returns its argument.
 *
 * @example
 * const client = instrumentMcp(new Client({ name: 'app', version: '1.0.0' }));
 */
export function instrumentMcp<T extends object>(clientOrServer: T): T {
  const given = clientOrServer as Partial<Peer> | undefined;
  if (typeof given?.connect !== 'function') {
    throw invalid('instrumentMcp: the argument', 'an MCP client or server', clientOrServer);
  }
  const peer = (typeof given.server?.connect === 'function' ? given.server : given) as Peer;
  if (!isFirstTime(peer)) return clientOrServer;

  const peerInfo = peerInfoOf(peer);
  const attach = () => {
    const { transport } = peer;
    if (!transport) return;
    if (!transport.onmessage) warnOnce(instrumentMcp, UNSUPPORTED_WARNING);
    else if (isFirstTime(transport)) {
      if (wholeRun.middleware) replayTransport(transport, wholeRun.middleware);
      traceTransport(transport, peerInfo);
    }
  };
  const { connect } = peer;
  peer.connect = async (transport, ...rest) => {
    // By the time the SDK calls `start`, it has set its listeners and no message has been sent yet.
    const { start } = transport;
    transport.start = () => {
      transport.start = start;
      attach();
      return transport.start();
    };
    const result = await connect.call(peer, transport, ...rest);
    // A client that negotiates the protocol version starts the transport before it attaches to it.
    attach();
    return result;
  };
  attach();
  return clientOrServer;
}

function peerInfoOf(peer: Peer): PeerInfo {
  const peerInfo: PeerInfo = {
    hasOwnSpans: peer._instrumentation !== undefined,
    version: () => peer.getNegotiatedProtocolVersion?.(),
  };
  const { request } = peer;
  // Only version 2 has this method, and only version 2 can cancel a request without saying why.
  if (!request || !peer.getNegotiatedProtocolVersion) return peerInfo;
  peer.request = (...args) => {
    peerInfo.sending = { signal: (args.at(-1) as PeerInfo['sending'])?.signal };
    try {
      return request.apply(peer, args);
    } finally {
      peerInfo.sending = undefined;
    }
  };
  return peerInfo;
}

function isFirstTime(subject: object): boolean {
  const seen = shared('mcp', () => new WeakSet<object>());
  return !seen.has(subject) && Boolean(seen.add(subject));
}

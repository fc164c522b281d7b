import type { Message, Transport } from './messages.js';

export interface McpServer {
  connect(transport: Transport, ...rest: unknown[]): Promise<unknown>;
}

/** Gets each incoming message before the server does, and calls `deliver` to pass it on. */
export type Interceptor = (message: Message, deliver: () => void) => void;

/**
 * Calls `onConnect` after each `connect` of the server, in that call's async context. The interceptor that it returns
 * wraps the server's listener on the transport.
 */
export function interceptMessages(server: McpServer, onConnect: () => Interceptor | undefined): void {
  const { connect } = server;
  server.connect = async (transport, ...rest) => {
    const result = await connect.call(server, transport, ...rest);
    const intercept = onConnect();
    const { onmessage } = transport;
    if (intercept) {
      transport.onmessage = (message, extra) => intercept(message, () => onmessage?.call(transport, message, extra));
    }
    return result;
  };
}

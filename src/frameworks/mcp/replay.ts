/* While a whole run is recorded or replayed, an MCP client's tool calls go through the replay middleware. */
import { Call } from '../../call/call.js';
import { runCall } from '../../call/lifecycle.js';
import { CALL, CallInfo } from '../../call/protocol/call-of.js';
import { currentScope } from '../../call/scope.js';
import type { AnyMiddleware } from '../../core/middleware.js';
import type { Id, Message, Transport } from './messages.js';

type ToolResponse = Pick<Message, 'result' | 'error'>;

export function replayTransport(transport: Transport, middleware: AnyMiddleware): void {
  const { send, onmessage, onclose } = transport;
  const waiting = new Map<Id | undefined, { answer(reply: ToolResponse): void; controller: AbortController }>();

  transport.send = async (message, options) => {
    const { id, method, params } = message;
    if (method === 'notifications/cancelled') waiting.get(params?.requestId)?.controller.abort();
    if (method !== 'tools/call' || id === undefined) return send.call(transport, message, options);

    const toolName = String(params?.name);
    const scope = currentScope();
    const call = new Call({ kind: 'tool', name: toolName }, scope).useSteps({
      observers: [],
      middleware: [middleware],
    });
    const controller = new AbortController();
    const { signal } = controller;
    const ctx = {
      agentName: scope.agent?.name ?? '',
      toolName,
      args: [params?.arguments],
      metadata: {},
      signal,
      [CALL]: new CallInfo(call),
    };
    const ask = () =>
      new Promise<ToolResponse>((answer, reject) => {
        waiting.set(id, { answer, controller });
        send.call(transport, message, options).catch(reject);
      });
    try {
      const reply = (await runCall(call, ctx, ask, { until: signal })) as ToolResponse;
      waiting.delete(id);
      // Deliver a replayed answer where the server's would arrive, so that it ends the call's span.
      const deliver = call.stored ? transport.onmessage : onmessage;
      deliver?.call(transport, { jsonrpc: '2.0', id, ...reply } as Message);
    } catch (error) {
      waiting.delete(id);
      if (!signal.aborted) throw error;
    }
  };

  // The app gets an answer only once it has been recorded.
  transport.onmessage = (message, extra) => {
    const { id, method, result, error } = message;
    const asked = method === undefined ? waiting.get(id) : undefined;
    if (asked) asked.answer(error ? { error } : { result });
    else onmessage?.call(transport, message, extra);
  };

  transport.onclose = () => {
    for (const { controller } of waiting.values()) controller.abort();
    onclose?.call(transport);
  };
}

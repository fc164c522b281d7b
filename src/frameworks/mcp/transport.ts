import { defaultTextMapGetter, defaultTextMapSetter, SpanKind } from '@opentelemetry/api';
import { CANCELLED, failure } from '../../call/ending.js';
import { currentScope, parentContext, runInScope } from '../../call/scope.js';
import { guard } from '../../core/diagnostics.js';
import { registered } from '../../core/otel.js';
import type { Ending } from '../../core/types.js';
import { onAbort } from '../../core/util/signals.js';
import { metricsObserver } from '../../telemetry/metrics/observer.js';
import { ATTRIBUTE, OPERATION } from '../../telemetry/names.js';
import { asObject, asObjects, asText } from '../../wire/shared/json.js';
import { outcomeSpan } from '../bridge/outcome-span.js';
import { Run, toolFailure } from '../bridge/run.js';
import type { Extra, Id, Message, PeerInfo, Transport } from './messages.js';

const TOOL_CALL = 'tools/call';
const VERSION_HEADER = 'mcp-protocol-version';
/** JSON-RPC codes that the SDK gives to its own errors. */
const CONNECTION_CLOSED = '-32000';
const REQUEST_TIMEOUT = '-32001';

const metrics = metricsObserver({});
const timeout = () => failure(REQUEST_TIMEOUT, 'Request timed out');

/** Opens a span for each tool call sent or received, and ends it when the response arrives. */
export function traceTransport(transport: Transport, peerInfo: PeerInfo): void {
  const { send, onmessage, onclose } = transport;
  // Each side numbers its own requests.
  const sent = new Map<Id | undefined, Run>();
  const received = new Map<Id | undefined, Run>();
  let version = transport.protocolVersion;

  function follow(message: Message, kind: SpanKind, extra?: Extra): Run | undefined {
    const [requests, answered] = kind === SpanKind.CLIENT ? [sent, received] : [received, sent];
    const { id, method, params } = message;
    if (method === undefined) {
      version ??= message.result?.protocolVersion;
      answered.get(id)?.end(endingOf(message));
    } else if (method === 'notifications/cancelled') {
      const timedOut = /request timed out/i.test(params?.reason ?? '');
      requests.get(params?.requestId)?.end(timedOut ? timeout() : CANCELLED);
    } else if (method === TOOL_CALL && id !== undefined) {
      // A test's capture does not get the SDK's spans, so it still needs ours.
      const hasSpan = !peerInfo.hasOwnSpans || currentScope().capture !== undefined;
      if (!hasSpan && kind === SpanKind.CLIENT) return undefined;
      // A stateless server sees no handshake.
      version ??= peerInfo.version() ?? versionIn(extra);
      requests.get(id)?.abandon();
      const run = openCall(message, kind, hasSpan, transport.sessionId, version);
      requests.set(id, run);
      run.onEnd(() => requests.delete(id));
      return run;
    }
    return undefined;
  }

  transport.send = async (message, options) => {
    const run = guard('following MCP', () => follow(message, SpanKind.CLIENT));
    if (!run) return send.call(transport, message, options);
    const traced = guard('following MCP', () => withTraceContext(message, run)) ?? message;
    guard('following MCP', () => endOnHangUp(run, options?.requestSignal, peerInfo.sending));
    try {
      return await run.observation.enter(() => send.call(transport, traced, options));
    } catch (error) {
      run.fail(error);
      throw error;
    }
  };

  transport.onmessage = (message, extra) => {
    const run = guard('following MCP', () => follow(message, SpanKind.SERVER, extra));
    const deliver = () => onmessage?.call(transport, message, extra);
    return run ? run.observation.enter(deliver) : deliver();
  };

  transport.onclose = () => {
    for (const run of sent.values()) run.end(failure(CONNECTION_CLOSED, 'Connection closed'));
    for (const run of received.values()) run.abandon();
    onclose?.call(transport);
  };
}

function versionIn({ request, requestInfo }: Extra = {}): string | undefined {
  return asText(request?.headers?.get(VERSION_HEADER) ?? requestInfo?.headers?.[VERSION_HEADER]);
}

/**
 * If each request has its own HTTP stream, the SDK cancels a request by closing the stream, with no notification. It
 * does so when the app aborts or when its own timeout expires.
 */
function endOnHangUp(run: Run, hangUp: AbortSignal | undefined, given: PeerInfo['sending']): void {
  run.onEnd(onAbort(hangUp, () => run.end(given && !given.signal?.aborted ? timeout() : CANCELLED)));
}

function openCall({ id, params }: Message, kind: SpanKind, hasSpan: boolean, session?: string, version?: string): Run {
  const name = asText(params?.name) ?? '';
  const around = currentScope();
  const attributes = {
    [ATTRIBUTE.operation]: OPERATION.tool,
    [ATTRIBUTE.tool]: name,
    [ATTRIBUTE.agent]: around.agent?.name,
    [ATTRIBUTE.mcpMethod]: TOOL_CALL,
    [ATTRIBUTE.mcpSession]: session,
    [ATTRIBUTE.mcpVersion]: version,
    [ATTRIBUTE.rpcRequestId]: String(id),
  };
  const spans = hasSpan ? [outcomeSpan(`${TOOL_CALL} ${name}`, { kind, attributes })] : [];
  // On the client, the tool that makes the call has been counted already.
  const observers = kind === SpanKind.SERVER ? [...spans, metrics] : spans;
  const open = () => new Run(observers, { kind: 'tool', name }, around, { toolArguments: params?.arguments });
  if (kind === SpanKind.CLIENT || !hasSpan) return open();
  const local = parentContext(around);
  const remote = registered().propagation?.extract(local, asObject(params?._meta), defaultTextMapGetter);
  return runInScope(around, remote ?? local, open);
}

/** A copy, since the request is the app's. */
function withTraceContext(message: Message, run: Run): Message {
  const carried = {};
  registered().propagation?.inject(run.observation.context, carried, defaultTextMapSetter);
  if (Object.keys(carried).length === 0) return message;
  return { ...message, params: { ...message.params, _meta: { ...asObject(message.params?._meta), ...carried } } };
}

function endingOf({ result, error }: Message): Ending<unknown> {
  if (error) return failure(String(error.code), error.message);
  if (result?.isError) return toolFailure(asText(asObjects(result.content)[0]?.text) ?? '');
  return { status: 'ok', response: result?.structuredContent ?? result?.content };
}

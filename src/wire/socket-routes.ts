import type { SocketSession } from './format.js';
import { RealtimeSession } from './formats/openai-realtime/session.js';
import { ResponsesSession } from './formats/openai-responses/socket.js';

/** A reader for a new WebSocket to this URL, if it is on a route that we read. */
export function socketSessionAt({ pathname, searchParams }: URL, knownHost: boolean): SocketSession | undefined {
  if (/\/responses\/?$/.test(pathname)) return new ResponsesSession();
  // A transcription-only session has no responses. Web apps have `/realtime` sockets too, but those name no model.
  if (!/\/realtime\/?$/.test(pathname) || searchParams.has('intent')) return undefined;
  const model = searchParams.get('model') ?? searchParams.get('deployment') ?? undefined;
  return model || knownHost || searchParams.has('call_id') ? new RealtimeSession(model) : undefined;
}

import { StringDecoder } from 'node:string_decoder';
import type { Framing, WireFormat } from '../../../wire/format.js';

const utf8 = new TextEncoder();

const SERVER_SENT_EVENTS: Framing = {
  contentType: 'text/event-stream',
  createDecoder() {
    const decoder = new StringDecoder();
    return (chunk) => (chunk ? decoder.write(chunk) : decoder.end());
  },
  encode: (text) => utf8.encode(text),
};

/** The format's own framing, unless the response says that it is server-sent events, as a proxy's may be. */
export function framingOf({ stream }: WireFormat, contentType?: string | null): Framing {
  return stream?.framing && !contentType?.includes('text/event-stream') ? stream.framing : SERVER_SENT_EVENTS;
}

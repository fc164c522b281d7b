/*
 * AWS's binary event stream. A message is: its length, its headers' length, a CRC-32 of those two, the headers, the
 * payload, and a CRC-32 of everything. In text form, the event name is the `:event-type` or the `:exception-type`
 * (which ends in `Exception`). A message that cannot be rebuilt from its text, such as a corrupt one, keeps its bytes
 * in the event's `id`.
 */
import { crc32 } from 'node:zlib';
import type { Framing } from '../../format.js';
import { MessageSplitter, PRELUDE } from './message-splitter.js';

const CHECKSUM = 4;
const STRING = 7;
/** The size of a header value, by type. Values of other types are prefixed with their size. */
const VALUE_SIZES: Record<number, number> = { 0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16 };

const CORRUPT = 'event: corruptMessageException\ndata: {"message":"A message of the stream is cut short or corrupt"}\n';

export const isException = (event: string | undefined): event is string => event?.endsWith('Exception') ?? false;

function encodeMessage(event: string, data: string): Buffer {
  const kind = isException(event) ? 'exception' : 'event';
  const fields = { [`:${kind}-type`]: event, ':content-type': 'application/json', ':message-type': kind };
  const headers = Object.entries(fields).flatMap(([name, text]) => {
    const value = Buffer.from(text);
    return [name.length, ...Buffer.from(name), STRING, value.length >> 8, value.length & 0xff, ...value];
  });
  const message = Buffer.alloc(PRELUDE + headers.length + Buffer.byteLength(data) + CHECKSUM);
  message.writeUInt32BE(message.length, 0);
  message.writeUInt32BE(headers.length, 4);
  message.writeUInt32BE(crc32(message.subarray(0, 8)), 8);
  message.set(headers, PRELUDE);
  message.write(data, PRELUDE + headers.length);
  message.writeUInt32BE(crc32(message.subarray(0, -CHECKSUM)), message.length - CHECKSUM);
  return message;
}

function decodeMessage(message: Buffer): { event: string; data: string } | undefined {
  const end = message.length - CHECKSUM;
  if (end < PRELUDE || crc32(message.subarray(0, end)) !== message.readUInt32BE(end)) return undefined;
  const payload = Math.min(end, PRELUDE + message.readUInt32BE(4));
  const headers = new Map<string, string>();
  for (let at = PRELUDE; at < payload; ) {
    const typeAt = at + 1 + (message[at] as number);
    if (typeAt >= payload) return undefined;
    const fixed = VALUE_SIZES[message[typeAt] as number];
    const valueAt = typeAt + (fixed === undefined ? 3 : 1);
    const next = valueAt + (fixed ?? message.readUInt16BE(typeAt + 1));
    headers.set(message.toString('utf8', at + 1, typeAt), message.toString('utf8', valueAt, next));
    at = next;
  }
  const event = headers.get(':event-type') ?? headers.get(':exception-type') ?? headers.get(':error-code');
  return event && /^[\w.-]+$/.test(event) ? { event, data: message.toString('utf8', payload, end) } : undefined;
}

function textOf(message: Buffer, exact: boolean): string {
  const decoded = decodeMessage(message);
  const data = decoded?.data.replace(/[\r\n]/g, ' ') ?? '';
  const isKept = exact && !(decoded && encodeMessage(decoded.event, data).equals(message));
  const lines = decoded ? `event: ${decoded.event}\ndata: ${data}\n` : CORRUPT;
  return `${isKept ? `id: ${message.toString('base64')}\n` : ''}${lines}\n`;
}

export const eventStream: Framing = {
  contentType: 'application/vnd.amazon.eventstream',
  createDecoder(exact) {
    const splitter = new MessageSplitter();
    return (chunk) => splitter.push(chunk).reduce((text, message) => text + textOf(message, exact), '');
  },
  encode(text) {
    const messages = text.split('\n\n').flatMap((frame) => {
      const lines = frame.split('\n');
      const field = (name: string) => lines.find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
      const [kept, event] = [field('id'), field('event')];
      if (kept) return Buffer.from(kept, 'base64');
      return event ? encodeMessage(event, field('data') ?? '') : [];
    });
    return Buffer.concat(messages);
  },
};

import { OMITTED_PART } from '../names.js';
import type { BoundedJson } from './bounded-json.js';

/** With less room than this, a truncated older message would be too short to be useful. */
const MIN_ROOM_BYTES = 512;
const SMALLEST_MESSAGE_BYTES = 100;

const noticeOf = (count: number) => {
  const content = count === 1 ? '[1 earlier message was left out]' : `[${count} earlier messages were left out]`;
  return JSON.stringify({ role: 'system', parts: [{ type: OMITTED_PART, content }] });
};

const sizeOf = (items: readonly string[]) => items.reduce((sum, item) => sum + Buffer.byteLength(item) + 1, 0);

/**
 * A conversation as a JSON list of at most `maxBytes`. The system prompt and the newest message have priority, and get
 * half the room each if both are long. The others follow, newest first. A notice replaces the oldest that did not fit.
 */
export function boundedMessages(messages: readonly object[], writer: BoundedJson, maxBytes: number): string {
  const written = new Map<object, string | undefined>();
  /** Undefined if the message alone exceeds `maxBytes`. Memoised, so that a message that fits is redacted only once. */
  const wholeOf = (message: object) => {
    if (!written.has(message)) written.set(message, writer.whole(message, maxBytes));
    return written.get(message);
  };

  /** The messages that fit, in the order given. The last of them may be cut. */
  const fill = (list: readonly object[], bytes: number): string[] => {
    const kept: string[] = [];
    let room = bytes;
    for (const message of list) {
      const whole = wholeOf(message);
      if (whole !== undefined && sizeOf([whole]) <= room) {
        room -= sizeOf([whole]);
        kept.push(whole);
        continue;
      }
      const isWorthCutting = room >= (kept.length === 0 ? SMALLEST_MESSAGE_BYTES : MIN_ROOM_BYTES);
      const cut = isWorthCutting ? writer.ofValue(message, room - 1) : '';
      if (cut.startsWith('{')) kept.push(cut);
      break;
    }
    return kept;
  };

  const firstTurn = messages.findIndex((message) => !isSystemPrompt(message));
  const system = messages.slice(0, Math.max(firstTurn, 0));
  const newestFirst = messages.slice(system.length).reverse();
  const within = (room: number) => {
    const newest = sizeOf(fill(newestFirst.slice(0, 1), room));
    const start = fill(system, Math.max(room >> 1, room - newest));
    const end = fill(newestFirst, room - sizeOf(start)).reverse();
    return { start, end, omitted: messages.length - start.length - end.length };
  };

  const all = within(maxBytes - 1);
  const { start, end, omitted } = all.omitted === 0 ? all : within(maxBytes - 1 - sizeOf([noticeOf(messages.length)]));
  return `[${[...start, ...(omitted > 0 ? [noticeOf(omitted)] : []), ...end].join(',')}]`;
}

const isSystemPrompt = ({ role }: { role?: unknown }) => role === 'system' || role === 'developer';

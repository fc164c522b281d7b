import { isDeepStrictEqual } from 'node:util';
import type { LLMResponse, OutputEvent } from '../../../core/model.js';
import { outputEventsOf } from '../../../core/response.js';
import type { Frame, StreamEncoder } from '../../../wire/format.js';
import { isBlank } from '../../../wire/shared/events.js';
import { type Head, syntheticHead } from '../reply/reply.js';
import { type Recorded, type Segment, Tape } from './tape.js';

/** A streamed response as it is stored: its head, and then its text. */
export type Piece = Head | string;

/** The writer's side of one stream from the provider or a store. */
export interface Upstream {
  /** Returns the events to put into the chain. */
  record(segment: Segment): OutputEvent[];
  /**
   * The stream ended successfully. `opaque` means that it was not an event stream, so nothing can be written into it.
   */
  finish(response: LLMResponse, opaque: boolean): void;
}

/** One stream that has gone into the chain. A middleware that calls `next` again makes another. */
interface Incoming {
  readonly head: Head;
  readonly tape: Tape;
  /** Set once it has ended successfully. */
  end?: { summary: Partial<LLMResponse>; opaque: boolean };
}

const SUMMARY_FIELDS = ['id', 'model', 'finishReason', 'usage'] as const;

/**
 * Writes a chain's output as a response: the provider's own text up to the first edit, and the encoder's after that.
 */
export class StreamWriter {
  /** Called when there are pieces to take. */
  onReady: (() => void) | undefined;
  /** More frames of the same read are about to go into the chain. */
  hasBufferedFrames = false;
  /** Part of a response could not be parsed. */
  hasUnknownFormat = false;
  #encoder: StreamEncoder | undefined;
  readonly #contentType: string;
  readonly #incoming: Incoming[] = [];
  /** The stream whose frames are being written: the latest one, until an event from another comes out. */
  #current: Incoming;
  #sent: 'nothing' | 'head' | 'text' = 'nothing';
  readonly #holds: () => boolean;
  #hasEvent = false;
  #edited = false;
  #hasOutput = false;
  #ready: Piece[] = [];

  /**
   * Without an encoder, events must come out unchanged. While `holds` is true, nothing is sent before the first event.
   */
  constructor(encoder: StreamEncoder | undefined, holds: () => boolean, contentType: string) {
    this.#current = { head: syntheticHead(contentType), tape: new Tape() };
    this.#encoder = encoder;
    this.#contentType = contentType;
    this.#holds = holds;
  }

  get #holding(): boolean {
    return !this.#hasEvent && this.#holds();
  }

  /** Called when a response begins. */
  open(head: Head): Upstream {
    const incoming: Incoming = { head, tape: new Tape() };
    this.#incoming.push(incoming);
    this.#switchTo(incoming);
    if (!this.#holding) this.#put('');
    return {
      record: (segment) => {
        const events = incoming.tape.record(segment);
        if (incoming !== this.#current) incoming.tape.trim();
        else if (!this.#holding || incoming.tape.isFull) this.#send(incoming.tape.takeSettled());
        return events;
      },
      finish: ({ id, model, finishReason, usage }, opaque) => {
        incoming.end = { summary: { id, model, finishReason, usage: { ...usage } }, opaque };
      },
    };
  }

  /** Starts over with events that come from no stream in the app's format. Earlier failed streams are forgotten. */
  restart(encoder: StreamEncoder): void {
    if (this.#sent !== 'text' || !this.#encoder) this.#encoder = encoder;
    this.#switchTo({ head: syntheticHead(this.#contentType), tape: new Tape() });
  }

  write(event: OutputEvent): void {
    const origin = this.#incoming.length > 1 && this.#incoming.findLast(({ tape }) => tape.awaits(event));
    if (origin && origin !== this.#current) this.#switchTo(origin);
    this.#hasEvent = true;
    this.#hasOutput ||= !isBlank(event);
    const { tape, end } = this.#current;
    if (tape.place(event)) {
      this.#send(tape.takeSettled());
    } else if (this.#encoder && !end?.opaque) {
      this.#edited = true;
      this.#send(tape.takeBeforeAddition());
      this.#putFrames(this.#encoder.add(event));
    } else if (!this.#encoder && !isBlank(event) && this.#incoming.length === 0) {
      throw new TypeError(
        'A middleware cannot yield its own events with `readsOutput: false`, or in a read-only format',
      );
    }
  }

  end(response: LLMResponse): void {
    const { tape, end } = this.#current;
    const encoder = end?.opaque ? undefined : this.#encoder;
    // A middleware may give its whole answer in `done` alone.
    if (encoder && !this.#hasOutput) for (const event of outputEventsOf(response)) this.write(event);
    // If the stream failed, a middleware has caught the error.
    const rest = tape.takeAll().filter(({ failed }) => !failed);
    if (encoder) this.#edited ||= !end || isSummaryEdited(response, end.summary) || rest.some(isEdited);
    this.#send(rest.filter(({ isTrailing }) => !isTrailing));
    if (encoder && this.#edited) this.#putFrames(encoder.end(response));
    this.#send(rest.filter(({ isTrailing }) => isTrailing));
    this.#put('');
  }

  /** Sends everything that is held, so that the app sees how the provider's stream failed. */
  flush(): void {
    this.#send(this.#current.tape.takeAll());
    this.#put('');
  }

  take(): Piece[] {
    const ready = this.#ready;
    this.#ready = [];
    return ready;
  }

  /** Drops the previous stream's frames whose events have not come out of the chain. */
  #switchTo(incoming: Incoming): void {
    this.#edited ||= this.#sent === 'text' || this.#hasOutput;
    if (!this.#holding) this.#send(this.#current.tape.takeBeforeAddition());
    this.#current = incoming;
  }

  #send(segments: Recorded[]): void {
    // A frame that was waiting for an edited one also goes through the encoder, which may omit the block that it opens.
    if (this.#encoder) this.#edited ||= segments.some((segment) => segment.frame && isEdited(segment));
    for (const { text, frame, emitted } of segments) {
      const frames = frame && this.#encoder?.carry(frame, emitted);
      if (frames && this.#edited) this.#putFrames(frames);
      else this.#put(text);
    }
  }

  #putFrames(frames: Frame[]): void {
    for (const frame of frames) this.#put(textOf(frame));
  }

  #put(text: string): void {
    if (this.#sent === 'nothing') {
      this.#ready.push(this.#current.head);
      this.#sent = 'head';
    }
    if (text) {
      const before = typeof this.#ready.at(-1) === 'string' ? this.#ready.pop() : '';
      this.#ready.push(before + text);
      this.#sent = 'text';
    }
    this.onReady?.();
  }
}

function isEdited({ events, emitted }: Recorded): boolean {
  return (
    events.length !== emitted.length ||
    events.some((event, index) => !isSameEvent(event, emitted[index] as OutputEvent))
  );
}

function isSameEvent(a: OutputEvent, b: OutputEvent): boolean {
  if (a.type !== 'tool_call') return a.type === b.type && a.text === b.text;
  return a.type === b.type && a.id === b.id && a.name === b.name && a.argumentsDelta === b.argumentsDelta;
}

/** A field that a middleware has left out is not changed. */
function isSummaryEdited(response: LLMResponse, original: Partial<LLMResponse>): boolean {
  return SUMMARY_FIELDS.some(
    (name) => response[name] !== undefined && !isDeepStrictEqual(response[name], original[name]),
  );
}

function textOf({ event, data }: Frame): string {
  const lines = typeof data === 'string' ? data.replaceAll('\n', '\ndata: ') : JSON.stringify(data);
  return `${event ? `event: ${event}\n` : ''}data: ${lines}\n\n`;
}

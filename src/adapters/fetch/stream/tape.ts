import type { OutputEvent } from '../../../core/model.js';
import type { Frame } from '../../../wire/format.js';
import { isBlank } from '../../../wire/shared/events.js';

/** A segment of the provider's stream. It has no frame if it is a comment, or was not decoded. */
export interface Segment {
  readonly text: string;
  readonly frame?: Frame;
  readonly events: readonly OutputEvent[];
  /** It must not be sent before the next event has passed through the chain. */
  readonly waits?: boolean;
  /** It reports the stream's failure, or follows a segment that did. */
  readonly failed?: boolean;
  /** It follows the answer's last frame, as a gateway's `[DONE]` does, and must still do so after an edit. */
  readonly isTrailing?: boolean;
}

export interface Recorded extends Segment {
  /** The events that came out of the chain in place of `events`. */
  readonly emitted: OutputEvent[];
}

interface Pending {
  readonly original: OutputEvent;
  /** The copy that went into the chain, where a middleware may change it in place. */
  readonly copy: OutputEvent;
  readonly recorded: Recorded;
}

/** A middleware that holds back more frames than this gets its events written into new ones. */
const MAX_BACKLOG = 10_000;

/**
 * Holds the provider's frames while their events are in the chain. It matches each event that comes out to its frame,
 * so that the rest of that frame survives an edit.
 */
export class Tape {
  readonly #segments: Recorded[] = [];
  /** The events that have not come out yet, in order. */
  readonly #pending: Pending[] = [];
  /** Where the last event went. */
  #current: Recorded | undefined;

  /** Returns the events to put into the chain. */
  record({ text, frame, events, waits, failed, isTrailing }: Segment): OutputEvent[] {
    const recorded = { text, frame, events, waits, failed, isTrailing, emitted: [] };
    this.#segments.push(recorded);
    return events.map((original) => {
      const copy = { ...original };
      this.#pending.push({ original, copy, recorded });
      return copy;
    });
  }

  get isFull(): boolean {
    return this.#segments.length > MAX_BACKLOG;
  }

  /** Whether this exact event object went into the chain from here, and has not come out yet. */
  awaits(event: OutputEvent): boolean {
    return this.#pending.some(({ copy }) => copy === event);
  }

  /** Forgets the oldest frames of a stream that is not being written. */
  trim(): void {
    this.#takeUntil((_, index) => index >= this.#segments.length - MAX_BACKLOG);
  }

  /** Puts the event in its frame. Earlier pending events count as dropped. Returns false if it matches no frame. */
  place(event: OutputEvent): boolean {
    const index = this.#indexFor(event);
    const recorded = this.#pending[index]?.recorded ?? this.#openFrameFor(event);
    if (!recorded) return false;
    this.#pending.splice(0, index + 1);
    recorded.emitted.push({ ...event });
    this.#current = recorded;
    return true;
  }

  /** Takes the frames that no later event can change. */
  takeSettled(): Recorded[] {
    const current = this.#current ? this.#segments.indexOf(this.#current) : -1;
    const overflow = this.#segments.length - MAX_BACKLOG;
    const open = this.#pending[0]?.recorded;
    return this.#takeUntil((each, index) => index >= Math.max(current, overflow) && (each.waits || each === open));
  }

  /**
   * Takes the frames that belong before an event that a middleware adds now. Frames that would close the block stay.
   */
  takeBeforeAddition(): Recorded[] {
    const current = this.#current ? this.#segments.indexOf(this.#current) : -1;
    return this.#takeUntil(({ waits, events }, index) => index > current && (waits || events.length > 0));
  }

  takeAll(): Recorded[] {
    return this.#takeUntil(() => false);
  }

  #takeUntil(stays: (recorded: Recorded, index: number) => boolean | undefined): Recorded[] {
    const count = this.#segments.findIndex(stays);
    const taken = this.#segments.splice(0, count < 0 ? this.#segments.length : count);
    for (const recorded of taken) {
      if (recorded === this.#current) this.#current = undefined;
      while (this.#pending[0]?.recorded === recorded) this.#pending.shift();
    }
    return taken;
  }

  /** Finds the same event object, or else the oldest of its kind, which we assume that a middleware replaced. */
  #indexFor(event: OutputEvent): number {
    const pending = this.#pending;
    const same = pending.findIndex(({ copy, original }) => copy === event && original.type === event.type);
    if (same >= 0) return same;
    const ofCall =
      'id' in event ? pending.findIndex(({ original }) => 'id' in original && original.id === event.id) : -1;
    return ofCall >= 0 ? ofCall : pending.findIndex(({ original }) => isSameKind(original, event));
  }

  /** A frame that is still waiting for some of its events accepts more events of a kind that it had. */
  #openFrameFor(event: OutputEvent): Recorded | undefined {
    const current = this.#current;
    const isOpen = current && this.#pending[0]?.recorded === current;
    return isOpen && current.events.some((original) => isSameKind(original, event)) ? current : undefined;
  }
}

function isSameKind(a: OutputEvent, b: OutputEvent): boolean {
  return a.type === b.type && isBlank(a) === isBlank(b);
}

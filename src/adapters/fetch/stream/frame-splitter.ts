import { MAX_FRAME_CHARACTERS } from '../limits.js';

/** A carriage return at the very end may be half of a line ending, so it waits for what follows. */
const BLANK_LINE = /(?:\r\n|\n|\r(?=[^\n])){2}/g;
const LONGEST_PARTIAL_MATCH = 3;

/** Splits an event stream into the text of each frame. Concatenating the pieces gives back the stream. */
export class FrameSplitter {
  /** The part that has already been searched, so that a long frame is not searched again on every read. */
  #begun = '';
  #tail = '';

  /** Whether a frame has begun and not ended. */
  get isInFrame(): boolean {
    return this.#begun !== '' || this.#tail !== '';
  }

  push(text: string): string[] {
    const window = this.#tail + text;
    const frames: string[] = [];
    let start = 0;
    for (const { index, 0: blankLine } of window.matchAll(BLANK_LINE)) {
      frames.push(this.#begun + window.slice(start, index + blankLine.length));
      this.#begun = '';
      start = index + blankLine.length;
    }
    const searched = Math.max(start, window.length - LONGEST_PARTIAL_MATCH);
    this.#begun += window.slice(start, searched);
    this.#tail = window.slice(searched);
    if (this.#begun.length > MAX_FRAME_CHARACTERS) frames.push(this.rest());
    return frames;
  }

  /** Removes and returns the text that has no blank line after it yet. */
  rest(): string {
    const rest = this.#begun + this.#tail;
    this.#begun = this.#tail = '';
    return rest;
  }
}

const PIECES_PER_RUN = 512;

/** Text that grows in small pieces. With `+=`, each piece would stay on the heap as two separate objects. */
export class TextBuffer {
  #runs = '';
  readonly #pieces: string[] = [];

  append(piece: string): void {
    if (this.#pieces.push(piece) >= PIECES_PER_RUN) this.#runs += this.#pieces.splice(0).join('');
  }

  toString(): string {
    return this.#runs + this.#pieces.join('');
  }
}

/** The two lengths that a message begins with, and their checksum. */
export const PRELUDE = 12;

/** The protocol allows 24 MB of payload and 128 kB of headers. */
const MAX_MESSAGE_BYTES = 32 * 2 ** 20;

/** Splits AWS's event stream into messages by their lengths. Concatenating the pieces gives back the stream. */
export class MessageSplitter {
  #chunks: Uint8Array[] = [];
  #size = 0;
  #needed = PRELUDE;

  /**
   * Call with undefined at the end. Bytes that are not a valid message are returned as one piece, with all that
   * follows.
   */
  push(chunk: Uint8Array | undefined): Buffer[] {
    if (chunk) this.#chunks.push(chunk);
    this.#size += chunk?.length ?? 0;
    if (chunk && this.#size < this.#needed) return [];
    const messages: Buffer[] = [];
    let rest = Buffer.concat(this.#chunks);
    while (rest.length > 0) {
      const stated = rest.length < PRELUDE ? PRELUDE : rest.readUInt32BE(0);
      this.#needed = stated < PRELUDE || stated > MAX_MESSAGE_BYTES ? rest.length : stated;
      if (chunk && rest.length < this.#needed) break;
      messages.push(rest.subarray(0, this.#needed));
      rest = rest.subarray(this.#needed);
      this.#needed = PRELUDE;
    }
    this.#chunks = [rest];
    this.#size = rest.length;
    return messages;
  }
}

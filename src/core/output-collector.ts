import type { LLMResponse, OtherOutput, OtherPiece, OutputEvent } from './model.js';
import { parseKeepingSource } from './util/json-source.js';
import { parseJson } from './util/text.js';

/** Several times what any model writes in one answer. It keeps an endless stream from filling the heap. */
const MAX_COLLECTED_CHARACTERS = 2_000_000;

const MAX_OTHER_BLOCKS = 1000;

/** The fields whose text is streamed in pieces. */
const GROWING = ['text', 'refusal', 'input', 'arguments', 'partial_json'];

/** Accumulates a stream's events into its final response. */
export class OutputCollector {
  readonly #content = new TextBuffer();
  readonly #reasoning = new TextBuffer();
  readonly #toolCalls = new Map<string, { name: string; json: TextBuffer }>();
  readonly #other = new Map<unknown, OtherOutput>();
  #characters = 0;

  add(event: OutputEvent): void {
    const text = event.type === 'tool_call' ? event.argumentsDelta : event.text;
    this.#characters += text.length;
    if (this.#characters > MAX_COLLECTED_CHARACTERS) return;
    if (event.type === 'tool_call') {
      const call = this.#toolCalls.get(event.id) ?? { name: event.name, json: new TextBuffer() };
      this.#toolCalls.set(event.id, call);
      call.json.add(text);
    } else {
      (event.type === 'text' ? this.#content : this.#reasoning).add(text);
    }
  }

  addOther({ key, ...piece }: OtherPiece): void {
    const id = key === undefined ? piece : `${piece.choice} ${key}`;
    const block = this.#other.get(id)?.block;
    if (!block) {
      const isStart = key === undefined || piece.block.type !== undefined;
      if (!isStart || this.#other.size >= MAX_OTHER_BLOCKS) return;
      const textBefore = this.#content.text().length;
      this.#other.set(id, { ...piece, ...(textBefore > 0 && { textBefore }), block: { ...piece.block } });
      return;
    }
    for (const field of GROWING) {
      const text = piece.block[field];
      if (typeof text !== 'string') continue;
      this.#characters += text.length;
      if (this.#characters <= MAX_COLLECTED_CHARACTERS) block[field] = `${block[field] ?? ''}${text}`;
    }
  }

  /** The output so far, merged with the other response fields in `rest`. */
  response(rest: Partial<LLMResponse> = {}): LLMResponse {
    const reasoning = this.#reasoning.text();
    return {
      content: this.#content.text() || null,
      toolCalls: [...this.#toolCalls].map(([id, { name, json }]) => ({
        id,
        name,
        arguments: parseJson(json.text() || '{}', parseKeepingSource),
      })),
      ...(reasoning && { reasoning }),
      ...rest,
      metadata: {
        ...rest.metadata,
        ...(this.#other.size > 0 && { otherOutput: [...this.#other.values()] }),
        ...(this.#characters > MAX_COLLECTED_CHARACTERS && { truncated: true }),
      },
    };
  }
}

/** Joins pieces in batches, because `+=` would keep a rope node of about 32 bytes for every piece. */
class TextBuffer {
  #joined = '';
  #recent: string[] = [];

  add(piece: string): void {
    if (this.#recent.push(piece) === 1024) this.text();
  }

  text(): string {
    this.#joined += this.#recent.join('');
    this.#recent = [];
    return this.#joined;
  }
}

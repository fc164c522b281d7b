/* Small numbers that stand for messages and parts, so that long histories compare quickly. */
import { compactJson } from './json-text.js';
import { cutAt } from './messages.js';
import type { Message, Part } from './types.js';

/** A text that is cut to fit keeps at least this much of its start. */
const KEPT_CHARACTERS = 32;

export class Keys {
  readonly #numbers = new Map<string, number>();
  readonly #exact = new Map<Message, number>();
  readonly #loose = new Map<Message, number>();
  readonly #withoutIds = new Map<Message, number>();
  readonly #parts = new Map<Part, number>();

  /** Equal for messages with the same content. */
  readonly exact = (message: Message): number => this.#ofMessage(this.#exact, message, ({ text, id }) => [text, id]);

  /** Equal also if the ids of their tool calls differ. */
  readonly withoutIds = (message: Message): number => this.#ofMessage(this.#withoutIds, message, ({ text }) => text);

  /** Equal also for two copies of a message that were cut at different places. */
  readonly loose = (message: Message): number =>
    this.#ofMessage(this.#loose, message, ({ text, id }) => [startOf(text), id]);

  /** Equal for a part of an answer and for that part as an SDK sends it back, with other white space or another id. */
  readonly ofAnswerPart = (part: Part): number => {
    const key =
      this.#parts.get(part) ??
      this.#numberOf(
        `${part.type} ${part.name} ${part.type === 'call' ? compactJson(part.text || '{}') : part.text.trim()}`,
      );
    this.#parts.set(part, key);
    return key;
  };

  #ofMessage(known: Map<Message, number>, message: Message, identityOf: (part: Part) => unknown): number {
    let key = known.get(message);
    if (key === undefined) {
      const parts = message.parts.map((part) => [identityOf(part), part.type, part.name, part.isError]);
      key = this.#numberOf(JSON.stringify([message.role, message.name, parts]));
      known.set(message, key);
    }
    return key;
  }

  #numberOf(text: string): number {
    const number = this.#numbers.get(text) ?? this.#numbers.size;
    this.#numbers.set(text, number);
    return number;
  }
}

function startOf(text: string): string {
  const cut = cutAt(text);
  return text.slice(0, cut < 0 ? KEPT_CHARACTERS : Math.min(cut, KEPT_CHARACTERS));
}

export const isCut = ({ parts }: Message): boolean => parts.some((part) => part.isCut);

/** Whether two parts may be the same text, of which at least one was cut. */
export function isSameButCut(a: Part, b: Part): boolean {
  const cuts = [a, b].flatMap((part) => (part.isCut ? cutAt(part.text) : []));
  return cuts.length > 0 && a.text.slice(0, Math.min(...cuts)) === b.text.slice(0, Math.min(...cuts));
}

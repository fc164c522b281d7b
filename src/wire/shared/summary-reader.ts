import type { Failure, Frame, FrameReading, JsonObject, ResponseSummary, StreamReader } from '../format.js';
import { asText, isObject, withoutNulls } from './json.js';

/** The part of a stream reader that remembers what has been reported. */
export abstract class SummaryReader implements StreamReader {
  state: StreamReader['state'] = 'open';
  failure: Failure | undefined;
  protected id: string | undefined;
  protected model: string | undefined;
  protected serviceTier: string | undefined;
  /** Kept in the provider's own shape, because a neutral count can be a sum of fields from different frames. */
  protected usage: JsonObject = {};
  readonly #finishes = new Map<number, string | undefined>();

  abstract read(frame: Frame): FrameReading;
  abstract summary(): ResponseSummary;

  protected identify(id: unknown, model: unknown, serviceTier?: unknown): void {
    this.id = asText(id) ?? this.id;
    this.model = asText(model) ?? this.model;
    this.serviceTier = asText(serviceTier) ?? this.serviceTier;
  }

  /** Usage is a running total: the last value of each field wins, and null changes nothing. */
  protected count(usage: unknown): void {
    if (isObject(usage)) this.usage = { ...this.usage, ...withoutNulls(usage) };
  }

  /** Records a choice and its finish reason, if any. The answer is complete when every choice has one. */
  protected follow(choice: number, word: string | undefined): void {
    if (word === undefined && this.#finishes.has(choice)) return;
    this.#finishes.set(choice, word);
    this.state = [...this.#finishes.values()].includes(undefined) ? 'open' : 'complete';
  }

  protected finishOf(choice: number): string | undefined {
    return this.#finishes.get(choice);
  }

  protected reported(): { id?: string; model?: string; serviceTier?: string; finishReasons: string[] } {
    const finishReasons = [...this.#finishes].sort(([a], [b]) => a - b).flatMap(([, word]) => word ?? []);
    return { id: this.id, model: this.model, serviceTier: this.serviceTier, finishReasons };
  }
}

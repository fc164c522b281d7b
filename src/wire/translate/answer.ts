/* Converts a fallback target's answer so that the app's own provider will accept it in the next request. */
import type { LLMResponse, OtherOutput, OutputEvent } from '../../core/model.js';
import { madeUpId } from '../shared/events.js';
import { asText } from '../shared/json.js';
import type { ChatFormat } from './plain.js';
import { callIdFor } from './turns.js';
import type { Translation } from './write.js';

type ToolCallEvent = Extract<OutputEvent, { type: 'tool_call' }>;

const NEUTRAL = ['stop', 'length', 'tool_calls', 'content_filter'];

/** Reasoning is left out, since the app would send it on to a provider that did not sign it. */
export class AnswerTranslator {
  readonly #format: ChatFormat;
  readonly #translation: Translation;
  readonly #ids = new Map<string, string>();
  /**
   * Text that is held back because it may start a stop sequence, or because it is all blank so far, which Anthropic
   * rejects.
   */
  #held = '';
  #text = '';
  readonly #begun = new Set<string>();
  /** The latest call, as long as it has no arguments. Anthropic streams no arguments for a tool that takes none. */
  #bare: ToolCallEvent | undefined;
  #isStopped = false;

  constructor(format: ChatFormat, translation: Translation) {
    this.#format = format;
    this.#translation = translation;
  }

  event(event: OutputEvent): OutputEvent[] {
    if (this.#isStopped || event.type === 'reasoning') return [];
    if (event.type === 'tool_call') {
      const piece = { ...event, ...this.#callOf(event) };
      const isNew = !this.#begun.has(piece.id);
      const before = [...(isNew ? this.#endCall() : []), ...this.#release(0)];
      this.#begun.add(piece.id);
      if (isNew) this.#bare = piece;
      if (piece.argumentsDelta && this.#bare?.id === piece.id) this.#bare = undefined;
      return [...before, piece];
    }
    const { stops } = this.#translation;
    this.#held += event.text;
    const stopAt = Math.min(...stops.map((stop) => this.#held.indexOf(stop)).filter((at) => at >= 0));
    this.#isStopped = stopAt < Infinity;
    if (this.#isStopped) this.#held = this.#held.slice(0, stopAt);
    const keep = this.#isStopped ? 0 : Math.max(0, ...stops.map(({ length }) => length - 1));
    return [...this.#endCall(), ...this.#release(keep)];
  }

  /** Returns the last events and the response. For a non-streamed answer, pass its text through `event` first. */
  end(
    { toolCalls, finishReason, usage, model, metadata }: LLMResponse,
    isUsable: boolean,
  ): [OutputEvent[], LLMResponse] {
    const refusal = asText(
      ((metadata.otherOutput ?? []) as OtherOutput[]).find(({ block }) => block.refusal)?.block.refusal,
    );
    if (refusal) this.#held += refusal;
    const events = [...this.#endCall(), ...this.#release(0)];
    const calls = this.#isStopped
      ? []
      : toolCalls.map((call) => ({ ...this.#callOf(call), arguments: call.arguments || {} }));
    const known = NEUTRAL.find((reason) => reason === finishReason && !refusal);
    const reason = this.#isStopped ? 'stop' : (known ?? (isUsable ? 'stop' : 'content_filter'));
    return [
      events,
      { content: this.#text || null, toolCalls: calls, finishReason: reason, usage, model, metadata: {} },
    ];
  }

  #endCall(): OutputEvent[] {
    const bare = this.#bare;
    this.#bare = undefined;
    return bare ? [{ ...bare, argumentsDelta: '{}' }] : [];
  }

  #release(keep: number): OutputEvent[] {
    // Never release half of a surrogate pair.
    const text = this.#held.slice(0, Math.max(0, this.#held.length - keep)).replace(/[\ud800-\udbff]$/, '');
    if (this.#text ? !text : !text.trim()) return [];
    this.#held = this.#held.slice(text.length);
    this.#text += text;
    return [{ type: 'text', text }];
  }

  #callOf({ id, name }: { id: string; name: string }) {
    const own = this.#ids.get(id) ?? callIdFor(this.#format, this.#ids.size, madeUpId(''));
    this.#ids.set(id, own);
    return { id: own, name: this.#translation.toolNames.get(name) ?? name };
  }
}

import type { OutputEvent } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObject, asObjects, asText } from '../../shared/json.js';
import { argumentsText } from '../../shared/tool-arguments.js';
import { ChoicesReader } from '../openai-common/choices.js';
import { contentOf, reasoningOf } from './response.js';

export interface StreamedCall {
  id: string;
  name: string;
  /** False for the call of a custom tool, which has no neutral type. */
  isFunction: boolean;
}

/** Tracks which call each piece belongs to. Only a call's first piece has its id and name. */
export class CallTracker {
  readonly #byIndex = new Map<unknown, StreamedCall>();
  #count = 0;

  callOf(piece: JsonObject): StreamedCall {
    const id = asText(piece.id);
    const name = asText(asObject(piece.function).name);
    let call = this.#byIndex.get(piece.index);
    // Ollama gives all calls one index and Gemini gives none, so a new id is a new call whatever the index.
    if (!call || (id ? id !== call.id : name && piece.index === undefined)) {
      call = { id: id ?? `call_${this.#count}`, name: '', isFunction: piece.custom === undefined };
      this.#byIndex.set(piece.index, call);
      this.#count++;
    }
    if (name) call.name = name;
    return call;
  }
}

/** Whether a delta has anything other than its role and empty values. */
export function isOutput(delta: JsonObject): boolean {
  for (const field in delta) {
    const value = delta[field];
    if (field !== 'role' && value && !(Array.isArray(value) && value.length === 0)) return true;
  }
  return false;
}

export class ChatReader extends ChoicesReader {
  readonly #calls = new CallTracker();

  protected eventsOf(choice: JsonObject): OutputEvent[] {
    const delta = asObject(choice.delta);
    const events: OutputEvent[] = [];
    const reasoning = reasoningOf(delta);
    const text = contentOf(delta);
    if (reasoning) events.push({ type: 'reasoning', text: reasoning });
    if (text) events.push({ type: 'text', text });
    for (const piece of asObjects(delta.tool_calls)) {
      const { id, name, isFunction } = this.#calls.callOf(piece);
      const argumentsDelta = argumentsText(asObject(piece.function).arguments ?? '');
      if (isFunction) events.push({ type: 'tool_call', id, name, argumentsDelta });
    }
    return events;
  }

  protected hasOutput(choice: JsonObject): boolean {
    return isOutput(asObject(choice.delta));
  }
}

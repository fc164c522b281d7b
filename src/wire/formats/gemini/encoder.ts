import type { LLMResponse, OutputEvent } from '../../../core/model.js';
import type { Frame, JsonObject, StreamEncoder, WireRequest } from '../../format.js';
import { usageChanged } from '../../shared/answer.js';
import { editText, replaceInOrder } from '../../shared/blocks.js';
import { isBlank, joinText } from '../../shared/events.js';
import { asObjects, asText, defined, isObject, omit, sameJson } from '../../shared/json.js';
import { parseArguments } from '../../shared/tool-arguments.js';
import { PARTS } from './parts.js';
import { ContentReader } from './reader.js';
import {
  blankBody,
  blockReasonOf,
  conclude,
  indexOf,
  partsIn,
  placeholderSignature,
  withEditedParts,
  withParts,
} from './response.js';

interface PendingCall {
  name: string;
  text: string;
}

const isCall = (part: JsonObject) => PARTS.kindOf(part) === 'tool_call';

export class ContentEncoder implements StreamEncoder {
  readonly #reader = new ContentReader();
  /** Gemini sends a call whole, so its pieces are buffered here until they form a JSON object. */
  readonly #pending = new Map<string, PendingCall>();
  /** The original part of each call, kept because its event may leave the chain later than its frame. */
  readonly #originals = new Map<string, JsonObject | undefined>();
  /** The signature of the turn's first call. It goes on whichever call is sent first. */
  #signature: unknown;
  readonly #standIn: string | undefined;
  #sentCall = false;
  #head: JsonObject;
  #ending: { chunk: JsonObject; candidate: JsonObject } | undefined;

  constructor({ url }: WireRequest) {
    this.#head = blankBody(url);
    this.#standIn = placeholderSignature(url);
  }

  carry(frame: Frame, events: OutputEvent[]): Frame[] {
    const chunk = frame.data;
    const read = this.#reader.read(frame).events;
    if (!isObject(chunk) || chunk.error) return [frame];
    this.#head = { ...this.#head, ...defined({ modelVersion: chunk.modelVersion, responseId: chunk.responseId }) };
    const candidates = asObjects(chunk.candidates);
    const first = candidates.find((candidate) => indexOf(candidate) === 0);
    if (!first) {
      if (candidates.length > 0 || !(this.#ending || blockReasonOf(chunk))) {
        return [frame, ...events.flatMap((event) => this.add(event))];
      }
      this.#ending = {
        chunk: { ...this.#ending?.chunk, ...chunk },
        candidate: this.#ending?.candidate ?? { index: 0 },
      };
      return [];
    }

    const before = partsIn(first);
    const parts = this.#edit(before, read, events);
    const edited = sameJson(parts, before) ? first : withEditedParts(first, parts);
    const sent = (candidate: JsonObject) => [
      { ...frame, data: { ...chunk, candidates: candidates.map((other) => (other === first ? candidate : other)) } },
    ];
    if (!asText(first.finishReason)) {
      const emptied = parts.length === 0 && before.length > 0 && candidates.length === 1;
      return emptied && sameJson(omit(first, 'content', 'index'), {}) ? [] : sent(edited);
    }
    // Send the output now and the finish later, so that anything a middleware adds comes between them.
    const hasOutput = candidates.length > 1 || parts.some((part) => part.text !== '');
    const { content, index, ...closing } = edited;
    const candidate = hasOutput ? withParts(defined({ ...closing, index }), []) : edited;
    this.#ending = { chunk: omit(chunk, 'candidates'), candidate };
    return hasOutput ? sent(defined({ content, index })) : [];
  }

  add(event: OutputEvent): Frame[] {
    return isBlank(event) ? [] : this.#framesOf(this.#edit([], [], [event]));
  }

  end(response: LLMResponse): Frame[] {
    const { chunk, candidate } = this.#ending ?? { chunk: this.#head, candidate: { index: 0 } };
    const unchanged = this.#ending && !usageChanged(response.usage, this.#reader.summary().usage);
    const last = conclude(chunk, candidate, unchanged ? { ...response, usage: undefined } : response);
    return [...this.#framesOf(this.#takeCalls(true)), { data: last }];
  }

  #framesOf(parts: JsonObject[]): Frame[] {
    return parts.length > 0 ? [{ data: { candidates: [withParts({ index: 0 }, parts)], ...this.#head } }] : [];
  }

  #edit(before: JsonObject[], read: OutputEvent[], events: OutputEvent[]): JsonObject[] {
    const reasoned = editText(before, 'reasoning', joinText(events, 'reasoning'), PARTS);
    const parts = editText(reasoned, 'text', joinText(events, 'text'), PARTS);
    const originals = before.filter(isCall);
    const readIds = read.flatMap((event) => (event.type === 'tool_call' ? event.id : []));
    for (const [position, id] of readIds.entries()) this.#originals.set(id, originals[position]);
    this.#signature ??= originals[0]?.thoughtSignature;
    for (const event of events) {
      if (event.type !== 'tool_call') continue;
      const call = this.#pending.get(event.id) ?? { name: event.name, text: '' };
      call.text += event.argumentsDelta;
      this.#pending.set(event.id, call);
    }
    return replaceInOrder(parts, isCall, this.#takeCalls(false));
  }

  /** The calls that can be sent, in the order in which they began. */
  #takeCalls(atEnd: boolean): JsonObject[] {
    const parts: JsonObject[] = [];
    for (const [id, { name, text }] of this.#pending) {
      if (!atEnd && !(text.trimEnd().endsWith('}') && isObject(parseArguments(text)))) break;
      this.#pending.delete(id);
      const part = PARTS.withCall({ id, name, arguments: text }, this.#originals.get(id));
      const thoughtSignature = part.thoughtSignature ?? this.#signature ?? this.#standIn;
      parts.push(this.#sentCall ? part : defined({ ...part, thoughtSignature }));
      this.#sentCall = true;
    }
    return parts;
  }
}

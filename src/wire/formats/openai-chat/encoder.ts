import type { LLMResponse, OutputEvent } from '../../../core/model.js';
import type { Frame, JsonObject, StreamEncoder, WireRequest } from '../../format.js';
import { finishReasonFor, nowInSeconds, usageChanged } from '../../shared/answer.js';
import { isBlank, joinText, madeUpId, type ToolCallEvent } from '../../shared/events.js';
import { asCount, asObject, asObjects, asText, defined, isObject, omit } from '../../shared/json.js';
import { failureOf, indexOf } from '../openai-common/choices.js';
import { COMPLETION_USAGE, DONE, decodeUsage, encodeUsage, FINISH_REASONS, modelOf } from '../openai-common/common.js';
import { CallTracker, isOutput } from './reader.js';
import { contentOf, contentWith, reasoningOf, withReasoning } from './response.js';

export class ChatEncoder implements StreamEncoder {
  readonly #wantsUsage: boolean;
  readonly #tracker = new CallTracker();
  /** The index of each call that has been written, by its id. */
  readonly #indices = new Map<string, number>();
  /** The first piece of each unwritten call, kept because its event may leave the chain later than its frame. */
  readonly #openings = new Map<string, JsonObject>();
  #firstIndex = 0;
  #hadCalls = false;
  #hasRole = false;
  /** The fields that every chunk repeats. */
  #head: JsonObject;
  #finish: { chunk: JsonObject; choice: JsonObject } | undefined;
  #usageChunk: JsonObject | undefined;
  #usage: unknown;

  constructor(request: WireRequest) {
    this.#wantsUsage = asObject(request.body.stream_options).include_usage === true;
    const model = modelOf(request) ?? '';
    this.#head = { id: madeUpId('chatcmpl-'), object: 'chat.completion.chunk', created: nowInSeconds(), model };
  }

  carry(frame: Frame, events: OutputEvent[]): Frame[] {
    const chunk = frame.data;
    if (!isObject(chunk)) return chunk === DONE ? [] : [frame];
    const choices = asObjects(chunk.choices);
    if (frame.event === 'error' || failureOf(chunk, choices)) return [frame];
    if (asText(chunk.id))
      this.#head = { id: chunk.id, object: chunk.object, created: chunk.created, model: chunk.model };
    const usage = chunk.usage ?? asObject(chunk.x_groq).usage;
    this.#usage = usage ?? this.#usage;
    const first = choices.find((choice) => indexOf(choice) === 0);
    if (!first) {
      if (choices.length > 0 || !isObject(usage)) return [frame, ...events.flatMap((event) => this.add(event))];
      this.#usageChunk = chunk;
      return [];
    }

    const choice = this.#edit(first, events);
    const withFirst = (edited: JsonObject) => choices.map((other) => (other === first ? edited : other));
    const hasOutput = choices.length > 1 || isOutput(asObject(choice.delta));
    if (asText(first.finish_reason)) {
      const closing = hasOutput ? { index: 0, delta: {}, finish_reason: first.finish_reason } : choice;
      this.#finish = { chunk, choice: closing };
      if (!hasOutput) return [];
      const open = withFirst(this.#withRole({ ...choice, finish_reason: null }));
      return [{ ...frame, data: { ...omit(chunk, 'usage'), choices: open } }];
    }
    if (isObject(usage) && this.#finish && !hasOutput) {
      // OpenRouter's usage chunk has an empty choice.
      this.#usageChunk = chunk;
      return [];
    }
    const emptied = !hasOutput && isOutput(asObject(first.delta)) && !usage && !asObject(first.delta).role;
    return emptied ? [] : [{ ...frame, data: { ...chunk, choices: withFirst(this.#withRole(choice)) } }];
  }

  add(event: OutputEvent): Frame[] {
    if (isBlank(event)) return [];
    const choice = this.#edit({ index: 0, delta: {}, logprobs: null, finish_reason: null }, [event]);
    return [{ data: { ...this.#head, choices: [this.#withRole(choice)] } }];
  }

  end({ id, model, usage, finishReason }: LLMResponse): Frame[] {
    const { chunk, choice } = this.#finish ?? { chunk: this.#head, choice: { index: 0, delta: {}, logprobs: null } };
    const wanted = finishReason ?? FINISH_REASONS.read(asText(choice.finish_reason));
    const reason = finishReasonFor(wanted, this.#hadCalls, this.#indices.size > 0);
    const closing = this.#withRole({ ...choice, finish_reason: FINISH_REASONS.write(reason, choice.finish_reason) });
    const chunks: JsonObject[] = [{ ...chunk, choices: [closing] }];
    if (this.#usageChunk) chunks.push(this.#usageChunk);
    if (usageChanged(usage, decodeUsage(this.#usage, COMPLETION_USAGE))) {
      // An app that did not ask for usage may not expect a chunk without choices.
      if (this.#wantsUsage && !this.#usageChunk) chunks.push({ ...this.#head, choices: [] });
      const recounted = encodeUsage(usage, COMPLETION_USAGE, this.#usage);
      if (this.#wantsUsage || this.#usage) chunks.push({ ...chunks.pop(), usage: recounted });
    }
    return [...chunks.map((data) => ({ data: { ...data, ...defined({ id, model }) } })), { data: DONE }];
  }

  /** The SDK's helper refuses an answer in which no delta had a role. */
  #withRole(choice: JsonObject): JsonObject {
    if (this.#hasRole || !isObject(choice.delta)) return choice;
    this.#hasRole = true;
    return { ...choice, delta: { role: 'assistant', ...choice.delta } };
  }

  #edit(original: JsonObject, events: OutputEvent[]): JsonObject {
    if (!isObject(original.delta) && events.length === 0) return original;
    const choice = { ...original };
    let delta = { ...asObject(original.delta) };
    const text = joinText(events, 'text');
    if (text !== (contentOf(delta) ?? '')) {
      delta.content = contentWith(delta, text);
      if (choice.logprobs) choice.logprobs = null;
    }
    const reasoning = joinText(events, 'reasoning') || undefined;
    if (reasoning !== reasoningOf(delta)) delta = withReasoning(delta, reasoning);
    const originals = asObjects(delta.tool_calls);
    const calls = events.filter((event) => event.type === 'tool_call');
    if (originals.length > 0 || calls.length > 0) {
      const pieces = this.#pieces(originals, calls);
      delta = defined({ ...delta, tool_calls: pieces.length > 0 ? pieces : undefined });
    }
    return { ...choice, delta };
  }

  #pieces(originals: JsonObject[], events: ToolCallEvent[]): JsonObject[] {
    if (originals.length > 0 && !this.#hadCalls) {
      this.#hadCalls = true;
      // Some gateways number calls from 1, and the app may already have seen that in unedited bytes.
      if (this.#indices.size === 0) this.#firstIndex = asCount(originals[0]?.index) ?? 0;
    }
    const sources = originals.map((piece) => ({ piece, ...this.#tracker.callOf(piece) }));
    for (const { id, piece } of sources) if (asText(piece.id) && !this.#indices.has(id)) this.#openings.set(id, piece);
    const renamed = sources.filter(({ id, isFunction }) => isFunction && !events.some((event) => event.id === id));
    const pieces = events.map(({ id, name, argumentsDelta }): JsonObject => {
      const own = sources.find((source) => source.id === id)?.piece;
      const piece = this.#openings.get(id) ?? own ?? renamed.shift()?.piece ?? {};
      this.#openings.delete(id);
      const called = { ...asObject(piece.function), arguments: argumentsDelta };
      const names = !this.#indices.has(id) || asText(asObject(piece.function).name);
      const index = this.#indexOf(id);
      if (names) return { ...piece, index, id, type: 'function', function: { ...called, name } };
      return { ...piece, index, ...(asText(piece.id) && { id }), function: called };
    });
    const custom = sources.filter(({ isFunction }) => !isFunction);
    return [...pieces, ...custom.map(({ piece, id }) => ({ ...piece, index: this.#indexOf(id) }))];
  }

  #indexOf(id: string): number {
    const index = this.#indices.get(id) ?? this.#firstIndex + this.#indices.size;
    this.#indices.set(id, index);
    return index;
  }
}

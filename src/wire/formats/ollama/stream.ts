import type { LLMResponse, OutputEvent } from '../../../core/model.js';
import { failureIn } from '../../failure.js';
import type { Frame, FrameReading, JsonObject, ResponseSummary, StreamEncoder, WireRequest } from '../../format.js';
import { summarize } from '../../shared/answer.js';
import { joinText } from '../../shared/events.js';
import { asObject, asObjects, isObject } from '../../shared/json.js';
import { SummaryReader } from '../../shared/summary-reader.js';
import { argumentsText, isWholeArguments } from '../../shared/tool-arguments.js';
import { decodeCall, encodeCall } from './messages.js';
import { blankLine, outputIn, reportIn, withEnding, withOutput } from './response.js';

export class LineReader extends SummaryReader {
  #callCount = 0;
  #last: JsonObject = {};

  read({ data }: Frame): FrameReading {
    if (!isObject(data)) return { events: [] };
    const { content, reasoning, toolCalls } = outputIn(data, this.#callCount);
    const events: OutputEvent[] = [];
    if (reasoning) events.push({ type: 'reasoning', text: reasoning });
    if (content) events.push({ type: 'text', text: content });
    for (const { id, name, arguments: input } of toolCalls) {
      events.push({ type: 'tool_call', id, name, argumentsDelta: argumentsText(input) });
    }
    this.#callCount += toolCalls.length;
    this.#last = data;
    this.failure ??= failureIn(data);
    if (data.done) this.state = 'closed';
    return { events, waits: data.done === true };
  }

  summary(): ResponseSummary {
    return summarize(reportIn(this.#last, this.#callCount > 0));
  }
}

/** A tool call is sent whole, in the line in which its arguments end. */
export class LineEncoder implements StreamEncoder {
  #blank: JsonObject;
  #last: JsonObject | undefined;
  /** The provider's calls, by id. */
  readonly #originals = new Map<string, JsonObject>();
  readonly #unfinished = new Map<string, { id: string; name: string; arguments: string }>();

  constructor(request: WireRequest) {
    this.#blank = blankLine(request);
  }

  carry(frame: Frame, events: OutputEvent[]): Frame[] {
    const line = frame.data;
    if (!isObject(line) || line.error) return [frame];
    for (const call of asObjects(asObject(line.message).tool_calls)) {
      this.#originals.set(decodeCall(call, this.#originals.size).id, call);
    }
    this.#blank = { ...this.#blank, model: line.model, created_at: line.created_at };
    if (line.done) this.#last = line;
    return this.#lineOf(line.done ? this.#blank : line, events);
  }

  add(event: OutputEvent): Frame[] {
    return this.#lineOf(this.#blank, [event]);
  }

  end(response: LLMResponse): Frame[] {
    const calls = this.#takeCalls(() => true);
    const rest = calls.length > 0 ? [{ data: withOutput(this.#blank, '', undefined, calls) }] : [];
    return [...rest, { data: withEnding(withOutput(this.#last ?? this.#blank, '', undefined, []), response) }];
  }

  #lineOf(line: JsonObject, events: OutputEvent[]): Frame[] {
    for (const event of events) {
      if (event.type !== 'tool_call') continue;
      const before = this.#unfinished.get(event.id)?.arguments ?? '';
      this.#unfinished.set(event.id, { id: event.id, name: event.name, arguments: before + event.argumentsDelta });
    }
    const [text, thinking] = [joinText(events, 'text'), joinText(events, 'reasoning')];
    const calls = this.#takeCalls(isWholeArguments);
    return text || thinking || calls.length > 0 ? [{ data: withOutput(line, text, thinking, calls) }] : [];
  }

  #takeCalls(isReady: (text: string) => boolean): JsonObject[] {
    const ready = [...this.#unfinished.values()].filter((call) => isReady(call.arguments));
    for (const { id } of ready) this.#unfinished.delete(id);
    return ready.map((call) => encodeCall(call, this.#originals.get(call.id)));
  }
}

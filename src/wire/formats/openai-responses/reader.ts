import type { Billing, OutputEvent } from '../../../core/model.js';
import { readEmbeddedFailure } from '../../failure.js';
import type { Failure, Frame, FrameReading, JsonObject, ResponseSummary, StreamReader } from '../../format.js';
import { summarize } from '../../shared/answer.js';
import { asObject, asObjects, asText, isObject, omit } from '../../shared/json.js';
import { DONE } from '../openai-common/common.js';
import { ITEMS } from './items.js';
import { failureOf, reportedIn, toolChargesOf } from './response.js';

/** The frames that carry neutral output, by their type without `.delta` or `.done`. */
export const STREAMED = new Map<string, OutputEvent['type']>([
  ['response.output_text', 'text'],
  ['response.reasoning_summary_text', 'reasoning'],
  ['response.reasoning_text', 'reasoning'],
  ['response.function_call_arguments', 'tool_call'],
]);

/** `response.output_text.delta` is the step `delta` of the subject `response.output_text`. */
export function splitType({ event, data }: Frame): [subject: string, step: string] {
  const type = asText(asObject(data).type) ?? event ?? '';
  const dot = type.lastIndexOf('.');
  return [type.slice(0, Math.max(dot, 0)), type.slice(dot + 1)];
}

export class ResponseReader implements StreamReader {
  state: StreamReader['state'] = 'open';
  failure: Failure | undefined;
  #response: JsonObject = {};
  /** Both of these are keyed by output index. */
  readonly #calls = new Map<unknown, { id: string; name: string }>();
  readonly #streamed = new Set<unknown>();
  #hasCalls = false;
  #charges: Billing | undefined;

  read(frame: Frame): FrameReading {
    if (frame.data === DONE) return { events: [], waits: true };
    const data = asObject(frame.data);
    const [subject, step] = splitType(frame);
    if (step === 'error' || data.error) {
      this.failure = readEmbeddedFailure(frame.data);
      return { events: [] };
    }
    if (subject === 'response' && isObject(data.response)) return this.#readResponse(step, data.response);
    const index = data.output_index;
    if (subject === 'response.output_item') return this.#readItem(step, index, asObject(data.item));
    const type = STREAMED.get(subject);
    if (type && step === 'delta') return { events: this.#output(type, index, data.delta) };
    if (type) return { events: this.#unstreamed(type, index, data.text ?? data.arguments), waits: true };
    if (step === 'done' || subject.endsWith('_part')) return { events: [], waits: true };
    return { events: subject === '' ? [] : [{ type: 'text', text: '' }] };
  }

  summary(): ResponseSummary {
    return summarize(reportedIn(this.#response, this.#hasCalls, this.#charges));
  }

  #readResponse(step: string, response: JsonObject): FrameReading {
    if (step === 'created') {
      this.#calls.clear();
      this.#streamed.clear();
    }
    this.#response = { ...this.#response, ...omit(response, 'output', 'output_text'), status: response.status ?? step };
    this.#hasCalls ||= asObjects(response.output).some(({ type }) => type === 'function_call');
    this.#charges = toolChargesOf(response);
    if (step === 'failed') this.failure = failureOf(this.#response);
    if (step !== 'completed' && step !== 'incomplete') return { events: [] };
    this.state = 'closed';
    return { events: [], waits: true };
  }

  #readItem(step: string, index: unknown, item: JsonObject): FrameReading {
    const type = ITEMS.kindOf(item);
    const starts = type === 'tool_call' && !this.#calls.has(index);
    if (starts) {
      const { id, name } = ITEMS.callOf(item, this.#calls.size);
      this.#calls.set(index, { id, name });
      this.#hasCalls = true;
    }
    if (step === 'added' && !type) return { events: [{ type: 'text', text: '' }] };
    const whole = type === 'tool_call' ? item.arguments : ITEMS.textOf(item);
    const events = type && step === 'done' ? this.#unstreamed(type, index, whole) : [];
    const call = this.#calls.get(index);
    if (starts && call && events.length === 0) events.push({ type, ...call, argumentsDelta: '' });
    return step === 'added' && starts ? { events } : { events, waits: true };
  }

  #output(type: OutputEvent['type'], index: unknown, delta: unknown): OutputEvent[] {
    const text = asText(delta);
    if (!text) return [];
    this.#streamed.add(index);
    if (type !== 'tool_call') return [{ type, text }];
    const call = this.#calls.get(index);
    return call ? [{ type, ...call, argumentsDelta: text }] : [];
  }

  /** Some servers send no deltas. The output is then read from the `done` frame that normally repeats it. */
  #unstreamed(type: OutputEvent['type'], index: unknown, whole: unknown): OutputEvent[] {
    return this.#streamed.has(index) ? [] : this.#output(type, index, whole);
  }
}

import type { LLMResponse, OutputEvent } from '../../../core/model.js';
import type { Frame, JsonObject, StreamEncoder, WireRequest } from '../../format.js';
import { isBlank, madeUpId } from '../../shared/events.js';
import { asCount, asObject, asObjects, asText, isObject } from '../../shared/json.js';
import { DONE } from '../openai-common/common.js';
import { blankItem, ID_PREFIXES, ITEMS } from './items.js';
import { STREAMED, splitType } from './reader.js';
import { blankResponse, conclude, withOutput } from './response.js';
import { StreamedItem } from './streamed-item.js';

/** The closing frames repeat the whole output, so this keeps the text that it has sent. */
export class ResponseEncoder implements StreamEncoder {
  readonly #items: StreamedItem[] = [];
  readonly #byCallId = new Map<string, StreamedItem>();
  /** The items of the provider's current stream, by its output index. A call that was dropped has no `item`. */
  readonly #sources = new Map<unknown, { wire: JsonObject; item?: StreamedItem }>();
  /** The text or reasoning that a middleware added outside any provider item. */
  #ownText: StreamedItem | undefined;
  readonly #streamedKinds = new Set<StreamedItem['kind']>();
  #response: JsonObject;
  /** The id that the stream opened with. The SDK rejects a different one, even after a retry. */
  #identity: JsonObject | undefined;
  #ending: JsonObject | undefined;
  #endsWithDone = false;
  #sequenceNumber: number | undefined;
  #frames: Frame[] = [];

  constructor(request: WireRequest) {
    this.#response = blankResponse(request);
  }

  carry(frame: Frame, events: OutputEvent[]): Frame[] {
    const { data } = frame;
    this.#endsWithDone ||= data === DONE;
    if (!isObject(data)) return data === DONE ? [] : [frame];
    this.#sequenceNumber ??= asCount(data.sequence_number);
    const [subject, step] = splitType(frame);
    if (step === 'error' || data.error) return [frame];
    if (subject === 'response' && isObject(data.response)) this.#carryResponse(data, step, data.response);
    else if (subject === 'response.output_item') this.#carryItem(data, step, events);
    else {
      for (const event of events) this.#write(event, data);
      const isDelta = STREAMED.has(subject) && step === 'delta';
      if (isDelta) this.#streamedKinds.add(STREAMED.get(subject));
      const item = this.#sources.get(data.output_index)?.item;
      // If our own item replaces the provider's, we close it ourselves, so don't forward the provider's frames for it.
      const carries = item && item !== this.#ownText && !(isDelta && data.delta);
      if (carries) this.#send(item.carry(data, subject, step));
      else if (data.output_index === undefined && !STREAMED.has(subject)) this.#send([data]);
    }
    return this.#flush();
  }

  add(event: OutputEvent): Frame[] {
    this.#write(event);
    return this.#flush();
  }

  end(response: LLMResponse): Frame[] {
    if (!this.#identity) this.#response = conclude(this.#response, { ...response, usage: undefined }, undefined);
    this.#start();
    for (const item of this.#items) if (item.open) this.#send(item.close());
    const last = isObject(this.#ending?.response) ? this.#ending.response : { ...this.#response, status: 'completed' };
    const whole = conclude(this.#withOurOutput(last), response, response.finishReason);
    const type = whole.status === 'incomplete' ? 'response.incomplete' : 'response.completed';
    this.#send([{ ...this.#ending, type, response: { ...whole, ...this.#identity } }]);
    return this.#endsWithDone ? [...this.#flush(), { data: DONE }] : this.#flush();
  }

  #carryResponse(data: JsonObject, step: string, response: JsonObject): void {
    if (step === 'completed' || step === 'incomplete') {
      this.#ending = data;
    } else if (step === 'failed') {
      this.#send([{ ...data, response: { ...this.#withOurOutput(response), ...this.#identity } }]);
    } else {
      if (step === 'created') {
        for (const { item } of this.#sources.values()) if (item?.open) this.#send(item.close());
        this.#sources.clear();
        this.#ending = undefined;
      }
      // The SDK resets its state at each of these frames, and would forget the items that it already has.
      const shouldSend = this.#items.length === 0 && !(this.#identity && step === 'created');
      this.#identity ??= { id: response.id };
      this.#response = { ...response, ...this.#identity };
      if (shouldSend) this.#send([{ ...data, response: this.#response }]);
    }
  }

  #carryItem(data: JsonObject, step: string, events: OutputEvent[]): void {
    const wire = asObject(data.item);
    const kind = ITEMS.kindOf(wire);
    const source = this.#sources.get(data.output_index) ?? { wire };
    this.#sources.set(data.output_index, source);
    this.#streamedKinds.add(kind);
    if (kind !== 'tool_call' && !source.item) source.item = this.#begin(kind, wire, step === 'added' ? data : {});
    for (const event of events) this.#write(event, data);
    if (step !== 'done' || !source.item?.open) return;
    const isOurs = source.item === this.#ownText;
    this.#send(isOurs ? source.item.close() : source.item.close(data, wire));
  }

  /** `from` is the provider frame that the event was read from. */
  #write(event: OutputEvent, from?: JsonObject): void {
    if (isBlank(event)) return;
    const source = from && this.#sources.get(from.output_index);
    if (event.type === 'tool_call') {
      let item = this.#byCallId.get(event.id);
      if (!item) {
        const unclaimed = source && !source.item && ITEMS.kindOf(source.wire) === 'tool_call' ? source : undefined;
        const original = unclaimed?.wire ?? { id: `fc_${event.id}`, status: 'in_progress' };
        const wire = { ...original, type: 'function_call', call_id: event.id, name: event.name, arguments: '' };
        item = this.#begin(event.type, wire, unclaimed && from?.type === 'response.output_item.added' ? from : {});
        this.#byCallId.set(event.id, item);
        if (unclaimed) unclaimed.item = item;
      }
      this.#send(item.append(event.argumentsDelta, from));
      return;
    }
    const fits = (item?: StreamedItem) => item?.open && item.kind === event.type;
    let item = fits(source?.item) ? source?.item : this.#items.findLast(fits);
    if (!item) {
      const blank = blankItem(event.type, madeUpId(ID_PREFIXES[event.type]));
      item = this.#begin(event.type, event.type === 'text' ? { ...blank, status: 'in_progress' } : blank, {});
      this.#ownText = item;
      // A server that announces no items still lists them at the end.
      if (from && !source) this.#sources.set(from.output_index, { wire: blank, item });
    }
    this.#send(item.append(event.text, item === source?.item ? from : undefined));
  }

  #start(): void {
    if (this.#identity) return;
    this.#identity = { id: this.#response.id };
    this.#send(['response.created', 'response.in_progress'].map((type) => ({ type, response: this.#response })));
  }

  #begin(kind: StreamedItem['kind'], wire: JsonObject, added: JsonObject): StreamedItem {
    this.#start();
    if (this.#ownText?.open) this.#send(this.#ownText.close());
    const index = this.#items.length;
    // The SDK refuses an id that it has seen.
    const taken = wire.id !== undefined && this.#items.some(({ id }) => id === wire.id);
    const item = new StreamedItem(index, kind, taken ? { ...wire, id: `${wire.id}_${index}` } : wire);
    this.#items.push(item);
    this.#send([{ type: 'response.output_item.added', ...added, output_index: index, item: item.render() }]);
    return item;
  }

  #withOurOutput(response: JsonObject): JsonObject {
    const listed = asObjects(response.output);
    const latest = new Map([...this.#sources].map(([index, { item }]) => [item, listed[Number(index)]]));
    // An item listed out of order or without an index was still streamed, so it must not appear here unedited.
    const isNew = (wire: JsonObject) => !this.#streamedKinds.has(ITEMS.kindOf(wire));
    const unseen = listed.filter((wire, index) => !this.#sources.has(index) && isNew(wire));
    return withOutput(response, [...this.#items.map((item) => item.render(latest.get(item))), ...unseen]);
  }

  #send(payloads: JsonObject[]): void {
    for (const data of payloads) {
      const number = this.#sequenceNumber ?? 0;
      this.#sequenceNumber = number + 1;
      this.#frames.push({ event: asText(data.type), data: { ...data, sequence_number: number } });
    }
  }

  #flush(): Frame[] {
    const frames = this.#frames;
    this.#frames = [];
    return frames;
  }
}

import type { LLMResponse, OutputEvent } from '../../../core/model.js';
import type { Frame, JsonObject, StreamEncoder, WireRequest } from '../../format.js';
import { usageChanged } from '../../shared/answer.js';
import { isBlank } from '../../shared/events.js';
import { asObject, withoutNulls } from '../../shared/json.js';
import { MessageReader } from './reader.js';
import { BLOCKS, blankMessage, withStop } from './response.js';
import { encodeUsage } from './usage.js';

interface Block {
  index: number;
  /** Undefined for a block that has no neutral type. */
  kind: OutputEvent['type'] | undefined;
  callId?: string;
  /** True if the block is the provider's, so that the provider will close it. */
  carried: boolean;
}

function frameOf(type: string, fields?: JsonObject): Frame {
  return { event: type, data: { type, ...fields } };
}

function deltaOf(event: OutputEvent): JsonObject {
  if (event.type === 'tool_call') return { type: 'input_json_delta', partial_json: event.argumentsDelta };
  return event.type === 'text'
    ? { type: 'text_delta', text: event.text }
    : { type: 'thinking_delta', thinking: event.text };
}

function emptyBlockFor(event: OutputEvent, original: JsonObject): JsonObject {
  if (event.type === 'tool_call') return BLOCKS.withCall({ ...event, arguments: {} }, original);
  return event.type === 'text'
    ? { ...original, type: 'text', text: '' }
    : { type: 'thinking', thinking: '', signature: '' };
}

/** Blocks are sequential and numbered without gaps, so dropping or adding one renumbers the later ones. */
export class MessageEncoder implements StreamEncoder {
  readonly #request: WireRequest;
  readonly #reader = new MessageReader();
  readonly #callIndices = new Map<string, number>();
  #frames: Frame[] = [];
  #started = false;
  #blockCount = 0;
  #open: Block | undefined;
  /** The provider's current block, as it began. */
  #source: JsonObject = {};
  /** Whether that block has had no output so far. */
  #sourceIsEmpty = false;
  /** Added events that must wait, because they would split a provider block that cannot be continued in a new block. */
  readonly #deferred: OutputEvent[] = [];
  /** The usage from a second `message_start` (after a retry), which was not forwarded. */
  #unsentUsage: JsonObject | undefined;
  #hadCalls = false;
  #ending: JsonObject | undefined;
  #stop = frameOf('message_stop');

  constructor(request: WireRequest) {
    this.#request = request;
  }

  carry(frame: Frame, events: OutputEvent[]): Frame[] {
    const data = asObject(frame.data);
    const read = this.#reader.read(frame).events;
    this.#sourceIsEmpty = read.length === 0 && (this.#sourceIsEmpty || data.type === 'content_block_start');
    let unwritten = events;
    switch (data.type) {
      case 'message_start':
        this.#finishBlock();
        this.#ending = undefined;
        if (this.#started) this.#unsentUsage = asObject(asObject(data.message).usage);
        else this.#frames.push(frame);
        this.#started = true;
        break;
      case 'content_block_start':
        unwritten = this.#carryStart(data, events);
        break;
      case 'content_block_delta':
        unwritten = this.#carryDelta(frame, data, read, events);
        break;
      case 'content_block_stop':
        if (this.#sourceIsEmpty) this.#beginText();
        this.#finishBlock(data);
        break;
      case 'message_delta':
        this.#ending = data;
        break;
      case 'message_stop':
        this.#stop = frame;
        break;
      default:
        this.#frames.push(frame);
    }
    for (const event of unwritten) this.#write(event, true);
    return this.#flush();
  }

  add(event: OutputEvent): Frame[] {
    this.#write(event, false);
    return this.#flush();
  }

  end(response: LLMResponse): Frame[] {
    this.#start(response);
    this.#finishBlock();
    this.#close();
    const { finishReason, usage } = response;
    const reported = this.#reader.summary().usage;
    const ending = this.#ending ?? { usage: encodeUsage(reported ?? {}, undefined) };
    const delta = withStop(asObject(ending.delta), finishReason, this.#hadCalls, this.#callIndices.size > 0);
    let counts = asObject(ending.usage);
    // The SDK reads a null here as "keep the count from `message_start`".
    if (this.#unsentUsage) counts = { ...this.#unsentUsage, ...withoutNulls(counts) };
    if (usageChanged(usage, reported))
      counts = encodeUsage({ cacheReadTokens: 0, cacheCreationTokens: 0, ...usage }, counts);
    return [...this.#flush(), frameOf('message_delta', { ...ending, delta, usage: counts }), this.#stop];
  }

  /** This and `#carryDelta` return the events that they did not write. */
  #carryStart(data: JsonObject, events: OutputEvent[]): OutputEvent[] {
    this.#finishBlock();
    this.#source = asObject(data.content_block);
    const kind = BLOCKS.kindOf(this.#source);
    this.#hadCalls ||= kind === 'tool_call';
    if (kind === 'text') {
      // Start a text block only at its first text, because the API rejects an empty text block in a later request.
      if (this.#open?.kind === kind) this.#open.carried = true;
      return events;
    }
    if (kind !== 'tool_call') {
      const emptied = kind && { thinking: '' };
      this.#begin({ ...data, content_block: { ...this.#source, ...emptied } }, { kind, carried: true });
      return events;
    }
    const [event] = events;
    // If a call's start was dropped, its block starts at the first piece that is kept.
    if (event?.type !== 'tool_call' || event.argumentsDelta || this.#callIndices.has(event.id)) return events;
    const block = { ...data, content_block: emptyBlockFor(event, this.#source) };
    this.#begin(block, { kind, callId: event.id, carried: true });
    return events.slice(1);
  }

  #carryDelta(frame: Frame, data: JsonObject, read: OutputEvent[], events: OutputEvent[]): OutputEvent[] {
    const kind = BLOCKS.kindOf(this.#source);
    const delta = asObject(data.delta);
    if (read.every(isBlank)) {
      // A citation needs a text block.
      if (delta.type !== 'text_delta') this.#beginText();
      const open = this.#open;
      if (open && open.kind === kind) this.#frames.push({ ...frame, data: { ...data, index: open.index } });
      return events;
    }
    const [event] = events;
    if (!event || event.type !== read[0]?.type || !this.#open || !this.#fits(event)) return events;
    this.#frames.push({ ...frame, data: { ...data, index: this.#open.index, delta: { ...delta, ...deltaOf(event) } } });
    return events.slice(1);
  }

  #fits(event: OutputEvent): boolean {
    return this.#open?.kind === event.type && (event.type !== 'tool_call' || this.#open.callId === event.id);
  }

  #write(event: OutputEvent, carried: boolean): void {
    if (isBlank(event)) return;
    const callId = event.type === 'tool_call' ? event.id : undefined;
    let index = this.#fits(event) ? this.#open?.index : this.#callIndices.get(callId ?? '');
    if (index === undefined) {
      if (this.#open?.carried && this.#open.kind !== 'text') {
        this.#deferred.push(event);
        return;
      }
      const isSource = carried && BLOCKS.kindOf(this.#source) === event.type;
      const block = emptyBlockFor(event, isSource ? this.#source : {});
      index = this.#begin({ content_block: block }, { kind: event.type, callId, carried: isSource });
    }
    if (event.type === 'tool_call' && event.argumentsDelta === '') return;
    this.#frames.push(frameOf('content_block_delta', { index, delta: deltaOf(event) }));
  }

  #start({ id, model }: Partial<LLMResponse> = {}): void {
    if (this.#started) return;
    this.#started = true;
    const blank = blankMessage(this.#request);
    this.#frames.push(
      frameOf('message_start', { message: { ...blank, id: id ?? blank.id, model: model ?? blank.model } }),
    );
  }

  #begin(data: JsonObject, block: Omit<Block, 'index'>): number {
    this.#start();
    this.#close();
    const index = this.#blockCount++;
    this.#open = { ...block, index };
    if (block.callId !== undefined) this.#callIndices.set(block.callId, index);
    this.#frames.push(frameOf('content_block_start', { ...data, index }));
    return index;
  }

  /** Opens the provider's current block, if that is text and is not open. */
  #beginText(): void {
    if (this.#source.type !== 'text' || this.#open?.kind === 'text') return;
    this.#begin({ content_block: { ...this.#source, text: '' } }, { kind: 'text', carried: true });
  }

  #close(data?: JsonObject): void {
    if (this.#open) this.#frames.push(frameOf('content_block_stop', { ...data, index: this.#open.index }));
    this.#open = undefined;
  }

  /** Ends the provider's block. A block that a middleware started stays open, because more of it may come. */
  #finishBlock(data?: JsonObject): void {
    if (this.#open?.carried) this.#close(data);
    this.#source = {};
    for (const event of this.#deferred.splice(0)) this.#write(event, false);
  }

  #flush(): Frame[] {
    const frames = this.#frames;
    this.#frames = [];
    return frames;
  }
}

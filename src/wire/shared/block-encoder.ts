/** Encodes streams that send an answer as blocks, each with a start, deltas and a stop. A dialect writes the frames. */
import type { LLMResponse, OutputEvent, Usage } from '../../core/model.js';
import type { Frame, StreamEncoder, StreamReader } from '../format.js';
import { finishReasonFor, usageChanged } from './answer.js';
import { isBlank } from './events.js';
import { sameJson } from './json.js';
import { isWholeArguments } from './tool-arguments.js';

/** Undefined for a block that has no neutral type. */
type Kind = OutputEvent['type'] | undefined;

export interface Block {
  readonly kind: Kind;
  /** Its index among the blocks that are numbered together. */
  readonly index: number;
  /** The provider's key for the block. Undefined for a block that a middleware added. */
  readonly key?: string;
  readonly call?: { id: string; name: string; arguments: string };
}

/** A frame's role in the answer. A frame with no role is passed through unchanged. */
export type FrameRole =
  { role: 'opening' | 'ending' } | { role: 'start' | 'delta' | 'stop'; key: string; kind?: Kind; index?: number };

interface Ending extends Pick<LLMResponse, 'id' | 'model'> {
  /** The provider's own closing frames, if it sent any. */
  frames: Frame[];
  finishReason: string;
  /** Set only if a middleware has changed the usage. */
  usage: Usage | undefined;
}

/** Each `original` is the provider's frame that is being rewritten. */
export interface BlockDialect {
  /** Tool calls are numbered separately from the other blocks. */
  readonly countsCallsApart?: boolean;
  createReader(): StreamReader;
  roleOfFrame(frame: Frame): FrameRole | undefined;
  opening(response: Partial<LLMResponse>): Frame[];
  start(block: Block, original?: Frame): Frame[];
  delta(block: Block, event: OutputEvent, original?: Frame): Frame;
  stop(block: Block, original?: Frame): Frame[];
  /** The provider's frame, with only its block's number or id changed. */
  move(block: Block, original: Frame): Frame;
  ending(ending: Ending): Frame[];
}

type BlockFrameRole = Extract<FrameRole, { key: string }>;

const isUnfinished = (block: Block | undefined) => block?.call && !isWholeArguments(block.call.arguments);

export class BlockEncoder implements StreamEncoder {
  readonly #dialect: BlockDialect;
  #reader: StreamReader;
  #frames: Frame[] = [];
  #started = false;
  /** The open blocks that the provider will close, by their keys. */
  readonly #carried = new Map<string, Block>();
  /** The open block that only we will close. */
  #own: Block | undefined;
  /** The first frame of each provider block, kept in case we start that block late or restart it. */
  readonly #starts = new Map<string, Frame>();
  readonly #calls = new Map<string, Block>();
  /** Added events that must wait, because they would split a block that cannot be continued in a new block. */
  readonly #deferred: OutputEvent[] = [];
  readonly #counts = { blocks: { next: 0, dropped: 0 }, calls: { next: 0, dropped: 0 } };
  #ending: Frame[] = [];
  #hadCalls = false;

  constructor(dialect: BlockDialect) {
    this.#dialect = dialect;
    this.#reader = dialect.createReader();
  }

  carry(frame: Frame, events: OutputEvent[]): Frame[] {
    const place = this.#dialect.roleOfFrame(frame);
    if (place?.role === 'opening') this.#reader = this.#dialect.createReader();
    const read = this.#reader.read(frame).events;
    this.#hadCalls ||= read.some(({ type }) => type === 'tool_call');
    if (place && 'key' in place) {
      this.#carryBlock(frame, place, read, events);
    } else if (place?.role === 'opening') {
      this.#closeAll();
      this.#ending = [];
      if (!this.#started) this.#frames.push(frame);
      this.#started = true;
    } else {
      (place ? this.#ending : this.#frames).push(frame);
      for (const event of events) this.#write(event);
    }
    return this.#frames.splice(0);
  }

  add(event: OutputEvent): Frame[] {
    this.#write(event);
    return this.#frames.splice(0);
  }

  end(response: LLMResponse): Frame[] {
    this.#start(response);
    this.#closeAll();
    const { id, model, usage } = response;
    const reported = this.#reader.summary();
    const wanted = response.finishReason ?? reported.finishReason;
    const finishReason = finishReasonFor(wanted, this.#hadCalls, this.#calls.size > 0);
    const recounted = usageChanged(usage, reported.usage) ? usage : undefined;
    return [
      ...this.#frames.splice(0),
      ...this.#dialect.ending({ frames: this.#ending, id, model, finishReason, usage: recounted }),
    ];
  }

  #carryBlock(frame: Frame, place: BlockFrameRole, read: OutputEvent[], events: OutputEvent[]): void {
    const { role, key, kind } = place;
    if (role === 'start') this.#starts.set(key, frame);
    // This frame has nothing that a middleware can drop. It is, say, a signature or a provider-executed tool.
    if (read.every(isBlank) && role !== 'stop') {
      const begins = kind !== 'tool_call' && (role === 'start' || kind !== undefined);
      const block = this.#carried.get(key) ?? (begins ? this.#begin(kind, place) : undefined);
      if (block && role === 'delta') this.#frames.push(this.#dialect.move(block, frame));
    }
    const [first] = read;
    for (const event of events) {
      const isSource = first && event.type === first.type && !isBlank(first);
      this.#write(event, isSource ? place : undefined, isSource && role === 'delta' ? frame : undefined);
    }
    if (role === 'stop') this.#carryStop(frame, place, sameJson(read, events));
  }

  #carryStop(frame: Frame, { key, kind }: BlockFrameRole, isUnedited: boolean): void {
    const block = this.#carried.get(key);
    this.#carried.delete(key);
    this.#starts.delete(key);
    if (!block) this.#countOf(kind).dropped++;
    // A middleware may split into several events a call that the provider sent in one, so keep the block open.
    else if (!isUnedited && isUnfinished(block)) this.#setOwn(block);
    else this.#frames.push(...this.#dialect.stop(block, frame));
    this.#writeDeferred();
  }

  #writeDeferred(): void {
    for (const event of this.#deferred.splice(0)) this.#write(event);
  }

  /** `place` is the role of the frame that the event was read from. */
  #write(event: OutputEvent, place?: BlockFrameRole, original?: Frame): void {
    if (isBlank(event)) return;
    const carried = [...this.#carried.values()];
    const open = place ? [this.#carried.get(place.key)] : [this.#own, ...carried];
    let block = 'id' in event ? this.#calls.get(event.id) : open.find((each) => each?.kind === event.type);
    if (!block) {
      const source = place && !this.#carried.has(place.key) ? place : undefined;
      if (!source && (carried.some(({ kind }) => kind !== 'text') || isUnfinished(this.#own))) {
        this.#deferred.push(event);
        return;
      }
      if (!source) this.#closeCarried();
      block = this.#begin(event.type, source, 'id' in event ? { ...event, arguments: '' } : undefined);
    }
    if (block.call && 'id' in event) block.call.arguments += event.argumentsDelta;
    if (!('id' in event) || event.argumentsDelta) this.#frames.push(this.#dialect.delta(block, event, original));
    if (block === this.#own && block.call) this.#writeDeferred();
  }

  #begin(kind: Kind, place: BlockFrameRole | undefined, call?: Block['call']): Block {
    this.#start({});
    this.#setOwn(undefined);
    const count = this.#countOf(kind);
    // Keep the provider's index if possible, because the app may have received the provider's own bytes so far.
    const index = Math.max(count.next, (place?.index ?? 0) - count.dropped);
    count.next = index + 1;
    const block = { kind, index, key: place?.key, call };
    if (place) this.#carried.set(place.key, block);
    else this.#own = block;
    if (call) this.#calls.set(call.id, block);
    this.#frames.push(...this.#dialect.start(block, place && this.#starts.get(place.key)));
    return block;
  }

  #countOf(kind: Kind) {
    return this.#counts[kind === 'tool_call' && this.#dialect.countsCallsApart ? 'calls' : 'blocks'];
  }

  #start(response: Partial<LLMResponse>): void {
    if (!this.#started) this.#frames.unshift(...this.#dialect.opening(response));
    this.#started = true;
  }

  #setOwn(block: Block | undefined): void {
    if (this.#own) this.#frames.push(...this.#dialect.stop(this.#own));
    this.#own = block;
  }

  #closeCarried(): void {
    for (const block of this.#carried.values()) this.#frames.push(...this.#dialect.stop(block));
    this.#carried.clear();
  }

  #closeAll(): void {
    this.#closeCarried();
    this.#starts.clear();
    while (this.#deferred.length > 0) {
      this.#writeDeferred();
      this.#setOwn(undefined);
    }
    this.#setOwn(undefined);
  }
}

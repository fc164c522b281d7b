import type { CacheMiss, OtherPiece, OutputEvent } from '../../../core/model.js';
import { readEmbeddedFailure } from '../../failure.js';
import type { Frame, FrameReading, JsonObject, ResponseSummary } from '../../format.js';
import { summarize } from '../../shared/answer.js';
import { asObject, asText, isObject, unlessEmpty } from '../../shared/json.js';
import { SummaryReader } from '../../shared/summary-reader.js';
import type { Refusals } from './refusals.js';
import { BLOCKS, cacheMissIn, STOP_REASONS } from './response.js';
import { decodeBilling, decodeUsage } from './usage.js';

export class MessageReader extends SummaryReader {
  /** The tool calls whose blocks are open, by index. */
  readonly #calls = new Map<unknown, { id: string; name: string }>();
  readonly #refusals: Refusals = { triggers: [], stop: {} };
  #callCount = 0;
  #cacheMiss: CacheMiss | undefined;

  read(frame: Frame): FrameReading {
    const data = asObject(frame.data);
    switch (data.type ?? frame.event) {
      case 'content_block_delta':
        return this.#readDelta(data.index, asObject(data.delta));
      case 'content_block_start':
        return this.#readStart(data.index, asObject(data.content_block));
      case 'content_block_stop':
        this.#calls.delete(data.index);
        return { events: [], waits: true };
      case 'message_start': {
        const { id, model, usage } = asObject(data.message);
        this.identify(id, model, asObject(usage).service_tier);
        this.count(usage);
        this.#cacheMiss = cacheMissIn(asObject(data.message));
        return { events: [] };
      }
      case 'message_delta':
        this.count(data.usage);
        this.#refusals.stop = asObject(data.delta);
        this.follow(0, asText(asObject(data.delta).stop_reason));
        return { events: [], waits: true };
      case 'message_stop':
        this.state = 'closed';
        return { events: [], waits: true };
      default:
        if (frame.event === 'error' || data.error) this.failure = readEmbeddedFailure(frame.data);
        return { events: [] };
    }
  }

  summary(): ResponseSummary {
    const finishReason = STOP_REASONS.read(this.finishOf(0));
    return summarize({
      ...this.reported(),
      usage: decodeUsage(this.usage),
      billing: decodeBilling(this.usage, this.#refusals),
      cacheMiss: this.#cacheMiss,
      finishReason,
    });
  }

  #readStart(index: unknown, block: JsonObject): FrameReading {
    const type = BLOCKS.kindOf(block);
    if (type === 'tool_call') {
      const { id, name } = BLOCKS.callOf(block, this.#callCount++);
      this.#calls.set(index, { id, name });
      // A tool call made from the model's own code arrives whole, with its input in the start frame.
      const input = unlessEmpty(asObject(block.input));
      return { events: [{ type, id, name, argumentsDelta: input ? JSON.stringify(input) : '' }] };
    }
    if (block.type === 'fallback') {
      this.identify(undefined, asObject(block.to).model);
      this.#refusals.triggers.push(block.trigger);
    }
    if (!type) return { events: [{ type: 'text', text: '' }] };
    const text = BLOCKS.textOf(block);
    return text ? { events: [{ type, text }] } : { events: [], waits: true };
  }

  #readDelta(index: unknown, delta: JsonObject): FrameReading {
    // The signature ends a thinking block, so hold it back with the block's stop frame.
    if (delta.type === 'signature_delta') return { events: [], waits: true };
    const call = this.#calls.get(index);
    const text = asText(delta.text ?? delta.thinking ?? delta.partial_json);
    let event: OutputEvent = { type: 'text', text: '' };
    if (delta.type === 'text_delta' || delta.type === 'thinking_delta' || call) {
      if (!text) return { events: [] };
      if (call) event = { type: 'tool_call', ...call, argumentsDelta: text };
      else event = { type: delta.type === 'text_delta' ? 'text' : 'reasoning', text };
    }
    return { events: [event] };
  }
}

export function otherOutputOf({ data }: Frame): OtherPiece[] {
  const { index, content_block: block, delta } = asObject(data);
  if (isObject(block)) return BLOCKS.kindOf(block) ? [] : [{ key: String(index), block }];
  const { partial_json } = asObject(delta);
  return partial_json ? [{ key: String(index), block: { partial_json } }] : [];
}

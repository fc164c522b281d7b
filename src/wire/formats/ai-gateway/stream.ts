import type { OtherPiece, OutputEvent } from '../../../core/model.js';
import { readEmbeddedFailure } from '../../failure.js';
import type { Frame, FrameReading, JsonObject, ResponseSummary, WireRequest } from '../../format.js';
import { summarize } from '../../shared/answer.js';
import type { Block, BlockDialect, FrameRole } from '../../shared/block-encoder.js';
import { asObject, asText, defined } from '../../shared/json.js';
import { SummaryReader } from '../../shared/summary-reader.js';
import { argumentsText } from '../../shared/tool-arguments.js';
import { modelOf } from './request.js';
import { BLOCKS, otherBlockOf, reportIn, withEnding } from './response.js';

const BLOCK_PART = /^(text|reasoning|tool-input)-(start|delta|end)$/;
const OTHER_OUTPUT: FrameReading = { events: [{ type: 'text', text: '' }] };
const CLOSES: FrameReading = { events: [], waits: true };

export class PartReader extends SummaryReader {
  /** The app's tool calls whose input is still streaming, by call id. */
  readonly #calls = new Map<unknown, { id: string; name: string; hasInput: boolean }>();
  #finish: JsonObject = {};

  read({ data }: Frame): FrameReading {
    const part = asObject(data);
    const delta = asText(part.delta);
    switch (part.type) {
      case 'text-delta':
      case 'reasoning-delta':
        return delta ? { events: [{ type: part.type === 'text-delta' ? 'text' : 'reasoning', text: delta }] } : CLOSES;
      case 'tool-input-start': {
        if (part.providerExecuted) return OTHER_OUTPUT;
        const call = { id: asText(part.id) ?? '', name: asText(part.toolName) ?? '' };
        this.#calls.set(part.id, { ...call, hasInput: false });
        return { events: [{ type: 'tool_call', ...call, argumentsDelta: '' }] };
      }
      case 'tool-input-delta': {
        const call = this.#calls.get(part.id);
        if (!call || !delta) return { events: [] };
        call.hasInput = true;
        return { events: [{ type: 'tool_call', id: call.id, name: call.name, argumentsDelta: delta }] };
      }
      case 'tool-call':
        return this.#readCall(part);
      case 'text-end':
      case 'reasoning-end':
      case 'tool-input-end':
        return CLOSES;
      case 'tool-result':
      case 'file':
      case 'source':
        return OTHER_OUTPUT;
      case 'finish':
        this.#finish = part;
        this.state = 'closed';
        return CLOSES;
      case 'response-metadata':
        this.identify(part.id, part.modelId);
        return { events: [] };
      default:
        if (part.type === 'error') this.failure = readEmbeddedFailure(asObject(part.error).error ? part.error : part);
        return { events: [] };
    }
  }

  summary(): ResponseSummary {
    return summarize({ id: this.id, model: this.model, ...reportIn(this.#finish) });
  }

  /** A `tool-call` part repeats the input, so it is output only if the input was not streamed. */
  #readCall(part: JsonObject): FrameReading {
    if (part.providerExecuted) return OTHER_OUTPUT;
    const { id, name } = BLOCKS.callOf(part, 0);
    const hasInput = this.#calls.get(id)?.hasInput;
    this.#calls.delete(id);
    const event: OutputEvent = { type: 'tool_call', id, name, argumentsDelta: argumentsText(part.input ?? '') };
    return hasInput ? CLOSES : { events: [event] };
  }
}

export function otherOutputOf({ data }: Frame): OtherPiece[] {
  const part = asObject(data);
  const isHosted = part.type === 'tool-result' || (part.type === 'tool-call' && part.providerExecuted);
  return isHosted ? [{ block: otherBlockOf(part) }] : [];
}

const prefixOf = ({ kind }: Block) => (kind === 'text' || kind === 'reasoning' ? kind : 'tool-input');
const idOf = ({ call, key, index }: Block) => call?.id ?? key?.slice(key.indexOf(' ') + 1) ?? `added-${index}`;

function partOf(block: Block, step: string, original: Frame | undefined, fields?: JsonObject): Frame {
  return { data: { ...asObject(original?.data), type: `${prefixOf(block)}-${step}`, id: idOf(block), ...fields } };
}

function roleOfFrame({ data }: Frame): FrameRole | undefined {
  const { type, id, toolCallId, providerExecuted } = asObject(data);
  if (type === 'stream-start' || type === 'finish') return { role: type === 'finish' ? 'ending' : 'opening' };
  const toolKind = providerExecuted ? undefined : 'tool_call';
  // This is the part that makes the SDK run the tool.
  if (type === 'tool-call') return { role: 'stop', key: `tool-input ${toolCallId}`, kind: toolKind };
  const [, prefix, step] = BLOCK_PART.exec(String(type)) ?? [];
  if (!prefix) return undefined;
  const kind = prefix === 'text' || prefix === 'reasoning' ? prefix : toolKind;
  const role = step === 'start' ? 'start' : step === 'end' && prefix !== 'tool-input' ? 'stop' : 'delta';
  return { role, key: `${prefix} ${id}`, kind };
}

export function dialectFor(request: WireRequest): BlockDialect {
  /** The provider-executed tool calls whose input was streamed, and which therefore have a block. */
  const hosted = new Set<string>();
  return {
    createReader: () => new PartReader(),
    roleOfFrame(frame) {
      const place = roleOfFrame(frame);
      if (!place || !('key' in place) || place.kind) return place;
      if (place.role === 'start') hosted.add(place.key);
      return hosted.has(place.key) ? place : undefined;
    },
    opening: () => [{ data: { type: 'stream-start', warnings: [] } }],
    start: (block, original) => [partOf(block, 'start', original, block.call && { toolName: block.call.name })],
    delta: (block, event, original) =>
      partOf(block, 'delta', original, { delta: 'id' in event ? event.argumentsDelta : event.text }),
    move: (block, original) => ({ data: { ...asObject(original.data), id: idOf(block) } }),
    stop(block, original) {
      const { call, kind } = block;
      if (!call) return [original && !kind ? original : partOf(block, 'end', original)];
      const made = { type: 'tool-call', toolCallId: call.id, toolName: call.name, input: call.arguments || '{}' };
      const part = { data: { ...asObject(original?.data), ...made } };
      return original ? [part] : [partOf(block, 'end', undefined), part];
    },
    ending({ frames: [finish], id, model: modelId = finish ? undefined : modelOf(request), finishReason, usage }) {
      const named = id || modelId ? [{ data: defined({ type: 'response-metadata', id, modelId }) }] : [];
      return [...named, { data: withEnding({ ...asObject(finish?.data), type: 'finish' }, finishReason, usage) }];
    },
  };
}

import type { OutputEvent } from '../../../core/model.js';
import type { Frame, FrameReading, JsonObject, ResponseSummary } from '../../format.js';
import { summarize } from '../../shared/answer.js';
import type { Block, BlockDialect } from '../../shared/block-encoder.js';
import { asCount, asObject, asText } from '../../shared/json.js';
import { SummaryReader } from '../../shared/summary-reader.js';
import { failureInFrame } from './common.js';
import { encodeUsage, isAppTool, reportIn, STOP_REASONS } from './converse-response.js';

const OTHER_OUTPUT: FrameReading = { events: [{ type: 'text', text: '' }] };
const CLOSES: FrameReading = { events: [], waits: true };

export class ConverseReader extends SummaryReader {
  /** The tool calls whose blocks are open, by index. */
  readonly #calls = new Map<unknown, { id: string; name: string }>();
  #ending: JsonObject = {};

  read(frame: Frame): FrameReading {
    const data = asObject(frame.data);
    switch (frame.event) {
      case 'contentBlockDelta':
        return this.#readDelta(data.contentBlockIndex, asObject(data.delta));
      case 'contentBlockStart': {
        const { toolUse } = asObject(data.start);
        if (!isAppTool(toolUse)) return OTHER_OUTPUT;
        const call = { id: asText(asObject(toolUse).toolUseId) ?? '', name: asText(asObject(toolUse).name) ?? '' };
        this.#calls.set(data.contentBlockIndex, call);
        return { events: [{ type: 'tool_call', ...call, argumentsDelta: '' }] };
      }
      case 'contentBlockStop':
        this.#calls.delete(data.contentBlockIndex);
        return CLOSES;
      case 'messageStop':
      case 'metadata':
        this.#ending = { ...this.#ending, ...data };
        if (this.#ending.stopReason) this.state = this.#ending.usage ? 'closed' : 'complete';
        return CLOSES;
      default:
        this.failure ??= failureInFrame(frame);
        return { events: [] };
    }
  }

  summary(): ResponseSummary {
    return summarize(reportIn(this.#ending));
  }

  #readDelta(index: unknown, delta: JsonObject): FrameReading {
    const kind = kindOf(delta);
    const call = this.#calls.get(index);
    if (!kind || (kind === 'tool_call' && !call)) return OTHER_OUTPUT;
    const text = asText(delta.text ?? asObject(delta.reasoningContent).text ?? asObject(delta.toolUse).input);
    // A signature ends a reasoning block, so hold it back with the block's stop frame.
    if (!text) return CLOSES;
    if (kind !== 'tool_call') return { events: [{ type: kind, text }] };
    return { events: call ? [{ type: kind, ...call, argumentsDelta: text }] : [] };
  }
}

function kindOf(delta: JsonObject): OutputEvent['type'] | undefined {
  if (delta.text !== undefined) return 'text';
  if (delta.reasoningContent) return 'reasoning';
  return delta.toolUse ? 'tool_call' : undefined;
}

function deltaOf(event: OutputEvent): JsonObject {
  if (event.type === 'tool_call') return { toolUse: { input: event.argumentsDelta } };
  return event.type === 'text' ? { text: event.text } : { reasoningContent: { text: event.text } };
}

function frameOf(event: string | undefined, { index }: Block, original: Frame | undefined, fields?: JsonObject): Frame {
  return { event, data: { ...asObject(original?.data), contentBlockIndex: index, ...fields } };
}

export const DIALECT: BlockDialect = {
  createReader: () => new ConverseReader(),
  roleOfFrame({ event, data }) {
    if (event === 'messageStart') return { role: 'opening' };
    if (event === 'messageStop' || event === 'metadata') return { role: 'ending' };
    const { contentBlockIndex, start, delta } = asObject(data);
    const block = { key: String(contentBlockIndex), index: asCount(contentBlockIndex) };
    if (event === 'contentBlockStop') return { role: 'stop', ...block };
    if (event === 'contentBlockStart') {
      return { role: 'start', ...block, kind: isAppTool(asObject(start).toolUse) ? 'tool_call' : undefined };
    }
    // A citation belongs to a text block, which has no start.
    const kind = asObject(delta).citation ? 'text' : kindOf(asObject(delta));
    return event === 'contentBlockDelta' ? { role: 'delta', ...block, kind } : undefined;
  },
  opening: () => [{ event: 'messageStart', data: { role: 'assistant' } }],
  start(block, original) {
    if (!block.call) return original ? [frameOf('contentBlockStart', block, original)] : [];
    const given = asObject(asObject(asObject(original?.data).start).toolUse);
    const toolUse = { ...given, toolUseId: block.call.id, name: block.call.name };
    return [frameOf('contentBlockStart', block, original, { start: { toolUse } })];
  },
  delta: (block, event, original) => frameOf('contentBlockDelta', block, original, { delta: deltaOf(event) }),
  move: (block, original) => frameOf(original.event, block, original),
  stop: (block, original) => [frameOf('contentBlockStop', block, original)],
  ending({ frames, finishReason, usage }) {
    const dataOf = (name: string) => asObject(frames.find(({ event }) => event === name)?.data);
    const stop = dataOf('messageStop');
    const metadata = { metrics: { latencyMs: 0 }, usage: encodeUsage({}), ...dataOf('metadata') };
    return [
      { event: 'messageStop', data: { ...stop, stopReason: STOP_REASONS.write(finishReason, stop.stopReason) } },
      { event: 'metadata', data: usage ? { ...metadata, usage: encodeUsage(usage) } : metadata },
    ];
  },
};

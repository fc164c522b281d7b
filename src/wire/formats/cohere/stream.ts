import type { OutputEvent } from '../../../core/model.js';
import type { Frame, FrameReading, JsonObject, ResponseSummary } from '../../format.js';
import { summarize } from '../../shared/answer.js';
import type { Block, BlockDialect } from '../../shared/block-encoder.js';
import { madeUpId } from '../../shared/events.js';
import { asCount, asObject, asText } from '../../shared/json.js';
import { SummaryReader } from '../../shared/summary-reader.js';
import { reportIn, withEnding } from './response.js';

const BLOCK_EVENT = /^(content|tool-call)-(start|delta|end)$/;

const messageIn = (data: JsonObject) => asObject(asObject(data.delta).message);

function kindOf(content: unknown): 'text' | 'reasoning' {
  const { type, thinking } = asObject(content);
  return type === 'thinking' || thinking !== undefined ? 'reasoning' : 'text';
}

export class EventReader extends SummaryReader {
  /** The tool calls, by index. */
  readonly #calls = new Map<unknown, { id: string; name: string }>();
  #ending: JsonObject = {};

  read(frame: Frame): FrameReading {
    const data = asObject(frame.data);
    const { content, tool_calls } = messageIn(data);
    switch (data.type) {
      case 'content-start':
      case 'content-delta': {
        const text = asText(asObject(content).text ?? asObject(content).thinking);
        return { events: text ? [{ type: kindOf(content), text }] : [] };
      }
      case 'tool-call-start':
      case 'tool-call-delta':
        return this.#readCall(data, asObject(tool_calls));
      case 'tool-plan-delta':
        return { events: [{ type: 'text', text: '' }] };
      case 'message-start':
        this.identify(data.id, undefined);
        return { events: [] };
      case 'message-end': {
        this.#ending = asObject(data.delta);
        this.state = 'closed';
        const message = asText(this.#ending.error);
        if (message) this.failure = { message, code: asText(this.#ending.finish_reason), retryable: true };
        return { events: [], waits: true };
      }
      default:
        return { events: [], waits: data.type === 'content-end' || data.type === 'tool-call-end' };
    }
  }

  summary(): ResponseSummary {
    return summarize({ id: this.id, ...reportIn(this.#ending) });
  }

  #readCall({ type, index }: JsonObject, piece: JsonObject): FrameReading {
    const { name, arguments: text } = asObject(piece.function);
    const isStart = type === 'tool-call-start';
    if (isStart) this.#calls.set(index, { id: asText(piece.id) ?? `call_${index}`, name: asText(name) ?? '' });
    const call = this.#calls.get(index);
    const argumentsDelta = asText(text) ?? '';
    return { events: call && (isStart || argumentsDelta) ? [{ type: 'tool_call', ...call, argumentsDelta }] : [] };
  }
}

const frameOf = (type: string, fields: JsonObject): Frame => ({ event: type, data: { type, ...fields } });

function blockFrame({ call, index }: Block, step: string, message?: JsonObject): Frame {
  return frameOf(`${call ? 'tool-call' : 'content'}-${step}`, { index, ...(message && { delta: { message } }) });
}

function contentOf(event: OutputEvent): JsonObject {
  if (event.type === 'tool_call') return { tool_calls: { function: { arguments: event.argumentsDelta } } };
  return { content: { [event.type === 'text' ? 'text' : 'thinking']: event.text } };
}

export const DIALECT: BlockDialect = {
  countsCallsApart: true,
  createReader: () => new EventReader(),
  roleOfFrame(frame) {
    const data = asObject(frame.data);
    if (data.type === 'message-start') return { role: 'opening' };
    if (data.type === 'message-end' || frame.data === '[DONE]') return { role: 'ending' };
    const [, prefix, step] = BLOCK_EVENT.exec(String(data.type)) ?? [];
    const kind = prefix === 'content' ? kindOf(messageIn(data).content) : 'tool_call';
    const role = step === 'start' || step === 'delta' ? step : 'stop';
    return prefix ? { role, key: `${prefix} ${data.index}`, index: asCount(data.index), kind } : undefined;
  },
  opening: ({ id = madeUpId('') }) => [frameOf('message-start', { id, delta: { message: { role: 'assistant' } } })],
  start(block) {
    const { call, kind } = block;
    const type = kind === 'text' ? kind : 'thinking';
    const tool_calls = call && { id: call.id, type: 'function', function: { name: call.name, arguments: '' } };
    return [blockFrame(block, 'start', tool_calls ? { tool_calls } : { content: { type, [type]: '' } })];
  },
  delta: (block, event) => blockFrame(block, 'delta', contentOf(event)),
  move: ({ index }, original) => ({ ...original, data: { ...asObject(original.data), index } }),
  stop: (block) => [blockFrame(block, 'end')],
  ending({ frames: [end, ...after], finishReason, usage }) {
    const data = asObject(end?.data);
    return [
      frameOf('message-end', { ...data, delta: withEnding(asObject(data.delta), finishReason, usage) }),
      ...after,
    ];
  },
};

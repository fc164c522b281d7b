import type { OutputEvent } from '../../../core/model.js';
import type { Frame, JsonObject, WireRequest } from '../../format.js';
import type { Block, BlockDialect } from '../../shared/block-encoder.js';
import { asCount, asObject, defined, isObject, omit } from '../../shared/json.js';
import { isContent } from './parts.js';
import { DELTA_KINDS, DONE, InteractionReader, statusIn, typeOf } from './reader.js';
import { blankInteraction, rawFinishReasonOf, statusFor } from './response.js';
import { STEP_TYPES, STEPS, withStepText } from './steps.js';
import { encodeUsage } from './usage.js';

const COMPLETED = 'interaction.completed';

function frameOf(type: string, fields: JsonObject, original?: Frame): Frame {
  return { event: type, data: { ...asObject(original?.data), ...fields, event_type: type } };
}

function deltaOf(event: OutputEvent): JsonObject {
  if (event.type === 'tool_call') return { type: 'arguments_delta', arguments: event.argumentsDelta };
  const content = { type: 'text', text: event.text };
  return event.type === 'text' ? content : { type: 'thought_summary', content };
}

/** A step starts without its text and arguments, which follow as deltas. */
function emptyStep({ kind, call }: Block, given: unknown): unknown {
  const step = isObject(given) ? given : undefined;
  if (call) return STEPS.withCall({ ...call, arguments: {} }, step);
  if (kind !== 'text' && kind !== 'reasoning') return step;
  if (!step) return { type: STEP_TYPES[kind] };
  return STEPS.textOf(step) ? withStepText(kind, '', step) : step;
}

const roleOfFrame: BlockDialect['roleOfFrame'] = (frame) => {
  const type = typeOf(frame);
  const { index, step, delta } = asObject(frame.data);
  const block = { key: String(index), index: asCount(index) };
  if (type === 'step.start') {
    const kind = asObject(step).type === 'model_output' ? 'text' : STEPS.kindOf(asObject(step));
    return { role: 'start', ...block, kind };
  }
  if (type === 'step.delta') {
    const kind = isContent(asObject(delta)) ? 'text' : DELTA_KINDS.get(asObject(delta).type);
    return { role: 'delta', ...block, kind };
  }
  if (type === 'step.stop') return { role: 'stop', ...block };
  if (type === 'interaction.created') return { role: 'opening' };
  return frame.data === DONE || rawFinishReasonOf(statusIn(frame)) ? { role: 'ending' } : undefined;
};

export function dialectFor(request: WireRequest): BlockDialect {
  let opened: JsonObject | undefined;
  return {
    createReader: () => new InteractionReader(),
    roleOfFrame,
    opening(response) {
      opened = blankInteraction(request, response);
      return [frameOf('interaction.created', { interaction: opened })];
    },
    start: (block, original) => [
      frameOf('step.start', { index: block.index, step: emptyStep(block, asObject(original?.data).step) }, original),
    ],
    delta: ({ index }, event, original) => frameOf('step.delta', { index, delta: deltaOf(event) }, original),
    move: ({ index }, original) => frameOf('step.delta', { index }, original),
    stop: ({ index }, original) => [frameOf('step.stop', { index }, original)],
    ending({ frames, id, model, finishReason, usage }) {
      const ends = frames.filter(({ data }) => data !== DONE);
      const last = ends.at(-1);
      const status = statusFor(finishReason, last && statusIn(last), false);
      const completed = ends.find((frame) => typeOf(frame) === COMPLETED);
      const given = asObject(completed?.data).interaction ?? opened ?? blankInteraction(request, { id, model });
      const counts = usage && encodeUsage(usage, asObject(given).usage);
      // Drop `steps`, because the last frame may repeat them as they were before the edit.
      const interaction = { ...omit(asObject(given), 'steps'), ...defined({ id, model, status, usage: counts }) };
      const updates = ends
        .filter((frame) => frame !== completed)
        .map((frame) => (asObject(frame.data).status ? frameOf(String(typeOf(frame)), { status }, frame) : frame));
      return [...updates, frameOf(COMPLETED, { interaction }, completed), { event: 'done', data: DONE }];
    },
  };
}

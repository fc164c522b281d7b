import type { OtherPiece, OutputEvent } from '../../../core/model.js';
import { readEmbeddedFailure } from '../../failure.js';
import type { Failure, Frame, FrameReading, JsonObject, ResponseSummary, StreamReader } from '../../format.js';
import { summarize } from '../../shared/answer.js';
import { asObject, asText, defined, isObject, omit, unlessEmpty } from '../../shared/json.js';
import { failureOf, rawFinishReasonOf, reportedIn } from './response.js';
import { otherOutputIn, STEPS, stepsOf } from './steps.js';
import { chargedToolOf } from './usage.js';

export const DONE = '[DONE]';
const OTHER_OUTPUT: OutputEvent = { type: 'text', text: '' };

export const typeOf = ({ event, data }: Frame): unknown => asObject(data).event_type ?? event;

/** The status that a frame gives to the interaction. */
export function statusIn(frame: Frame): unknown {
  const { interaction, status } = asObject(frame.data);
  const [, named] = /^interaction\.(completed|cancelled)$/.exec(asText(typeOf(frame)) ?? '') ?? [];
  return asObject(interaction).status ?? status ?? named;
}

export class InteractionReader implements StreamReader {
  state: StreamReader['state'] = 'open';
  failure: Failure | undefined;
  isResumable = false;
  #interaction: JsonObject = {};
  /** The calls whose steps are open, by index. */
  readonly #calls = new Map<unknown, { id: string; name: string }>();
  readonly #chargedTools = new Set<string>();
  #callCount = 0;
  #hasSteps = false;

  read(frame: Frame): FrameReading {
    if (frame.data === DONE) {
      if (this.state === 'complete') this.state = 'closed';
      return { events: [], waits: true };
    }
    const data = asObject(frame.data);
    const type = typeOf(frame);
    // Each usage report is a running total.
    const usage = data.usage ?? asObject(data.metadata).total_usage;
    if (isObject(usage)) this.#interaction.usage = usage;
    this.isResumable = Boolean(data.continuation_token);
    if (type === 'step.delta') return this.#readDelta(data.index, asObject(data.delta));
    if (type === 'step.start') {
      const events = this.#readStep(data.index, asObject(data.step));
      return events.length > 0 ? { events } : { events, waits: true };
    }
    if (type === 'step.stop') {
      this.#calls.delete(data.index);
      return { events: [], waits: true };
    }
    if (type !== 'error' && !data.error) return this.#readInteraction(frame, data);
    this.failure = readEmbeddedFailure(frame.data);
    return { events: [] };
  }

  summary(): ResponseSummary {
    return summarize(reportedIn(this.#interaction, this.#callCount > 0, [...this.#chargedTools]));
  }

  #readInteraction(frame: Frame, data: JsonObject): FrameReading {
    const interaction = asObject(data.interaction);
    const status = statusIn(frame);
    const id = asText(interaction.id) ?? asText(data.interaction_id);
    Object.assign(this.#interaction, omit(interaction, 'id', 'steps', 'outputs'), defined({ id, status }));
    if (status === 'failed') this.failure ??= failureOf({ ...interaction, status });
    if (!rawFinishReasonOf(status)) return { events: [] };
    this.state = 'complete';
    // If no step was streamed, read the output from this final frame.
    const steps = this.#hasSteps ? [] : stepsOf(interaction)[1];
    return { events: steps.flatMap((step, index) => this.#readStep(index, step)), waits: true };
  }

  #readStep(index: unknown, step: JsonObject): OutputEvent[] {
    this.#hasSteps = true;
    for (const tool of chargedToolOf(step)) this.#chargedTools.add(tool);
    const type = STEPS.kindOf(step);
    if (!type) return [OTHER_OUTPUT];
    if (type !== 'tool_call') return STEPS.textOf(step) ? [{ type, text: STEPS.textOf(step) }] : [];
    const { id, name } = STEPS.callOf(step, this.#callCount++);
    this.#calls.set(index, { id, name });
    const whole = unlessEmpty(asObject(step.arguments));
    return [{ type, id, name, argumentsDelta: whole ? JSON.stringify(whole) : '' }];
  }

  #readDelta(index: unknown, delta: JsonObject): FrameReading {
    // The signature ends a thought, so hold it back with the thought's stop frame.
    if (delta.type === 'thought_signature') return { events: [], waits: true };
    const call = delta.type === 'arguments_delta' ? this.#calls.get(index) : undefined;
    if (call) {
      const argumentsDelta = asText(delta.arguments);
      return { events: argumentsDelta ? [{ type: 'tool_call', ...call, argumentsDelta }] : [] };
    }
    const isThought = delta.type === 'thought_summary';
    const { text } = isThought ? asObject(delta.content) : delta;
    if (typeof text !== 'string') return { events: [OTHER_OUTPUT] };
    return { events: text ? [{ type: isThought ? 'reasoning' : 'text', text }] : [] };
  }
}

/** The deltas that are text, reasoning or a call, or that belong to one. */
export const DELTA_KINDS = new Map<unknown, OutputEvent['type']>([
  ['text', 'text'],
  ['text_annotation_delta', 'text'],
  ['thought_summary', 'reasoning'],
  ['thought_signature', 'reasoning'],
  ['arguments_delta', 'tool_call'],
]);

/** A hosted tool's deltas fill in its step, and audio comes in pieces. Each image or document comes whole. */
export function otherOutputOf({ data }: Frame): OtherPiece[] {
  const { index, step, delta } = asObject(data);
  const keyed = ({ block }: OtherPiece) =>
    /^(?:image|document|video)$/.test(String(block.type)) ? { block } : { block, key: `${index} ${block.type}` };
  if (isObject(step)) return otherOutputIn(step).map(keyed);
  return isObject(delta) && !DELTA_KINDS.has(delta.type) ? [keyed({ block: delta })] : [];
}

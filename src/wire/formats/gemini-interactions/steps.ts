/** The steps of an interaction's output. */
import type { OtherOutput } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { type BlockCodec, divide, type TextKind } from '../../shared/blocks.js';
import { asObjects, asText } from '../../shared/json.js';
import { argumentsObject, parseArguments } from '../../shared/tool-arguments.js';

export const STEP_TYPES = { text: 'model_output', reasoning: 'thought' };

const listFieldOf = ({ type }: JsonObject) => (type === 'thought' ? 'summary' : 'content');
const partsIn = (step: JsonObject) => asObjects(step[listFieldOf(step)]);
const isText = ({ type }: JsonObject) => type === 'text';
const textsOf = (step: JsonObject) => partsIn(step).flatMap((part) => (isText(part) ? (asText(part.text) ?? '') : []));

export function withStepText(kind: TextKind, text: string, step: JsonObject = { type: STEP_TYPES[kind] }): JsonObject {
  const pieces = divide(text, textsOf(step));
  const parts = partsIn(step).flatMap<JsonObject>((part) => {
    if (!isText(part)) return part;
    const piece = pieces.shift();
    return piece || piece === part.text ? { ...part, text: piece } : [];
  });
  if (pieces[0]) parts.push({ type: 'text', text });
  return { ...step, [listFieldOf(step)]: parts };
}

export const STEPS: BlockCodec = {
  kindOf(step) {
    if (step.type === 'function_call') return 'tool_call';
    if (step.type === 'thought') return 'reasoning';
    const isOnlyMedia = partsIn(step).length > 0 && !partsIn(step).some(isText);
    return step.type === 'model_output' && !isOnlyMedia ? 'text' : undefined;
  },
  textOf: (step) => textsOf(step).join(''),
  callOf: (step, position) => ({
    id: asText(step.id) ?? `call_${position}`,
    name: asText(step.name) ?? '',
    arguments: parseArguments(step.arguments),
  }),
  withText(kind, text, original) {
    const step = withStepText(kind, text, original);
    // An empty thought is kept, because it carries a signature.
    return kind === 'text' && partsIn(step).length === 0 ? undefined : step;
  },
  withCall: ({ id, name, arguments: value }, original) => ({
    ...original,
    type: 'function_call',
    id,
    name,
    arguments: argumentsObject(value),
  }),
};

/** The parts of a step that are not text, reasoning or a function call: media, or a hosted tool's work. */
export function otherOutputIn(step: JsonObject): OtherOutput[] {
  if (step.type !== 'model_output') return STEPS.kindOf(step) ? [] : [{ block: step }];
  return partsIn(step).flatMap((block) => (isText(block) ? [] : { block }));
}

/** Splits an interaction's steps into input and output. A polled interaction repeats its input first. */
export function stepsOf({ steps, outputs }: JsonObject): [input: JsonObject[], output: JsonObject[]] {
  // Some models still answer with a flat list of content.
  if (!steps && Array.isArray(outputs)) {
    const isStep = ({ type }: JsonObject) => /^thought$|_(?:call|result)$/.test(asText(type) ?? '');
    return [[], asObjects(outputs).map((each) => (isStep(each) ? each : { type: 'model_output', content: [each] }))];
  }
  const all = asObjects(steps);
  const start = all.findLastIndex(({ type }) => type === 'user_input' || type === 'function_result') + 1;
  return [all.slice(0, start), all.slice(start)];
}

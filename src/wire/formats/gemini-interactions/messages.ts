/** The input is text, user content, or a list of steps. Each step is one neutral message. */
import type { Message, Part } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { asObjects, asText, defined, isObject, omit } from '../../shared/json.js';
import { FORM, formOf, leftoversOf, loneText, partsOf, textOf, withLeftovers } from '../../shared/leftovers.js';
import { decodePart, decodeParts, encodeParts, isContent } from './parts.js';

const simplest = (parts: Part[]) => loneText(parts) ?? parts;

/** Whether the input is the content of one message, with no step around it. */
function isBare(input: unknown): boolean {
  const entries = asObjects([input].flat());
  return entries.length > 0 && entries.every(isContent);
}

function decodeThought(wire: JsonObject): Message {
  const content = decodeParts(wire.summary).map((part) =>
    part.type === 'text' ? { ...part, type: 'reasoning' } : part,
  );
  return withLeftovers({ role: 'assistant', content } as Message, content.length > 0 ? omit(wire, 'summary') : wire);
}

function decodeStep(wire: JsonObject): Message {
  const { type, content } = wire;
  if (type === 'thought') return decodeThought(wire);
  // Before it had steps, the API took turns with a role.
  const isTurn = type === undefined && typeof wire.role === 'string';
  const isText = typeof content === 'string';
  if ((isTurn || type === 'user_input' || type === 'model_output') && (isText || Array.isArray(content))) {
    const role = type === 'model_output' || wire.role === 'model' ? 'assistant' : 'user';
    const rest = { ...omit(wire, 'type', 'content'), [FORM]: isText ? 'text' : undefined };
    return withLeftovers({ role, content: isText ? content : simplest(decodeParts(content)) }, rest);
  }
  const part = decodePart(wire);
  if (part.type === 'tool_call') return { role: 'assistant', content: [part] };
  if (part.type === 'tool_result') return { role: 'tool', content: [part] };
  const role = isContent(wire) || type === 'user_input' ? 'user' : 'assistant';
  return withLeftovers({ role, content: [part] }, { [FORM]: 'bare' });
}

function decodeInput(input: unknown): Message[] {
  if (typeof input === 'string') return [{ role: 'user', content: input }];
  if (isBare(input)) return [{ role: 'user', content: simplest(decodeParts([input].flat())) }];
  return asObjects([input].flat()).map(decodeStep);
}

export function decodeMessages({ system_instruction, input }: JsonObject): Message[] {
  const content = asText(system_instruction);
  return content ? [{ role: 'system', content }, ...decodeInput(input)] : decodeInput(input);
}

const isStep = ({ type }: Part) => type === 'tool_call' || type === 'tool_result';

function encodeMessage(message: Message): JsonObject[] {
  const rest = leftoversOf(message);
  const { role, content } = message;
  if (formOf(message) === 'bare') return encodeParts(content);
  if (rest.type === 'thought') {
    const parts = partsOf(content).map((part) =>
      part.type === 'reasoning' ? { ...part, type: 'text' as const } : part,
    );
    return [parts.length > 0 ? { ...rest, summary: encodeParts(parts) } : rest];
  }
  const staysText = typeof content === 'string' && formOf(message) === 'text';
  if (rest.role) return [{ ...rest, content: staysText ? content : encodeParts(content) }];
  const step = { ...rest, type: role === 'assistant' ? 'model_output' : 'user_input' };
  if (typeof content === 'string' || content.length === 0) {
    return [{ ...step, content: staysText ? content : encodeParts(content) }];
  }
  const steps = encodeParts(content.filter(isStep));
  const said = encodeParts(content.filter((part) => !isStep(part)));
  if (said.length === 0) return steps;
  // Text goes before an assistant's tool calls, but after tool results.
  return role === 'assistant' ? [{ ...step, content: said }, ...steps] : [...steps, { ...step, content: said }];
}

/** The input keeps the form that the app used, as long as that form can represent it. */
function encodeInput(turns: Message[], original: unknown): unknown {
  const steps = turns.flatMap(encodeMessage);
  const [only] = steps;
  if (!only) return original ? [] : original;
  if (steps.length > 1) return steps;
  if (only.type === 'user_input' && !turns[0]?.providerData) {
    if (typeof original === 'string' && typeof turns[0]?.content === 'string') return turns[0].content;
    const content = asObjects(only.content);
    if (isBare(original) && isBare(content)) return isObject(original) && content.length === 1 ? content[0] : content;
  }
  return isObject(original) && !isBare(original) ? only : steps;
}

/** No step can hold a system message, so each one goes into `system_instruction`. */
export function encodeMessages(body: JsonObject, messages: Message[]): JsonObject {
  const system = messages.filter(({ role }) => role === 'system').map(({ content }) => textOf(content));
  const turns = messages.filter(({ role }) => role !== 'system');
  const noInstruction = asText(body.system_instruction) ? undefined : body.system_instruction;
  const system_instruction = system.length > 0 ? system.join('\n\n') : noInstruction;
  return defined({ ...body, system_instruction, input: encodeInput(turns, body.input) });
}

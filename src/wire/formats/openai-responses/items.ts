/** The items of a response's output. */
import type { OtherOutput } from '../../../core/model.js';
import type { JsonObject } from '../../format.js';
import { type BlockCodec, divide, type TextKind } from '../../shared/blocks.js';
import { madeUpId } from '../../shared/events.js';
import { asObjects, asText } from '../../shared/json.js';
import { argumentsText, parseArguments } from '../../shared/tool-arguments.js';

export type PartList = 'content' | 'summary';
export const PART_LISTS: PartList[] = ['summary', 'content'];

/** Whether the part holds neutral text. A refusal does not. */
export function isTextPart({ type }: JsonObject): boolean {
  return type === 'output_text' || type === 'summary_text' || type === 'reasoning_text';
}

/** A part, or a frame about one, with new text. Log probabilities are cleared, since they would reveal the old text. */
export function withPartText(part: JsonObject, text: string, field = 'text'): JsonObject {
  if (part[field] === text) return part;
  return { ...part, [field]: text, ...(part.logprobs !== undefined && { logprobs: [] }) };
}

export function blankItem(kind: TextKind, id: string): JsonObject {
  if (kind === 'reasoning') return { id, type: 'reasoning', summary: [] };
  return { id, type: 'message', status: 'completed', role: 'assistant', content: [] };
}

export function blankPart(kind: TextKind): [PartList, JsonObject] {
  if (kind === 'reasoning') return ['summary', { type: 'summary_text', text: '' }];
  return ['content', { type: 'output_text', text: '', annotations: [] }];
}

export const ID_PREFIXES = { text: 'msg_', reasoning: 'rs_', tool_call: 'fc_' };

function textsOf(item: JsonObject): string[] {
  const parts = PART_LISTS.flatMap((list) => asObjects(item[list]));
  return parts.filter(isTextPart).map((part) => asText(part.text) ?? '');
}

export const ITEMS: BlockCodec = {
  kindOf({ type, content }) {
    if (type === 'function_call') return 'tool_call';
    if (type === 'reasoning') return type;
    const refuses = Array.isArray(content) && content.length > 0 && !asObjects(content).some(isTextPart);
    return type === 'message' && !refuses ? 'text' : undefined;
  },
  textOf: (item) => textsOf(item).join(''),
  callOf: (item, position) => ({
    id: asText(item.call_id) ?? asText(item.id) ?? `call_${position}`,
    name: asText(item.name) ?? '',
    arguments: parseArguments(item.arguments),
  }),
  withText(kind, text, original) {
    const item = { ...(original ?? blankItem(kind, madeUpId(ID_PREFIXES[kind]))) };
    const pieces = divide(text, textsOf(item));
    for (const list of PART_LISTS.filter((name) => Array.isArray(item[name]))) {
      item[list] = asObjects(item[list]).flatMap<JsonObject>((part) => {
        if (!isTextPart(part)) return part;
        const piece = pieces.shift();
        return piece || piece === part.text ? withPartText(part, piece ?? '') : [];
      });
    }
    const [list, part] = blankPart(kind);
    if (pieces[0]) item[list] = [...asObjects(item[list]), { ...part, text }];
    // An empty reasoning item is kept, because it carries an id and encrypted content.
    return kind === 'text' && asObjects(item.content).length === 0 ? undefined : item;
  },
  withCall: ({ id, name, arguments: value }, original = { id: `fc_${id}`, status: 'completed' }) => ({
    ...original,
    type: 'function_call',
    call_id: id,
    name,
    arguments: argumentsText(value, original.arguments),
  }),
};

/** The parts of an item that are not text, reasoning or a function call. For a message, that is its refusal. */
export function otherOutputIn(item: JsonObject): OtherOutput[] {
  if (item.type !== 'message') return ITEMS.kindOf(item) ? [] : [{ block: item }];
  return asObjects(item.content).flatMap((block) => (isTextPart(block) ? [] : { block }));
}

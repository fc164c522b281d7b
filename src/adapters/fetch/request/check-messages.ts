import type { Message, Part } from '../../../core/model.js';
import { invalid, list, nonBlank, oneOf, record } from '../../../core/util/check.js';

/** The fields that each type of part must have as strings. */
const STRINGS: Record<Part['type'], readonly string[]> = {
  text: ['text'],
  reasoning: ['text'],
  tool_call: ['id', 'name'],
  tool_result: ['id'],
  blob: ['data'],
  uri: ['uri'],
  file: ['fileId'],
  other: [],
};
const TYPES = Object.keys(STRINGS);

/**
 * Validates edited messages, because a codec would silently drop what it does not know, such as a provider-shaped part.
 */
export function checkMessages(messages: readonly Message[]): void {
  for (const [index, message] of list('ctx.messages', messages).entries()) {
    const name = `ctx.messages[${index}]`;
    nonBlank(`${name}.role`, record(name, message).role);
    checkContent(`${name}.content`, message.content);
  }
}

function checkContent(name: string, content: Message['content']): void {
  if (typeof content === 'string') return;
  if (!Array.isArray(content)) throw invalid(name, 'a string or a list of parts', content);
  for (const [index, part] of content.entries()) {
    const at = `${name}[${index}]`;
    oneOf(`${at}.type`, record(at, part).type, TYPES);
    for (const field of STRINGS[part.type]) {
      const value: unknown = Reflect.get(part, field);
      if (typeof value !== 'string') throw invalid(`${at}.${field}`, 'a string', value);
    }
    if (part.type === 'tool_result') checkContent(`${at}.content`, part.content);
  }
}

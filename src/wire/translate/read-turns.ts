import type { Message, Part } from '../../core/model.js';
import { defined } from '../shared/json.js';
import { partsOf } from '../shared/leftovers.js';
import { Untranslatable } from './plain.js';
import { type SourceRules, textPart } from './rules.js';

type Result = Extract<Part, { type: 'tool_result' }>;

/** Links that only the original provider can open. */
const PRIVATE_LINK =
  /^(?!https?:)|^https:\/\/(?:generativelanguage\.googleapis\.com|(?:www\.)?youtube\.com|youtu\.be)\//;

const isNotBlank = (part: Part) => part.type !== 'text' || part.text.trim() !== '';

function plainParts(content: Message['content'], source: SourceRules): Part[] {
  return partsOf(content).flatMap((given) =>
    (source.parts?.(given) ?? [given]).flatMap((part) => plainPart(part, source)),
  );
}

/** Reasoning is left out, because it is signed for its own provider and no other accepts it. */
function plainPart({ providerData = {}, ...part }: Part, source: SourceRules): Part[] {
  if (part.type === 'reasoning') return [];
  if (part.type === 'file' || (part.type === 'uri' && PRIVATE_LINK.test(part.uri))) throw new Untranslatable('file_id');
  if (part.type === 'blob' && part.mimeType?.startsWith('text/'))
    return [textPart(Buffer.from(part.data, 'base64').toString())];
  if (part.type === 'tool_result') return [{ ...part, content: plainParts(part.content, source).filter(isNotBlank) }];
  if (part.type === 'other') throw new Untranslatable(String(providerData.type ?? Object.keys(providerData)[0]));
  return [part as Part];
}

/** Rejoins an answer's text, which may be split at each citation, or into one message per chunk. */
function withWholeText(messages: readonly Message[], source: SourceRules): { role: string; content: Part[] }[] {
  const whole: { role: string; content: Part[] }[] = [];
  for (const { role, name, content } of messages) {
    const isChunk = source.splitsAnswers && role === 'assistant' && whole.at(-1)?.role === role;
    if (!isChunk) whole.push({ role, content: name && role === 'user' ? [textPart(`${name}:`)] : [] });
    const parts = whole.at(-1)?.content ?? [];
    for (const part of plainParts(content, source)) {
      const last = parts.at(-1);
      if (role === 'assistant' && last?.type === 'text' && part.type === 'text') last.text += part.text;
      else parts.push(part);
    }
  }
  return whole;
}

/** Merges consecutive messages with the same role, and puts each turn's results after it in call order. */
export function turnsOf(messages: readonly Message[], source: SourceRules): Message[] {
  const keyOf = source.pairingKey ?? (({ id }) => id);
  const spoken: { role: string; content: Part[] }[] = [];
  const results = new Map<string, Result[]>();
  let isAnswered = false;
  for (const message of withWholeText(messages, source)) {
    const role = message.role === 'assistant' ? 'assistant' : 'user';
    for (const part of message.content.filter(isNotBlank)) {
      if (part.type === 'tool_result') results.set(keyOf(part), [...(results.get(keyOf(part)) ?? []), part]);
      else if (spoken.at(-1)?.role === role && !isAnswered) spoken.at(-1)?.content.push(part);
      else spoken.push({ role, content: [part] });
      isAnswered = part.type === 'tool_result';
    }
  }
  const turns = spoken.flatMap((turn) => {
    const calls = turn.content.filter((part) => part.type === 'tool_call');
    const answers = calls.map(({ id, name }) => {
      const result = results.get(keyOf({ id, name }))?.shift();
      if (!result) throw new Untranslatable('unanswered_call');
      return defined({ ...result, name });
    });
    return calls.length > 0 ? [turn, { role: 'tool', content: answers }] : [turn];
  });
  if ([...results.values()].some((left) => left.length > 0)) throw new Untranslatable('orphan_result');
  return turns;
}

/* Adapts the turns of a plain request for one format and model. */
import type { Message, Part } from '../../core/model.js';
import type { RequestRules } from '../../core/models/model-facts.js';
import { partsOf, textOf } from '../shared/leftovers.js';
import { isImage, mimeTypeOf } from '../shared/media.js';
import { TRANSLATIONS } from './formats.js';
import { type ChatFormat, type PlainRequest, Untranslatable } from './plain.js';
import type { TargetRules } from './rules.js';

const BY_EXTENSION: Record<string, string> = {
  png: 'image/png',
  gif: 'image/gif',
  webp: 'image/webp',
  pdf: 'application/pdf',
};

/** Nine letters and digits: the only form that Mistral accepts, and one that all other providers accept too. */
const portableId = (unique: string) => unique.padStart(9, 'c').slice(-9);

export function callIdFor(format: ChatFormat, position: number, unique: string): string {
  return TRANSLATIONS[format].callIdAt?.(position) ?? portableId(unique);
}

function mediaFor(target: TargetRules, part: Part): Part {
  if (part.type !== 'blob' && part.type !== 'uri') return part;
  const guessed =
    BY_EXTENSION[
      /\.(\w+)(?:$|[?#])/.exec(part.type === 'uri' ? part.uri.replace(/^\w+:\/\/[^/]*/, '') : '')?.[1]?.toLowerCase() ??
        ''
    ];
  const mimeType =
    part.type === 'blob'
      ? mimeTypeOf(part)
      : (part.mimeType ?? guessed ?? (isImage(part) ? 'image/jpeg' : 'application/pdf'));
  if (!target.takesMedia(mimeType, part.type)) throw new Untranslatable('media_type');
  return { ...part, mimeType };
}

export function turnsFor(
  format: ChatFormat,
  plain: PlainRequest,
  rules: RequestRules,
  nameOf: (tool: string) => string,
): Message[] {
  const { target } = TRANSLATIONS[format];
  const isPrefilled = plain.turns.at(-1)?.role === 'assistant';
  if (isPrefilled && (!target.takesPrefill(plain, rules) || rules.noUserAfterTool)) throw new Untranslatable('prefill');

  const idOf = (position: number, unique: string) =>
    rules.needsCallIds ? portableId(unique) : callIdFor(format, position, unique);
  let [calls, results] = [0, 0];
  const turns = plain.turns.flatMap(({ role, content }): Message[] => {
    const apart: Part[] = [];
    const parts = partsOf(content).map((part, position): Part => {
      if (part.type === 'tool_call') return { ...part, id: idOf(calls, `${calls++}`), name: nameOf(part.name) };
      if (part.type !== 'tool_result') {
        if (role === 'assistant' && part.type !== 'text') throw new Untranslatable('assistant_media');
        return mediaFor(target, part);
      }
      const id = idOf(position, `${results++}`);
      const media = partsOf(part.content).flatMap((each) => (each.type === 'text' ? [] : mediaFor(target, each)));
      const takesMedia = media.length > 0 && target.takesMediaInResults;
      if (!takesMedia && media.length > 0)
        apart.push({ type: 'text', text: `From the result of ${part.name}:` }, ...media);
      const text = textOf(part.content);
      const content = takesMedia ? [...partsOf(text), ...media] : (target.resultText?.(text) ?? text);
      return { ...part, id, name: nameOf(part.name ?? ''), content };
    });
    const turn = {
      role,
      content:
        parts.every(({ type }) => type === 'text') && !target.keepsTextParts
          ? parts.map((part) => textOf([part])).join('\n\n')
          : parts,
    };
    return apart.length > 0 ? [turn, { role: 'user', content: apart }] : [turn];
  });
  if (rules.noUserAfterTool && turns.some(({ role }, index) => role === 'user' && turns[index - 1]?.role === 'tool')) {
    throw new Untranslatable('user_after_tool');
  }
  return target.finishTurns?.(turns, rules) ?? turns;
}

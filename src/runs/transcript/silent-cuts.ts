/* Version 0.2.0 dropped the first messages and tools of a long list without a mark. These are the signs that it leaves. */
import { ATTRIBUTE } from '../../telemetry/names.js';
import { isOurs, numberIn, type Span, textIn } from '../model/span.js';
import { isSystem } from './messages.js';
import type { Message } from './types.js';

/** A list that lost items ends up somewhat below the default limit of 64 KB. */
const NEAR_LIMIT_BYTES = 0.8 * 65_536;

/** Only the versions that mark their cuts write an outline. */
const mayCutSilently = (span: Span) => isOurs(span) && !(ATTRIBUTE.promptOutline in span.attributes);

function isNearLimit({ attributes }: Span, key: string): boolean {
  const text = textIn(attributes, key) ?? '';
  return text.length * 3 >= NEAR_LIMIT_BYTES && new TextEncoder().encode(text).length >= NEAR_LIMIT_BYTES;
}

/** A sentence, if messages are or may be missing from the start of `input`. */
export function lostMessages(span: Span, input: readonly Message[]): string | undefined {
  if (!mayCutSilently(span) || input.length === 0 || input.some(({ role }) => role === 'gap')) return undefined;
  if (!input.some(isSystem) && (numberIn(span.attributes, ATTRIBUTE.contextSystemTokens) ?? 0) > 0) {
    return 'The system prompt is missing from the file, and so may be the earliest messages.';
  }
  // If the user set a different limit, truncated texts are the only sign that the list was full.
  const startsMidway =
    input.find((message) => !isSystem(message))?.role !== 'user' &&
    input.some(({ parts }) => parts.some(({ isCut }) => isCut));
  return startsMidway || isNearLimit(span, ATTRIBUTE.inputMessages)
    ? 'This prompt may be incomplete: it is near the size limit, at which the earliest messages are dropped.'
    : undefined;
}

export const lostTools = (span: Span): string | undefined =>
  mayCutSilently(span) && isNearLimit(span, ATTRIBUTE.toolDefinitions)
    ? 'This list may be incomplete: it is near the size limit, at which the first tools are dropped.'
    : undefined;

import type { CallContext } from '../../protocol.js';
import { callOf, reportFault } from '../../protocol.js';

const CHARACTERS_PER_TOKEN = 4;
/** Roughly what a provider charges for an image. The length of its base64 is a poor guide to that. */
const ATTACHMENT_CHARACTERS = 1000 * CHARACTERS_PER_TOKEN;
/** Where the wire formats and our own `blob` part put base64. */
const BASE64_FIELD = /^(data|file_data|bytes|encrypted_content|signature|thoughtSignature)$/;
const BASE64_URL = /^data:[^,]{0,200};base64,/;

/** Estimates the request's text plus its `maxTokens`, which providers also count against the limit. */
export function estimateTokens(ctx: CallContext): number {
  const call = callOf(ctx);
  try {
    const characters = charactersIn(call.identity(ctx).request, '', new Set());
    return Math.max(0, Math.ceil(characters / CHARACTERS_PER_TOKEN) + (call.config(ctx)?.maxTokens ?? 0) || 0);
  } catch (fault) {
    reportFault('estimating tokens', fault);
    return 0;
  }
}

function charactersIn(value: unknown, field: string, ancestors: Set<object>): number {
  if (typeof value === 'string') {
    const isAttachment = value.length > ATTACHMENT_CHARACTERS && (BASE64_FIELD.test(field) || BASE64_URL.test(value));
    return isAttachment ? ATTACHMENT_CHARACTERS : value.length;
  }
  if (typeof value !== 'object' || value === null || ancestors.has(value)) return 0;
  if (ArrayBuffer.isView(value)) return ATTACHMENT_CHARACTERS;
  ancestors.add(value);
  let characters = 0;
  for (const [key, item] of Object.entries(value)) characters += charactersIn(item, key, ancestors);
  ancestors.delete(value);
  return characters;
}

import type { AttributeValue } from '@opentelemetry/api';
import { parseJson } from '../../core/util/text.js';

type Redact = (text: string) => string;

const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** A number that `redact` changes becomes text. */
export function redactValue(value: AttributeValue | undefined, redact: Redact): AttributeValue | undefined {
  if (typeof value === 'string') return redactText(value, redact);
  if (typeof value === 'number') {
    const redacted = redactText(String(value), redact);
    return redacted === String(value) ? value : redacted;
  }
  if (!Array.isArray(value)) return value;
  const items = value.map((item) => redactValue(item ?? undefined, redact));
  // A list holds values of one type.
  return (
    items.some((item) => typeof item === 'string') ? items.map((item) => item?.toString()) : items
  ) as AttributeValue;
}

/**
 * Most content is JSON, often with more JSON in its strings. `redact` gets each string unescaped, because a pattern may
 * not match the escaped form. The JSON is not parsed and re-serialised, since that would round long numbers.
 */
export function redactText(text: string, redact: Redact): string {
  if (!/^\s*["[{]/.test(text) || parseJson(text) === text) {
    const redacted = redact(text);
    if (typeof redacted !== 'string') throw new TypeError('redact must return a string');
    return redacted;
  }
  return text.replace(JSON_STRING_OR_NUMBER, (token) => {
    const said = token.startsWith('"') ? (JSON.parse(token) as string) : token;
    const redacted = redactText(said, redact);
    return redacted === said ? token : JSON.stringify(redacted);
  });
}

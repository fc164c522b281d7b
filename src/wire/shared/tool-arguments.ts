import { parseKeepingSource } from '../../core/util/json-source.js';
import type { JsonObject } from '../format.js';
import { isObject, sameJson } from './json.js';

/** Text that is not JSON stays text. So does a JSON string, because once parsed it would look like such text. */
export function parseArguments(text: unknown): unknown {
  if (typeof text !== 'string') return text ?? {};
  if (text === '') return {};
  try {
    const value = parseKeepingSource(text);
    return typeof value === 'string' ? text : value;
  } catch {
    return text;
  }
}

/**
 * Keeps the model's original JSON text if it has the same value, because prompt caches and large integers depend on it.
 */
export function argumentsText(value: unknown, spelling?: unknown): string {
  if (typeof spelling === 'string' && sameJson(parseArguments(spelling), value)) return spelling;
  return typeof value === 'string' ? value : JSON.stringify(value === undefined ? {} : value);
}

/** Returns `text` if re-serialising its parsed value would give different text. */
export function nonCanonicalText(text: unknown, value: unknown): unknown {
  return argumentsText(value) === text ? undefined : text;
}

/** For the formats whose arguments can only be an object. */
export function argumentsObject(value: unknown): JsonObject {
  const parsed = parseArguments(value);
  return isObject(parsed) ? parsed : { value: parsed };
}

/** Whether the text is a complete JSON object, so that no more of it can follow. */
export function isWholeArguments(text: string): boolean {
  return text.trimEnd().endsWith('}') && isObject(parseArguments(text));
}

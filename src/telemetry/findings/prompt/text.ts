/* The parts of a prompt as text that is the same in every run of the same program. */
import { isTimeIn, isUuid, periodSoFar, replaceTimesAndIds } from '../../../core/util/volatile.js';
import { TOOL_FIELDS } from '../../names.js';
import type { PromptPart } from './parts.js';

type Redact = (text: string) => string;

export function withoutVolatileValues(text: string): string {
  const period = periodSoFar();
  return replaceTimesAndIds(text, (value) => (isUuid(value) ? '<uuid>' : isTimeIn(value, period) ? '<now>' : value));
}

/** Sorts keys, except a schema's `properties`, because a model writes its answer in that order. */
function normalized(value: unknown, redact: Redact, keepsOrder = false): unknown {
  if (typeof value === 'string') return withoutVolatileValues(redact(value));
  if (typeof value === 'number' || typeof value === 'bigint') {
    const text = withoutVolatileValues(redact(String(value)));
    return typeof value === 'number' && text === String(value) ? value : text;
  }
  if (typeof value !== 'object' || value === null) return value;
  if ('toJSON' in value && typeof value.toJSON === 'function') return normalized(value.toJSON(), redact);
  if (Array.isArray(value)) return value.map((item) => normalized(item, redact));
  const keys = keepsOrder ? Object.keys(value) : Object.keys(value).sort();
  return Object.fromEntries(
    keys.map((key) => [
      withoutVolatileValues(redact(key)),
      normalized(Reflect.get(value, key), redact, !keepsOrder && key === 'properties'),
    ]),
  );
}

export function valueText(value: unknown, redact: Redact = (text) => text, indent = 0): string {
  const plain = normalized(value, redact);
  return typeof plain === 'string' ? plain : (JSON.stringify(plain, undefined, indent) ?? '');
}

/** For people to read, with JSON on many lines so that a diff shows the field that changed. */
export function partText({ kind, values }: PromptPart, redact?: Redact): string {
  const texts = values.map((value) => valueText(value, redact, 2));
  if (kind !== 'tool') return texts.join('\n');
  return TOOL_FIELDS.flatMap((field, index) => (texts[index] ? `${field}: ${texts[index]}` : [])).join('\n');
}

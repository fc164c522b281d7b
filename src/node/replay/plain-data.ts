/* An app that was not written for replay may pass non-data values to its tools, and get them back. */
import type { Json } from '../../middleware/storable.js';
import { toCanonical, toStorable } from '../../middleware/storable.js';

/** Frameworks pass the whole conversation, a signal or the run's settings after a tool's input. */
const CONTEXT_FIELDS = ['toolCallId', 'toolCall', 'abortSignal', 'configurable', 'callbacks'];
/** An app's own options may have these fields too, so they mark a context only if the object is not plain data. */
const COMMON_FIELDS = ['messages', 'runId', 'requestId', 'context'];
const NOT_DATA = '[not data]';
const MAX_DEPTH = 6;

/** The data that identifies a call. Anything that is not data, such as a client or a callback, is ignored. */
export function requestData(request: unknown): Json {
  const { args, ...rest } = request as { args?: unknown[] };
  if (!args) return dataIn(request, 0);
  const own = args.map((argument, index) => (index > 0 && isContext(argument) ? '[context]' : dataIn(argument, 0)));
  const fields = Object.entries({ ...(dataIn(rest, 0) as object), args: own });
  return Object.fromEntries(fields.sort(byName));
}

const byName = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);

function isContext(argument: unknown): boolean {
  if (typeof argument !== 'object' || argument === null) return false;
  const has = (fields: string[]) => fields.some((field) => field in argument);
  return has(CONTEXT_FIELDS) || (has(COMMON_FIELDS) && canonicalOf(argument) === undefined);
}

function canonicalOf(value: unknown): Json | undefined {
  try {
    return toCanonical(value);
  } catch {
    return undefined;
  }
}

function dataIn(value: unknown, depth: number): Json {
  const whole = canonicalOf(value);
  if (whole !== undefined) return whole;
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return NOT_DATA;
  if (Array.isArray(value)) return value.map((item) => dataIn(item, depth + 1));
  if (value.constructor?.name !== 'Object') return dataOfInstance(value) ?? NOT_DATA;
  const fields = Object.entries(value).map(([key, field]): [string, Json] => [key, dataIn(field, depth + 1)]);
  return toCanonical(Object.fromEntries(fields));
}

/**
 * An amount of money or an order is data, even as a class instance. A client is not, since it holds functions or
 * cycles.
 */
function dataOfInstance(instance: object): Json | undefined {
  const plain = (value: unknown, depth: number): unknown => {
    if (typeof value !== 'object' || value === null || canonicalOf(value) !== undefined) return value;
    if (depth > MAX_DEPTH) throw new RangeError('too deep');
    const { toJSON } = value as { toJSON?: unknown };
    if (typeof toJSON === 'function') return plain(toJSON.call(value), depth + 1);
    if (Array.isArray(value)) return value.map((item) => plain(item, depth + 1));
    const fields = Object.entries(value).map(([key, field]) => [key, plain(field, depth + 1)]);
    if (fields.some(([, field]) => typeof field === 'function')) throw new TypeError('holds a function');
    return Object.fromEntries(fields);
  };
  try {
    return toCanonical(plain(instance, 0));
  } catch {
    return undefined;
  }
}

/** Recording must not fail a call that has already taken effect, so a class instance is stored as its JSON. */
export function answerData(value: unknown, onLoss: (cause: unknown) => void): Json {
  try {
    return toStorable(value);
  } catch (cause) {
    onLoss(cause);
    try {
      return toStorable(JSON.parse(JSON.stringify(value)));
    } catch {
      return null;
    }
  }
}

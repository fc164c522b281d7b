/** Readers for JSON of any shape. A value of the wrong type reads as absent, so that no codec throws. */
import type { JsonObject } from '../format.js';

const EMPTY: JsonObject = Object.freeze({});

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : EMPTY;
}

export function asObjects(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

export function firstOf(list: unknown): unknown {
  return Array.isArray(list) ? list[0] : undefined;
}

/** An empty string also reads as absent, because providers send one for values that they do not know yet. */
export function asText(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function asCount(value: unknown): number | undefined {
  return typeof value === 'number' && Number.isFinite(value) && value >= 0 ? value : undefined;
}

/** A copy without the fields that are undefined. */
export function defined<T extends object>(value: T): T {
  const copy: Partial<T> = {};
  for (const key of Object.keys(value) as (keyof T)[]) if (value[key] !== undefined) copy[key] = value[key];
  return copy as T;
}

/** Like `defined`, but returns undefined if no field is left. */
export function unlessEmpty<T extends object>(value: T): T | undefined {
  const copy = defined(value);
  return Object.keys(copy).length > 0 ? copy : undefined;
}

export function withoutNulls(value: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}

/** It builds a new object, since `delete` is slow. This runs for each tool of each request that offers tools. */
export function omit(value: JsonObject, ...keys: string[]): JsonObject {
  let copy: JsonObject = {};
  for (const key of Object.keys(value)) {
    if (keys.includes(key)) continue;
    // JSON may have a field of this name, and assigning it would set the copy's prototype.
    if (key === '__proto__') copy = { ...copy, [key]: value[key] };
    else copy[key] = value[key];
  }
  return copy;
}

export function sameJson(a: unknown, b: unknown): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}

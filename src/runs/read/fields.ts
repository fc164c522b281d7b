/* Reads untrusted JSON. */
import type { Values } from '../model/span.js';

export const isObject = (value: unknown): value is Values =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const objectOf = (value: unknown): Values => (isObject(value) ? value : {});

export const objectsIn = (value: unknown): Values[] => (Array.isArray(value) ? value.filter(isObject) : []);

export const textOf = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

/** OTLP writes a 64-bit number as text. Returns NaN for a value that is not a number. */
export const numberOf = (value: unknown): number =>
  typeof value === 'number' ? value : Number(textOf(value)?.trim() || Number.NaN);

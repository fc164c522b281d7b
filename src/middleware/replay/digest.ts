import { hash } from 'node:crypto';
import { replaceTimesAndIds } from '../../protocol.js';
import type { Json } from '../storable.js';

/** The hashes by which a request, or part of one, is compared. */
export interface Digest {
  readonly exact: string;
  /** A hash that ignores the dates, times and UUIDs in `values`. */
  readonly loose: string;
  /** Its dates, times and UUIDs, in order. */
  readonly values: readonly string[];
}

/**
 * Values are split into fields down to this depth, which reaches a request's messages. Each message is hashed whole.
 */
const DEPTH_OF_MESSAGES = 3;
const MAX_MEMOIZED = 100_000;

const hashOf = (text: string) => hash('sha256', text, 'base64').slice(0, 22);

/** Digests the requests of one recording. Each message is searched for dates once, however many requests have it. */
export class Digests {
  readonly #ofObjects = new WeakMap<object, Digest>();
  readonly #ofHashes = new Map<string, Digest>();

  of(value: Json, depth = 0): Digest {
    if (typeof value !== 'object' || value === null) return this.#ofWhole(value);
    const digest =
      this.#ofObjects.get(value) ?? (depth < DEPTH_OF_MESSAGES ? this.#ofFields(value, depth) : this.#ofWhole(value));
    this.#ofObjects.set(value, digest);
    return digest;
  }

  #ofFields(value: object, depth: number): Digest {
    const names = Array.isArray(value) ? '' : JSON.stringify(Object.keys(value));
    const fields = Object.values(value).map((field) => this.of(field, depth + 1));
    return {
      exact: hashOf(`#${names}${fields.map(({ exact }) => exact)}`),
      loose: hashOf(`#${names}${fields.map(({ loose }) => loose)}`),
      values: fields.flatMap(({ values }) => values),
    };
  }

  #ofWhole(value: Json): Digest {
    const json = JSON.stringify(value);
    const exact = hashOf(json);
    let digest = this.#ofHashes.get(exact);
    if (!digest) {
      const values: string[] = [];
      // Copy each match, because a slice would keep the whole text in memory.
      const loose = hashOf(replaceTimesAndIds(json, (found) => `\0${values.push(Buffer.from(found).toString())}`));
      digest = { exact, loose, values };
      if (this.#ofHashes.size >= MAX_MEMOIZED) this.#ofHashes.clear();
      this.#ofHashes.set(exact, digest);
    }
    return digest;
  }
}

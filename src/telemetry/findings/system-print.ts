/* A fingerprint of a system prompt: enough hashes to recognise the prompt later, and to locate a change in it. */

import { crc32 } from 'node:zlib';
import { withoutTimestamps } from '../timestamps.js';
import { mix } from './outline.js';

export interface SystemFingerprint {
  length: number;
  /** One hash for each block of characters. */
  blocks: Uint32Array;
  /** One hash byte per character of a single block: the first block, until another one is found to change. */
  fine: { block: number; bytes: Uint8Array };
  /** A bit set of the words near the start and the end. */
  words: Uint8Array;
  /** The hash of the text without its times, dates and random ids. */
  hashWithoutTimestamps: number;
}

const BLOCK = 256;
const MAX_BLOCKS = 256;
const END = 1000;
const WORD_BITS = 1024;
const SIMILAR = 0.6;
const SEED = Math.floor(Math.random() * 2 ** 32);

function fineOf(text: string, block: number): SystemFingerprint['fine'] {
  const bytes = new Uint8Array(BLOCK);
  for (let at = 0, hash = SEED; at < BLOCK; at++) {
    hash = mix(hash, text.charCodeAt(block * BLOCK + at) || 0);
    bytes[at] = hash >>> 24;
  }
  return { block, bytes };
}

export function fingerprintOf(text: string): SystemFingerprint {
  const count = Math.min(Math.ceil(text.length / BLOCK), MAX_BLOCKS);
  const blocks = new Uint32Array(count).map((_, block) => crc32(text.slice(block * BLOCK, (block + 1) * BLOCK)));
  const words = new Uint8Array(WORD_BITS / 8);
  const ends = text.length > 2 * END ? `${text.slice(0, END)} ${text.slice(-END)}` : text;
  for (let at = 0, hash = 0; at <= ends.length; at++) {
    const code = ends.charCodeAt(at);
    // In scripts without spaces, each character counts as a word.
    if (code > 64) hash = mix(hash || SEED, code);
    if (!hash || (code > 64 && code < 0x2e80)) continue;
    words[hash >>> 25] = (words[hash >>> 25] as number) | (1 << ((hash >>> 22) & 7));
    hash = 0;
  }
  return {
    length: text.length,
    blocks,
    fine: fineOf(text, 0),
    words,
    hashWithoutTimestamps: crc32(withoutTimestamps(text)),
  };
}

/** Whether the two are versions of one prompt, rather than different prompts. */
export function areAlike(a: SystemFingerprint, b: SystemFingerprint): boolean {
  if (a.hashWithoutTimestamps === b.hashWithoutTimestamps) return true;
  let [both, either] = [0, 0];
  for (const [index, byte] of a.words.entries()) {
    for (let bit = 1; bit < 256; bit *= 2) {
      if (byte & (b.words[index] as number) & bit) both++;
      if ((byte | (b.words[index] as number)) & bit) either++;
    }
  }
  return both >= either * SIMILAR;
}

/** The index at which `text` first differs from the earlier prompt. It also points `now.fine` at the changed block. */
export function placeOfChange(
  before: SystemFingerprint,
  now: SystemFingerprint,
  text: string,
): { at: number; isExact: boolean } {
  const differing = now.blocks.findIndex((hash, block) => hash !== before.blocks[block]);
  const block = differing < 0 ? now.blocks.length : differing;
  now.fine = fineOf(text, block);
  const at =
    block === before.fine.block ? now.fine.bytes.findIndex((byte, index) => byte !== before.fine.bytes[index]) : -1;
  return { at: block * BLOCK + Math.max(at, 0), isExact: at >= 0 };
}

import { hash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { reportFault } from '../../core/diagnostics.js';
import { errorMessage } from '../../core/errors.js';
import { knownOptions, nonBlank } from '../../core/util/check.js';
import type { CacheStore } from '../../middleware/cache/store.js';

export interface FileStoreOptions {
  /** The folder. It is created if it does not exist. */
  path: string;
}

/** Only files with such a name are ever deleted, so the folder may hold others. */
const OWN_FILE = /^[\da-f]{64}\.(entry|[\w-]+\.part)$/;
const SWEEP_MS = 3_600_000;

/**
 * Keeps a cache's answers on disk, where they outlive the process and other processes find them.
 *
 * @example
 * new CacheMiddleware({ store: new FileStore({ path: '.cache/llm' }), scope: 'my-team' });
 */
export class FileStore implements CacheStore {
  /** A week, because a batch job may be resumed long after it stopped. */
  readonly defaultTtlSeconds = 7 * 86_400;
  readonly #folder: string;
  #sweptAt = 0;

  constructor(options: FileStoreOptions) {
    this.#folder = resolve(nonBlank('FileStore: path', knownOptions('FileStore', options, ['path']).path));
    try {
      this.#makeFolder();
    } catch (cause) {
      throw new TypeError(`FileStore: ${this.#folder} cannot be used as a folder: ${errorMessage(cause)}`);
    }
  }

  get(key: string): string | undefined {
    const file = `${this.#pathOf(key)}.entry`;
    this.#sweepIfDue();
    const expiresAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    return expiresAt > Date.now() ? readFileSync(file, 'utf8') : undefined;
  }

  /**
   * An entry is one file, whose modification time is its expiry time. It is renamed into place, so nobody reads a
   * partial entry. It is written synchronously, so that it is on disk before the app has the answer, even under load.
   */
  set(key: string, text: string, ttlMilliseconds: number): void {
    const path = this.#pathOf(key);
    const part = `${path}.${randomUUID()}.part`;
    this.#makeFolder();
    try {
      writeFileSync(part, text, { mode: 0o600 });
      utimesSync(part, new Date(), new Date(Date.now() + Math.min(ttlMilliseconds, 1e12)));
      renameSync(part, `${path}.entry`);
    } finally {
      rmSync(part, { force: true });
    }
  }

  async clear(): Promise<void> {
    await this.#remove(() => true);
  }

  #pathOf(key: string): string {
    return join(this.#folder, hash('sha256', key));
  }

  #makeFolder(): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
  }

  /** A `.part` file is another process's write in progress, so it is removed only when it is old. */
  #sweepIfDue(): void {
    const now = Date.now();
    if (now - this.#sweptAt < SWEEP_MS) return;
    this.#sweptAt = now;
    const isOver = async (file: string) => {
      const { mtimeMs = now, ctimeMs = now } = (await stat(file).catch(() => undefined)) ?? {};
      return file.endsWith('.part') ? ctimeMs < now - SWEEP_MS : mtimeMs < now;
    };
    this.#remove(isOver).catch((fault) => reportFault('removing expired answers', fault));
  }

  async #remove(isDue: (file: string) => boolean | Promise<boolean>): Promise<void> {
    this.#makeFolder();
    for (const name of await readdir(this.#folder)) {
      const file = join(this.#folder, name);
      if (OWN_FILE.test(name) && (await isDue(file))) await rm(file, { force: true });
    }
  }
}

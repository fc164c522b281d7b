import { type FileHandle, open, rename } from 'node:fs/promises';
import { FileReader, failureNotice, type RunSource } from './file-reader.js';
import { LiveRun } from './live-run.js';

const ROTATE_AT_BYTES = 16e6;

/**
 * The temporary file through which the app's processes send their spans to `spanchain run --ui`. It is rotated like a
 * log: once it is large and has been read, it replaces `<path>.1`. The processes open it for each write, so their next
 * lines go to a new file.
 */
export class RotatingFile implements RunSource {
  readonly run: LiveRun;
  readonly #path: string;
  #current: FileReader;
  #previous: FileReader | undefined;
  #earlierCutLine: number | undefined;

  constructor(path: string, title: string) {
    this.run = new LiveRun({ title, restarts: true });
    this.#path = path;
    this.#current = new FileReader(this.run);
  }

  async poll(): Promise<void> {
    const size = await this.#read().catch((error) => this.#stop(error));
    if (size === undefined || size < ROTATE_AT_BYTES) return;
    try {
      await rename(this.#path, `${this.#path}.1`);
    } catch {
      // Windows refuses while a virus scanner has the file open. The next poll tries again.
      return;
    }
    this.#earlierCutLine ??= this.#previous?.cutLine;
    this.#previous = this.#current;
    this.#current = new FileReader(this.run);
  }

  /** Returns the size of the current file. A damaged file is no longer read, but is still rotated. */
  #read(): Promise<number> {
    const gone = this.run.goneProcesses();
    return withFile(this.#path, async (file, size) => {
      if (this.run.isStopped) return size;
      // The system may delete a temporary file that has been idle for days.
      if (await this.#current.wasReplaced(file)) this.#current = new FileReader(this.run);
      // A write that began just before the rotation ends up in the previous file. Reading that file after `size` was
      // taken, and before the current one, keeps each process's lines in order.
      const previous = this.#previous;
      if (previous) await withFile(`${this.#path}.1`, (old, oldSize) => previous.readUpTo(old, oldSize));
      await this.#current.readUpTo(file, size);
      this.run.noteCutLine(this.#earlierCutLine ?? previous?.cutLine ?? this.#current.cutLine);
      this.run.endProcesses(gone);
      return size;
    });
  }

  #stop(error: unknown): undefined {
    this.run.stop(failureNotice("The viewer's temporary file", error));
  }
}

/** Creates the file if no process has written to it yet. */
async function withFile<Result>(path: string, use: (file: FileHandle, size: number) => Promise<Result>) {
  const file = await open(path, 'a+');
  try {
    return await use(file, (await file.stat()).size);
  } finally {
    await file.close();
  }
}

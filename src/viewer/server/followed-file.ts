import { type FileHandle, open } from 'node:fs/promises';
import { errorMessage } from '../../core/errors.js';
import { DocumentStream, FileProblem } from '../../runs/read/documents.js';
import { LiveRun, type LiveRunOptions } from './live-run.js';

const CHUNK_BYTES = 1 << 20;
/** Enough of a file's start to hold the random id in its first line, or that of its first trace. */
const HEAD_BYTES = 4096;

/** Reads a saved run as it grows. If the file is written anew, as by `spanchain run --save`, so is the run. */
export class FollowedFile {
  readonly #path: string;
  readonly #options: LiveRunOptions;
  #reading: Reading;

  constructor(path: string, options: LiveRunOptions) {
    this.#path = path;
    this.#options = options;
    this.#reading = new Reading(options);
  }

  get run(): LiveRun {
    return this.#reading.run;
  }

  /** Reads what is there now. Throws if the file is missing, or is no saved run. */
  async start(): Promise<void> {
    await this.#read();
    // The first reading finds the processes, and the second those that are gone.
    await this.#read();
  }

  /** Reads what has been added. A file that has been deleted stays on show, and may come back. */
  async poll(): Promise<void> {
    await this.#read().catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT' || this.#reading.hasFailed) return;
      this.#reading.hasFailed = true;
      const problem = error instanceof FileProblem ? error.message : `cannot be read: ${errorMessage(error)}`;
      this.run.stop(`${this.#options.title} ${problem}. The viewer shows what came before that.`);
    });
  }

  async #read(): Promise<void> {
    const file = await open(this.#path);
    try {
      if (await this.#reading.wasReplaced(file)) this.#reading = new Reading(this.#options);
      if (!this.#reading.hasFailed) await this.#reading.readOn(file);
    } finally {
      await file.close();
    }
  }
}

async function bytesAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.allocUnsafe(length), position });
  return buffer.subarray(0, bytesRead);
}

/** One pass through a file, from its start. */
class Reading {
  readonly run: LiveRun;
  hasFailed = false;
  readonly #documents = new DocumentStream((document, line) => this.run.read(document, line));
  #position = 0;
  #head: Buffer = Buffer.alloc(0);

  constructor(options: LiveRunOptions) {
    this.run = new LiveRun(options);
  }

  async wasReplaced(file: FileHandle): Promise<boolean> {
    const [{ size }, head] = await Promise.all([file.stat(), bytesAt(file, 0, this.#head.length)]);
    return size < this.#position || !head.equals(this.#head);
  }

  async readOn(file: FileHandle): Promise<void> {
    const gone = this.run.goneProcesses();
    const { size } = await file.stat();
    const hasGrown = size > this.#position;
    while (this.#position < size) {
      const bytes = await bytesAt(file, this.#position, Math.min(CHUNK_BYTES, size - this.#position));
      if (bytes.length === 0) break;
      if (this.#position < HEAD_BYTES) this.#head = Buffer.concat([this.#head, bytes]).subarray(0, HEAD_BYTES);
      this.#position += bytes.length;
      this.#documents.write(bytes);
    }
    if (hasGrown) this.#documents.pause();
    // While the file grows, a line without its end is only being written.
    this.run.noteCutLine(this.#documents.cutLine ?? (hasGrown ? undefined : this.#documents.unfinishedLine));
    this.run.endProcesses(gone);
  }
}

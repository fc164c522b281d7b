import type { FileHandle } from 'node:fs/promises';
import { errorMessage } from '../../core/errors.js';
import { DocumentStream, FileProblem } from '../../runs/read/documents.js';
import type { LiveRun } from './live-run.js';

const CHUNK_BYTES = 1 << 20;
/** Enough of a file's start to hold the random id in its first line, or that of its first trace. */
const HEAD_BYTES = 4096;

/** A run that the viewer reads from disk. */
export interface RunSource {
  readonly run: LiveRun;
  /** Reads what has been added since the last call. It never rejects. */
  poll(): Promise<void>;
}

/** Reads one growing file into a run, and remembers how far it has got. */
export class FileReader {
  readonly run: LiveRun;
  readonly #documents: DocumentStream;
  #position = 0;
  #head: Buffer = Buffer.alloc(0);
  #unfinishedLine: number | undefined;

  constructor(run: LiveRun) {
    this.run = run;
    this.#documents = new DocumentStream((document, line) => run.read(document, line));
  }

  async wasReplaced(file: FileHandle): Promise<boolean> {
    const [{ size }, head] = await Promise.all([file.stat(), bytesAt(file, 0, this.#head.length)]);
    return size < this.#position || !head.equals(this.#head);
  }

  async readUpTo(file: FileHandle, size: number): Promise<void> {
    const hasGrown = size > this.#position;
    while (this.#position < size) {
      const bytes = await bytesAt(file, this.#position, Math.min(CHUNK_BYTES, size - this.#position));
      if (bytes.length === 0) break;
      if (this.#position < HEAD_BYTES) this.#head = Buffer.concat([this.#head, bytes]).subarray(0, HEAD_BYTES);
      this.#position += bytes.length;
      this.#documents.write(bytes);
    }
    if (hasGrown) this.#documents.pause();
    // While the file grows, an unfinished line is still being written, and is not reported as cut.
    this.#unfinishedLine = hasGrown ? undefined : this.#documents.unfinishedLine;
  }

  /** The number of the first line that was cut short, if there is one. */
  get cutLine(): number | undefined {
    return this.#documents.cutLine ?? this.#unfinishedLine;
  }
}

async function bytesAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read({ buffer: Buffer.allocUnsafe(length), position });
  return buffer.subarray(0, bytesRead);
}

/** The notice for a file that the viewer has stopped reading. */
export function failureNotice(name: string, error: unknown): string {
  const problem = error instanceof FileProblem ? error.message : `cannot be read: ${errorMessage(error)}`;
  return `${name} ${problem}. The viewer shows what came before that.`;
}
